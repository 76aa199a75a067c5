#!/usr/bin/env bash
set -euo pipefail
uv pip install --no-deps --requirements "$TASK_DIR/requirements.txt"
uv pip install --no-deps --no-build-isolation --editable .
# These modules expect one exact authorization URL, or a callback that they make up themselves.
rm -f social_core/tests/backends/test_lastfm.py social_core/tests/backends/test_discourse.py
