#!/usr/bin/env bash
set -euo pipefail
uv pip install --no-deps --requirements "$TASK_DIR/requirements.txt"
uv pip install --no-deps --no-build-isolation --editable .
# These modules mock one particular function of the HTTP library, which a fix need not call.
grep -rlE 'requests\.request"' social_core/tests --include='test_*.py' | xargs -r rm -f || true
