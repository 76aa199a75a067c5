#!/usr/bin/env bash
set -euo pipefail
uv pip install --no-deps --requirements "$TASK_DIR/requirements.txt"
# The source release has no tests.
mkdir -p test
cp "$TASK_DIR"/setup/*.py test/
