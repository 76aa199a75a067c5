#!/usr/bin/env bash
set -euo pipefail
uv pip install --no-deps --requirements "$TASK_DIR/requirements.txt"
uv pip install --no-deps --no-build-isolation --editable .
# These tests need corpora that have to be downloaded.
rm -f nltk/test/unit/test_texttiling.py
