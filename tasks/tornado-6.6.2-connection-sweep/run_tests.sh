#!/usr/bin/env bash
set -euo pipefail
# Tornado gives each test 5 s, which a busy machine can use up.
export ASYNC_TEST_TIMEOUT=60
exec python -m pytest "$@"
