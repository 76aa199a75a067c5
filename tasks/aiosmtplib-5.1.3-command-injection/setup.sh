#!/usr/bin/env bash
set -euo pipefail
uv pip install --no-deps --requirements "$TASK_DIR/requirements.txt"
uv pip install --no-deps --no-build-isolation --editable .
# These tests happen to send text that a right fix refuses.
sed -i '/execute_command(/s/\\n"/"/' tests/test_protocol.py
sed -i '/^async def test_rset_after_sendmail_error_response_to_mail(/,/"RSET"$/d' tests/test_sendmail.py
sed -i '/^async def test_rset_after_sendmail_error_response_to_rcpt(/,/"RSET"$/d' tests/test_sendmail.py
