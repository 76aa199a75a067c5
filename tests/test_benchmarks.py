import subprocess
import sys

import pytest

from cvebench.resources import ROOT


@pytest.mark.parametrize("module", ["benchmarks", "benchmarks.report", "benchmarks.soak"])
def test_each_benchmark_still_starts(module):
    """They import internal modules, and nothing else in CI runs them."""
    done = subprocess.run([sys.executable, "-m", module, "--help"], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stdout[:6]) == (0, "usage:"), done.stderr
