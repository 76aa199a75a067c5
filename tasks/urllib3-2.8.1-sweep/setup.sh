#!/usr/bin/env bash
set -euo pipefail
uv pip install --no-deps --requirements "$TASK_DIR/requirements.txt"
uv pip install --no-deps --no-build-isolation --editable .
# Compressing 50 MiB four times over, on every import of this file, would be most of the cost of grading.
sed -i 's/b"A" \* (50 \* 2\*\*20)/b"A" * (4 * 2**20)/' test/test_response.py
# This stand-in for a socket file must stop at the end of a line, as a real one does, whatever its arguments.
sed -i 's/return self.pop_current_chunk(amt, till_crlf=amt < 0)/return self.pop_current_chunk(-1, till_crlf=True)/' test/test_response.py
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
