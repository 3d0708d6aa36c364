#!/usr/bin/env bats
# A unit that prints without end.
# shellcheck disable=SC2154 # bats sets $status, $output and $stderr
source "$BATS_TEST_DIRNAME/faults.bash"

# peak_kib PID...: the most memory that any of them has had.
peak_kib() {
    local pid
    for pid; do
        awk '/^VmHWM/ { print $2 }' "/proc/$pid/status"
    done | sort -n | tail -n 1
}

peaks() {
    local supervisors
    mapfile -t supervisors < <(processes_like '^desk-agent supervise')
    echo "$(peak_kib "${supervisors[@]}") $(peak_kib "$(<"$SCRATCH/agent-a.pid")")" \
        "$(peak_kib "$(<"$SCRATCH/coordinator.pid")") $(peak_kib "$(<"$SCRATCH/viewer.pid")")"
}

@test "gigabytes with no newline, and a viewer that stalls: flat memory, no late heartbeat, head and tail" {
    install_noise
    # The noise cannot be packed, so whoever held the log would grow by all of it.
    job_file <<'EOF'
jobs:
  t:
    units: [{name: flood, group: g}, {name: after, group: g}]
    format: tap
    run: |
      test "$1" = flood || { gate after; printf '1..1\nok\n'; exit; }
      printf '1..2\n# '; gate start
      noise head 150M | tr -d '\n\r'
      head -c 2G /dev/zero
      printf '\nnot ok 1 - left out\n# '
      timeout 3 cat /dev/zero; head -c 1G /dev/zero
      printf '\nok 2 - kept\n'
EOF
    start_coordinator --lease 8s
    start_agent a
    start submit farm submit --json
    reached start
    # Its output is a pipe that nobody reads for now.
    mkfifo "$SCRATCH/pipe"
    start reader sh -c 'exec <"$1"; gate read; exec sha256sum' - "$SCRATCH/pipe"
    start viewer sh -c 'exec farm logs 1 flood -f >"$1"' - "$SCRATCH/pipe"
    reached read

    local before after i
    read -ra before <<<"$(peaks)"
    open_gate start
    PATIENCE=300 reached after
    read -ra after <<<"$(peaks)"
    note "peak KiB of supervisor, agent, coordinator and viewer: ${before[*]} before, ${after[*]} after"
    for i in 0 1 2 3; do
        ((after[i] - before[i] < 48 * 1024))
    done
    # Three heartbeats without an answer would have ended the session.
    assert_equal "$(grep -c 'connected to' "$SCRATCH/agent-a.log")" 1

    open_gate after
    finish submit
    assert_json '.units[0] | [.attempts, (.cases | map([.name, .verdict]))]' \
        '[1,[["left out","fail"],["kept","pass"]]]'
    farm logs 1 flood >log
    local head=$((252 << 20)) tail=$((4 << 20))
    cmp -n "$head" log <(printf '1..2\n# ' && noise head 150M | tr -d '\n\r' && cat /dev/zero)
    [[ $(tail -c "+$((head + 1))" log | head -c "-$tail") =~ \
        ^.farm:.*of\ 256\ MiB.*farm:\ [0-9]{10,}\ bytes\ left\ out\ here$ ]]
    assert_equal "$(tail -n 1 log)" "ok 2 - kept"
    open_gate read
    finish reader
    assert_equal "$output" "$(sha256sum <log)"
}
