#!/usr/bin/env bash
# A stand-in for say-hi's bashcov sweep: OUTDIR SUITE. The suite `plain` hits line 1, any other line 2.
set -euo pipefail
command -v bashcov >/dev/null || { echo "bashcov not installed - skipping" && exit 0; }
[[ ! -e .simplecov ]] || { echo ".simplecov already exists" && exit 1; }
touch .simplecov
rm -rf "$1" && mkdir -p "$1"
[[ $2 == plain ]] && lines=1,0,0 || lines=0,1,0
echo "{\"$2\": {\"coverage\": {\"$_HI_HOME/say-hi/hi.sh\": [$lines]}}}" >"$1/.resultset.json"
# As if it had been killed, it leaves its .simplecov.
