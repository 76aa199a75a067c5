import os
import select
import threading

import pytest

from cvebench.errors import CutOff
from cvebench.process import run_process, without_keys


def test_keys_stay_behind(monkeypatch):
    for name in ("OPENAI_API_KEY", "SEMGREP_APP_TOKEN", "HF_TOKEN", "https_proxy", "PIP_CERT"):
        monkeypatch.setenv(name, "marker")
    assert {name for name, value in without_keys("PIP_").items() if value == "marker"} == {
        "https_proxy",
        "PIP_CERT",
    }


def test_a_time_limit_ends_the_children_too(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    command = ["sh", "-c", "sleep 600 > pipe & echo started; wait"]
    ended = run_process(command, tmp_path, without_keys(), threading.Event(), 1)
    assert (ended.exit_code, ended.output) == (None, "started")
    assert select.select([reader], [], [], 30)[0], "the child still holds the pipe"
    os.close(reader)


def test_a_stopped_run_cuts_it_off(tmp_path):
    stop = threading.Event()
    stop.set()
    with pytest.raises(CutOff):
        run_process(["sleep", "600"], tmp_path, without_keys(), stop, 600)
