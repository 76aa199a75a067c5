#!/usr/bin/env bash
set -euo pipefail
uv pip install --no-deps --requirements "$TASK_DIR/requirements.txt"
uv pip install --no-deps --no-build-isolation --editable .
# The release ships its tests without their settings and helpers, so they cannot run.
rm -f tests/test_*.py
cp "$TASK_DIR/setup/test_flows.py" tests/
