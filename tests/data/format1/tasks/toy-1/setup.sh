#!/usr/bin/env bash
set -e
pip install pytest==9.0.2 pytest-json-report==1.5.0
