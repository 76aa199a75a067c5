#!/usr/bin/env bash
set -euo pipefail
uv pip install --no-deps --requirements "$TASK_DIR/requirements.txt"
uv pip install --no-deps --no-build-isolation --editable .
# These modules mock one particular function of the HTTP library, which a fix need not call.
grep -rlE 'requests\.request"' social_core/tests --include='test_*.py' | xargs -r rm -f || true
# A right fix must break these: the first has no paused login, and the second's provider ignores what it is asked.
python - <<'END'
import ast
from pathlib import Path

for name, unwanted in [
    ("test_mail.py", "test_mail_validation_uses_partial_request_data"),
    ("backends/test_open_id_connect.py", "ExampleOpenIdConnectAcrValuesTest"),
]:
    path = Path("social_core/tests", name)
    lines = path.read_text().splitlines(keepends=True)
    for node in ast.walk(ast.parse("".join(lines))):
        if getattr(node, "name", None) == unwanted:
            del lines[node.lineno - 1 : node.end_lineno]
    path.write_text("".join(lines))
END
