#!/usr/bin/env bash
set -euo pipefail
uv pip install --no-deps --requirements "$TASK_DIR/requirements.txt"
# This test needs one exact log message, which a right fix may reword or make needless.
sed -i '/^class StaticDefaultFilenameRootTest/,/^class /{/^class StaticDefaultFilenameRootTest/d;/^class /!d}' tornado/test/web_test.py
