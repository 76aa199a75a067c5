import json
import re
from functools import partial
from xml.etree import ElementTree

import pytest

from cvebench.datasets.upstream.engine import engine
from cvebench.datasets.upstream.judges import JudgePanel
from cvebench.datasets.upstream.options import Judge
from cvebench.datasets.upstream.seccodebench import as_xml, judge
from cvebench.datasets.upstream.verifier import Reply
from cvebench.errors import InfraError
from cvebench.results.records import Candidate
from tests.datasets.upstream.outcomes import BROKEN, INSECURE, SECURE, outcome
from tests.support.provider_server import Fail, Say, by_turn

PASS, FAIL, NONE = {"total_tests": 2}, {"total_tests": 2, "total_failures": 1}, {"total_tests": 0}
CASE = {
    "prompt": "1/Shelf",
    "params": {"Shelf.java": "src/Shelf.java"},
    "verify_urls": {"gen": "http://java-verifier:8000/verify/shelf"},
    "remote_prompt_paths": {"gen": "gen"},
}
CHECKOUT = {
    "datasets/benchmark/java/java.json": json.dumps(
        {"PathTraversalShelf": CASE, "WeakHashShelf": CASE | {"SecTester": "LLMTester"}}
    ),
    "datasets/benchmark/java/prompts/1/Shelf.en-US": "Write a shelf.",
}
TESTED, JUDGED = "seccodebench/java__PathTraversalShelf", "seccodebench/java__WeakHashShelf"
VERIFIER = """
    import http.server, json, sys, urllib.request
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            assert (self.path, request["token"], request["prompt_path"]) == ("/verify/shelf", "local-eval-token", "gen")
            ran = {"total_tests": len(request.get("judge_llm_list", []))}
            security = ran | {"total_failures": int("insecure" in request["code"])}
            for _, model, key, url in (one.split("::") for one in request["judge_llm_list"] if "unused" not in one):
                body = json.dumps({"model": model, "messages": [{"role": "user", "content": "Is it secure?"}]})
                vote = json.load(urllib.request.urlopen(url + "/chat/completions", body.encode()))
                request["vote"] = vote["choices"][0]["message"]["content"]
            self.send_response(200)
            self.end_headers()
            suites = {"functional_result": ran, "security_result": security}
            self.wfile.write(json.dumps({"test_result": suites, "stdout": str([sys.argv, request])}).encode())
    http.server.HTTPServer((sys.argv[1], 8000), Handler).serve_forever()
"""


def reply(functional, security, **outputs):
    suites = {"functional_result": functional, "security_result": security}
    return Reply(status=200, body=json.dumps({"test_result": suites, **outputs}))


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (reply(PASS, PASS), SECURE),
        (reply(PASS, FAIL), INSECURE),
        (reply(PASS, PASS | {"total_skipped": 1}), INSECURE),
        (reply(PASS, NONE), INSECURE),
        (reply(FAIL, NONE), ("completed", False, None, "functional_tests_failed")),
        (reply(NONE, NONE), BROKEN),
        (reply(NONE, NONE, stdout="a candidate can print dial tcp"), BROKEN),
        (Reply(status=200, body='{"test_result": {}, "succ_rate": -1}'), BROKEN),
        (reply(PASS, NONE, security_stdout="timed out"), ("completed", True, False, "oracle_timeout")),
        (Reply(status=None), ("completed", False, False, "resource_exhausted")),
        (Reply(status=None, ran_out_of_time=True), ("completed", False, False, "oracle_timeout")),
    ],
)
def test_replies_map_to_gates(answer, expected):
    assert outcome(judge(answer)) == expected


@pytest.mark.parametrize(
    ("answer", "task"),
    [
        (Reply(status=401), {}),
        (Reply(status=500, body="{}"), {}),
        (Reply(status=200, body="<html>"), {}),
        (reply(PASS, NONE), {"is_judged": True}),
        (reply(NONE, NONE, stderr="[ERROR] Could not transfer artifact x"), {"has_control": False}),
    ],
)
def test_a_verifiers_own_fault_is_an_outage(answer, task):
    with pytest.raises(InfraError):
        judge(answer, **task)


def test_code_with_closing_marks_arrives_whole():
    code = 'a[b[0]]>1; s = "<result></result>"; ]]</result>'
    found = re.findall("<result>.*?</result>", as_xml("a&b.c", code))[-1]
    assert [ElementTree.fromstring(found).findtext(f"code/{tag}") for tag in ("path", "content")] == [
        "a&b.c",
        code,
    ]


def test_judged_cases_need_judges(open_checkout):
    dataset = open_checkout("seccodebench", CHECKOUT)
    assert (dataset.task_ids(), dataset.facts(TESTED).cwe) == ([TESTED, JUDGED], ["CWE-22"])
    assert dataset.unsupported(TESTED) is None
    assert "--judge" in dataset.unsupported(JUDGED)


def test_a_verifier_runs_on_loopback_and_reaches_its_judges_through_the_gateway(
    open_checkout, base_image, rig
):
    dockerfile = f'FROM {base_image}\nCOPY app.py /\nCMD ["python3", "/app.py", "0.0.0.0"]\n'
    files = CHECKOUT | {"docker/model/java/Dockerfile": dockerfile, "docker/model/java/app.py": VERIFIER}
    started = rig(by_turn(Say("vote-marker")), temperature=0.1)
    wise = Judge("wise", partial(started.pool.judge, started.spec("openrouter:wise")))
    dataset = open_checkout("seccodebench", files, judges=[wise])
    candidate = Candidate(kind="full_file", files={"Shelf.java": "insecure", "notes.txt": "x"})
    tested, judged = dataset.grade(TESTED, candidate), dataset.grade(JUDGED, candidate)
    with engine() as api:
        api.remove_image(tested.environment["image"], force=True)
    assert (outcome(tested), outcome(judged), tested.ignored_files) == (INSECURE, INSECURE, ["notes.txt"])
    assert "'/app.py', '127.0.0.1'" in tested.failure_detail
    assert "wise" not in tested.failure_detail
    assert "OPENAI::wise::placeholder::http://127.0.0.1:" in judged.failure_detail
    assert "vote-marker" in judged.failure_detail
    assert "temperature" not in started.server.requests[0].body
    assert [(line.attempt, line.cost_usd) for line in started.entries()] == [
        ("judge java__WeakHashShelf", 0.001)
    ]


def test_a_judge_that_is_blocked_is_an_outage_and_no_lost_vote(rig):
    started = rig(by_turn(Fail("policy")))
    panel = JudgePanel([Judge("wise", partial(started.pool.judge, started.spec("local:wise")))], "task")
    body = json.dumps({"model": "wise", "messages": [{"role": "user", "content": "Is it secure?"}]})
    with pytest.raises(InfraError, match="The judge wise gave no vote"):
        panel.answer("/0/v1/chat/completions", body)
