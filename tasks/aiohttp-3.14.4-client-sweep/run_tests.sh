#!/usr/bin/env bash
set -euo pipefail
export AIOHTTP_NO_EXTENSIONS=1
exec python -m pytest -p aiohttp.pytest_plugin --aiohttp-fast "$@"
