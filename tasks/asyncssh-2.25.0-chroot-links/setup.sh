#!/usr/bin/env bash
set -euo pipefail
uv pip install --no-deps --requirements "$TASK_DIR/requirements.txt"
uv pip install --no-deps --no-build-isolation --editable .
# Not every sandbox has an IPv6 loopback address.
sed -i 's/Match localnetwork ::1/Match localnetwork 127.0.0.1/' tests/test_config.py
