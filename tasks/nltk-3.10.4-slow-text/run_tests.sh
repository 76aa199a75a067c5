#!/usr/bin/env bash
set -euo pipefail
# These tests need corpora that have to be downloaded, or Java.
skipped=()
for name in legality_principle pad_ dash_tokenization word_tokenize sent_tokenize stanford_segmenter punkt_debug; do
    skipped+=("--deselect=unit/test_tokenize.py::TestTokenize::test_$name")
done
exec python -m pytest "${skipped[@]}" "$@"
