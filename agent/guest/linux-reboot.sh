#!/bin/sh
# Usage: farm-reboot [COMMAND [ARGUMENT...]]
# Reboots the guest, or runs a command that does. farm then starts the job's command again, with
# FARM_REBOOTS one higher. This returns only if COMMAND fails.
read -r base <"${0%/*}/../current" || exit

if [ $# = 0 ]; then
    echo reboot >>"$base.status" || exit
else
    echo rebooting >>"$base.status" || exit
    until [ -e "$base.go" ]; do sleep 0.1 || sleep 1; done
    sync
    "$@" || {
        code=$?
        # Past 128, it was the shutdown that ended it.
        [ $code -gt 128 ] || { echo staying >>"$base.status" && exit $code; }
    }
fi
while :; do sleep 60; done
