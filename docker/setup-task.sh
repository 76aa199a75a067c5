#!/usr/bin/env bash
# Runs a task's setup.sh and seals the outcome. Every back end builds with this script.
set -euo pipefail
umask 022
. /build/network/settings.sh
. /build/source.sh

export TASK_DIR=/build/task REPO_DIR=/repo VIRTUAL_ENV=/opt/venv
export PATH="/opt/venv/bin:/opt/uv/bin:/opt/poetry/bin:$PATH"
export PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore
# A sandbox cannot write bytecode, and a project's own uv settings could name another index or Python.
export UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1 UV_NO_CONFIG=1 UV_LINK_MODE=copy UV_PYTHON_DOWNLOADS=never

if grep -qw poetry "$TASK_DIR/setup.sh" && ! command -v poetry >/dev/null; then
    /opt/python3 -m venv /tmp/poetry
    /tmp/poetry/bin/pip install --quiet 'poetry>=2.1,<3'
    ln -s /tmp/poetry/bin/poetry /opt/venv/bin/poetry
fi

# --skip-base can name a base image that has none.
if grep -qw uv "$TASK_DIR/setup.sh" && ! command -v uv >/dev/null; then
    python -m pip install --quiet --target /opt/uv 'uv>=0.9,<1'
fi

cd /repo
find . -mindepth 1 -delete
cp -RP /build/source/. .
bash "$TASK_DIR/setup.sh"

cd /
if ! compgen -G '/opt/venv/lib/python*/site-packages/pytest_jsonreport' >/dev/null; then
    python -m pip install pytest-json-report==1.5.0
fi
/opt/python3 /build/seal.py
chmod -R u+w,a+rX /repo /opt/venv
