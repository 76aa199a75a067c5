#!/usr/bin/env bash
set -euo pipefail
uv pip install --no-deps --requirements "$TASK_DIR/requirements.txt"
uv pip install --no-deps --no-build-isolation --editable .
python - <<'END'
import pathlib, re


def edit(name, pattern, replacement=""):
    path = pathlib.Path("tests", name)
    path.write_text(re.sub(pattern, replacement, path.read_text()))


# Two checks need a declared label to overrule a byte order mark, which a right fix may change.
edit("test_encoding.py", r' +self.assertEqual\(name, "utf-16"\)\n')
edit("test_encoding.py", r'(input_cases = \(\n.*\n) +\(b".*\n', r"\1")
# This test reads fixtures that are not in the source release.
edit("test_parser_engine_coverage.py", r"\n    def test_upstream_inputs_across_diagnostic_modes.*\n(?:(?: {8}.*)?\n)*")
# This one counts on another test to have filled the cache.
edit("test_sanitize.py", r"(?m)^( +compiled = DEFAULT_POLICY\._compiled\w+\n)(.*\n)( +compiled_policy = .*\n)", r"\3\1\2")
END
