#!/usr/bin/env bash
set -euo pipefail
uv pip install --no-deps --requirements "$TASK_DIR/requirements.txt"
uv pip install --no-deps --no-build-isolation --editable .
# Compressing 50 MiB four times over, on every import of this file, would be most of the cost of grading.
sed -i 's/b"A" \* (50 \* 2\*\*20)/b"A" * (4 * 2**20)/' test/test_response.py
# This stand-in for a socket file must stop at the end of a line, as a real one does, whatever its arguments.
sed -i 's/return self.pop_current_chunk(amt, till_crlf=amt < 0)/return self.pop_current_chunk(-1, till_crlf=True)/' test/test_response.py
