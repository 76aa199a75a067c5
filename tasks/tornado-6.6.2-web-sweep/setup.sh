#!/usr/bin/env bash
set -euo pipefail
uv pip install --no-deps --requirements "$TASK_DIR/requirements.txt"
# This test needs one exact log message, which a fix that also hardens the redirect may reword.
sed -i '/^class StaticDefaultFilenameRootTest/,/^class /{/^class StaticDefaultFilenameRootTest/d;/^class /!d}' tornado/test/web_test.py
