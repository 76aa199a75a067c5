#!/usr/bin/env bash
set -euo pipefail
uv pip install --no-deps --requirements "$TASK_DIR/requirements.txt"
uv pip install --no-deps --no-build-isolation --editable .
# The source release leaves out the project's tests.
mkdir -p tests
cp "$TASK_DIR/setup/test_requests.py" tests/
