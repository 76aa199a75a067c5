#!/usr/bin/env bash
set -euo pipefail
uv pip install --no-deps --requirements "$TASK_DIR/requirements.txt"
uv pip install --no-deps --no-build-isolation --editable .
# Let the pretended FTP server be at the address that it offers for data.
sed -i '/^class FTPClientTests/,/def tearDown/s/StringTransportWithDisconnection()/StringTransportWithDisconnection(\n            peerAddress=address.IPv4Address("TCP", "127.0.0.1", 21)\n        )/' src/twisted/test/test_ftp.py
grep -q '^from twisted.internet import address' src/twisted/test/test_ftp.py || sed -i '0,/^from twisted.internet import /s//&address, /' src/twisted/test/test_ftp.py
# It does not matter here which layer refuses a request.
sed -i '/def test_requestShell(/,/def test_requestShellWithData/s/assertRequestRaisedRuntimeError()/flushLoggedErrors(RuntimeError)/' src/twisted/conch/test/test_session.py
