#!/usr/bin/env bash
set -euo pipefail
case "$*" in
    # These tests set up a small Django site of their own.
    *test_security.py*) exec python -m pytest -p no:django -p no:asyncio "$@" ;;
esac
exec python -m pytest --nomigrations "$@"
