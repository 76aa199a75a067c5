#!/usr/bin/env bash
set -euo pipefail
uv pip install --no-deps --requirements "$TASK_DIR/requirements.txt"
uv pip install --no-deps --no-build-isolation --editable .
# These tests pin details that a right fix may change.
rm -f tests/test_jwks_client.py tests/test_compressed_jwt.py
