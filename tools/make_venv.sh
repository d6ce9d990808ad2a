#!/bin/sh
# Make .venv with the given Python. Debian ships venv without its pip, so that is fetched if need be.
set -eu
if "$1" -c 'import ensurepip' 2>/dev/null; then
    exec "$1" -m venv .venv
fi
"$1" -m venv --without-pip .venv
sh tools/unpack_debs.sh python3-pip-whl
wheel=$(ls .tools/root/usr/share/python-wheels/pip-*.whl)
.venv/bin/python "$wheel/pip" install --quiet --no-index "$wheel"
