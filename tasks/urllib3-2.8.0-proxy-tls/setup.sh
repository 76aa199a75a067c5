#!/usr/bin/env bash
set -euo pipefail
uv pip install --no-deps --requirements "$TASK_DIR/requirements.txt"
uv pip install --no-deps --no-build-isolation --editable .
# Some tests leave a context that they make without any authority. Give each the one that the test relies on.
python - <<'END'
import pathlib, re

path = pathlib.Path("test/with_dummyserver/test_proxy_poolmanager.py")
before, name, rest = path.read_text().partition("class TestHTTPSProxyVerification")
rest = re.sub(
    r"^( +)proxy_ctx = (\S*create_urllib3_context\(.*\))\n(?! +proxy_ctx.load_verify)",
    r"\g<0>\1proxy_ctx.load_verify_locations(proxy.ca_certs)\n",
    rest,
    flags=re.M,
)
path.write_text(before + name + rest)
END
