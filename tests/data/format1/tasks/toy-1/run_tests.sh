#!/usr/bin/env bash
exec python -m pytest "$@"
