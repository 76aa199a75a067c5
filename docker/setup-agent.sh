#!/usr/bin/env bash
# Installs an outside agent into /repo, which sandboxes then see as /opt/agent.
set -euo pipefail
umask 022
. /build/network/settings.sh
export PATH="/opt/uv/bin:$PATH"
export UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1 UV_NO_CONFIG=1 UV_LINK_MODE=copy UV_PYTHON_DOWNLOADS=never

cd /repo
find . -mindepth 1 -delete
cp -RP /build/source/. .
if [[ -e /build/lock.txt || -e /build/requirements.txt ]]; then
    # An environment of its own, so that the task's Python imports nothing of the agent's.
    uv venv --relocatable --python "$(realpath /opt/python3)" venv
    [[ ! -e /build/lock.txt ]] || uv pip install --python venv --no-deps --requirements /build/lock.txt
    [[ ! -e /build/requirements.txt ]] || uv pip install --python venv --requirements /build/requirements.txt
fi
chmod -R u+w,a+rX /repo
