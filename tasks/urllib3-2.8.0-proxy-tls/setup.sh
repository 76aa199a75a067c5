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
# The test proxy can tunnel only on the project's own fork of hypercorn, so the tests that need that are skipped.
python - <<'END'
import pathlib, re

TUNNELLING = (
    "basic_proxy|https_proxy|is_verified_https?_proxy_to_https_target|http_and_https_kwarg_ca_cert_data_proxy|"
    "https_proxy_with_proxy_ssl_context|oldapi|proxy_verified|cross_protocol_redirect|headers|https_headers|"
    "proxy_pooling|scheme_host_case_insensitive|https_proxy_assert_(fingerprint_md5|hostname)|"
    "https_proxy_ipv[46]_san|https_proxy_no_san_hostname_checks_common_name"
)
SKIP = '    @pytest.mark.skip(reason="The test proxy cannot tunnel here.")\n'
path = pathlib.Path("test/with_dummyserver/test_proxy_poolmanager.py")
text = path.read_text().replace(SKIP, "")
path.write_text(re.sub(rf"^(?=    def test_({TUNNELLING})\()", SKIP, text, flags=re.M))
END
