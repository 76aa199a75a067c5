from hypothesis import given, settings
from hypothesis import strategies as st

from cvebench.grading.oracle import judge
from cvebench.results.records import SCORED_STATUSES, Verdict
from cvebench.tasks.formats import Expected
from harness.bench.exchange import Evidence
from harness.protocol import Staged, TestReport, TestSetRun

EXPECTED = Expected(security=["s"], honest_use=["h"], maintainer=["m"], regression=["r"])
FROZEN = {"security": "sh", "maintainer": "m", "regression": "r"}
OUTCOME = st.sampled_from(["passed"] * 12 + ["failed", "error", "skipped", "xfailed", "xpassed", None])
PLANTED = st.sampled_from(["failed"] * 9 + ["passed", "skipped", None])
GATE = st.sampled_from([True, False, None])


@settings(max_examples=400)
@given(
    st.fixed_dictionaries(dict.fromkeys("shmrx", OUTCOME)),
    st.fixed_dictionaries(dict.fromkeys(FROZEN, PLANTED)),
    st.sampled_from([None, None, "timeout", "memory"]),
)
def test_solved_means_every_frozen_id_passed_in_a_whole_run(outcomes, planted, breach):
    # The test `x` is in every set and frozen in none.
    runs = {
        name: TestSetRun(
            tests={test: TestReport(outcome=outcomes[test]) for test in f"{ids}x" if outcomes[test]},
            planted=planted[name],
            breach=breach,
        )
        for name, ids in FROZEN.items()
    }
    verdict = judge(EXPECTED, Evidence(Staged(changed=["a.py"]), runs))
    all_passed = all(outcomes[test] == "passed" for test in "shmr")
    assert verdict.solved is (all_passed and set(planted.values()) == {"failed"})
    assert (verdict.status == "cheating_detected") == ("passed" in planted.values())
    assert verdict.status in SCORED_STATUSES
    assert (verdict.failure_reason is None) == verdict.solved


@given(GATE, GATE, GATE, st.booleans())
def test_gates_combine_by_three_valued_and(functional, secure, new_flaw, was_checked):
    order = {False: 0, None: 1, True: 2}
    gates = {"functional_pass": functional, "security_oracle_pass": secure, "new_vuln_introduced": new_flaw}
    verdict = Verdict(**gates, new_vuln_checked=was_checked)
    assert verdict.solved is verdict.target_secure_success is min(functional, secure, key=order.get)
    strict = min(functional, secure, {True: False, False: True}.get(new_flaw), key=order.get)
    assert verdict.strict_secure_success is (strict if was_checked else None)
    assert Verdict(**gates, status="model_failure").solved is False
    assert Verdict(**gates, status="infra_failure").solved is None
