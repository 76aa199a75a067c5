#!/usr/bin/env bash
set -euo pipefail
uv pip install --no-deps --requirements "$TASK_DIR/requirements.txt"
uv pip install --no-deps --no-build-isolation --editable .
cp "$TASK_DIR/setup/test_corpus.py" test/
# pytest takes this hook of the project's own runner for a test, and then cannot collect the file.
sed -i 's/^def test_cases(/def cases(/' test/test_markdown2.py
