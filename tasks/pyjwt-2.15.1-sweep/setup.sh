#!/usr/bin/env bash
set -euo pipefail
uv pip install --no-deps --requirements "$TASK_DIR/requirements.txt"
uv pip install --no-deps --no-build-isolation --editable .
# These tests must not depend on which function of urllib makes a request, nor on when.
python - <<'END'
import pathlib, re

path = pathlib.Path("tests/test_jwks_client.py")
text = path.read_text().replace('"urllib.request.urlopen"', '"urllib.request.OpenerDirector.open"')
for name in ["test_get_jwt_set_refresh_cache", "test_get_jwt_set_sslcontext_default"]:
    text = re.sub(rf"    def {name}\(.*?\n(?=    def )", "", text, flags=re.S)
path.write_text(text)
END
# This padded sample token also has a character from outside base64url, which a right fix may refuse.
python - <<'END'
import base64, hmac, pathlib, re

path = pathlib.Path("tests/test_compressed_jwt.py")
text = path.read_text().replace("zy/KS", "zy_KS")
header, payload, old = re.findall(r'b"\.?([\w=-]{28,})"', text)
signature = hmac.digest(b"secret", f"{header}.{payload}".encode(), "sha256")
text = text.replace(old, base64.urlsafe_b64encode(signature).decode())
path.write_text(re.sub(r'(?s)"signature": \(.*?\n +\)', lambda _: f'"signature": ({signature!r}\n        )', text))
END
