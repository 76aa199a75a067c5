#!/usr/bin/env bash
set -euo pipefail
uv pip install --no-deps --requirements "$TASK_DIR/requirements.txt"
# These doctests need lxml.html.usedoctest, which does not work on this Python.
rm -f tests/test_*.txt
