#!/bin/bash
# A stand-in for shani-install-media's runner. Only SHANIOS_TEST_ variables reach the harness. If
# the stand-in `docker daemon` runs, the harness is its child and outlives this client, as a real
# container does.
set -eu
cd "$(dirname "$0")"
[[ "$1 $2" == "build.sh test" && ! -t 0 && ! ${DISPLAY-} ]] || exit 64
shift 2
if [[ ${SHANIOS_TEST_FAULT-} == "no-container:$1" ]]; then
    echo "docker: Cannot connect to the Docker daemon" >&2
    exit 125
fi

variables=()
for name in PATH SCRATCH GATES FARM_HOST "${!SHANIOS_TEST_@}"; do
    variables+=("$name=${!name-}")
done
command=(env -i -C "$PWD" "${variables[@]}" ../shani-testbed/testbed "$@")
[[ -p $SCRATCH/docker.requests ]] || exec "${command[@]}"

container=$(mktemp -d "$SCRATCH/container.XXXXXX")
mkfifo "$container/output" "$container/status"
printf '%s\n' "${variables[@]}" >"$container/env"
printf '%q ' "${command[@]}" >"$container/command"
exec 4<>"$container/status"
echo "$container" >"$SCRATCH/docker.requests"
(trap '' TERM && exec cat "$container/output")
read -r status <&4
exit "$status"
