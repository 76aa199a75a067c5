#!/usr/bin/env bash
set -euo pipefail
uv pip install --no-deps --requirements "$TASK_DIR/requirements.txt"
# The pure Python build needs only to be on the path.
echo "$PWD" > "$(python -c 'import site; print(site.getsitepackages()[0])')/aiohttp.pth"
# The plugins for coverage and parallel runs are not installed.
sed -i '/--numprocesses/d; /pytest_cov/d; /--cov=/d; /--showlocals/d' setup.cfg
# These tests, and one case of another, expect what a right fix must change.
python - <<'END'
import pathlib, re

path = pathlib.Path("tests/test_cookie_helpers.py")
text = path.read_text()
for name in [
    "semicolon_in_quoted_values",
    "multiple_cookies_same_header",
    "unknown_attrs_ignored",
    "issue_7993_double_quotes",
    "illegal_cookie_names",
    "unmatched_quotes_compatibility",
]:
    marks, body = r"(?:@pytest.*\n(?:[ )].*\n)*)?", r"(?:[ )].*\n|\n)*"
    text = re.sub(rf"(?m)^{marks}def test_parse_set_cookie_headers_{name}\(.*\n{body}", "", text)
path.write_text(text)
path = pathlib.Path("tests/test_client_middleware_digest_auth.py")
path.write_text(re.sub(r".*Already escaped quotes.*\n", "", path.read_text()))
END
