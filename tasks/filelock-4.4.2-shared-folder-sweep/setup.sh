#!/usr/bin/env bash
set -euo pipefail
uv pip install --no-deps --requirements "$TASK_DIR/requirements.txt"
uv pip install --no-deps --no-build-isolation --editable .
# This case expects what a right fix must change.
sed -i 's/, pytest.param("symlink", id="retargeted-symlink")//' tests/test_read_write.py
python - <<'PY'
import pathlib, re
path = pathlib.Path("tests/test_read_write.py")
text = re.sub(r'(?s)    else:\n        lock_path = tmp_path / "lock.db"\n.*?symlink_to\(second_database\)\n', "", path.read_text())
path.write_text(text.replace('Literal["cwd", "symlink"]', 'Literal["cwd"]'))
PY
