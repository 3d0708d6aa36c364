#!/usr/bin/env bats
# Transfers that are cut.
# shellcheck disable=SC2154 # bats sets $status, $output and $stderr
source "$BATS_TEST_DIRNAME/faults.bash"

# No connection carries more than 8 MB, so 24 MiB get through only by resuming.
start_behind_proxy() {
    needs python3
    install_noise
    start proxy "$REPO/tests/tools/cutting-proxy" "$SCRATCH/port" 8000000
    wait_until has_lines "$SCRATCH/proxy.out" 1
    start_coordinator --advertise "127.0.0.1:$(<"$SCRATCH/proxy.out")"
    echo "${ADDRESS#*:}" >"$SCRATCH/port"
    start_agent a
    FARM_TOKEN=$(farm token --role submit)
    export FARM_TOKEN FARM_HOME=$SCRATCH/client
}

was_cut_at_least() {
    note "$(grep -c cut "$SCRATCH/proxy.out") cuts"
    (($(grep -c cut "$SCRATCH/proxy.out") >= $1))
}

@test "a snapshot and an artifact resume on their way in and out" {
    start_behind_proxy
    noise snapshot 24M >file
    job_file <<<'jobs: {t: {run: noise snapshot 24M | cmp - file && noise out 24M > "$FARM_OUT/file"}}'
    exits 0 farm submit --json
    assert_json '.units[0].attempts' 1
    exits 0 farm artifacts 1 t --out "$SCRATCH/out"
    noise out 24M | cmp - "$SCRATCH/out/file"
    was_cut_at_least 12
}

follower_has() {
    (($(wc -c <"$SCRATCH/follower.out") >= $1))
}

@test "a log resumes while its unit runs, for its follower, and afterwards" {
    start_behind_proxy
    job_file <<<'jobs: {t: {run: gate start; noise live 24M; gate t; noise rest 10M}}'
    farm submit --detach
    start follower farm logs 1 t -f
    reached start
    # All of it is waiting when the agent comes to send it.
    signal STOP agent-a
    open_gate start
    reached t
    signal CONT agent-a
    wait_until follower_has $((24 << 20))
    open_gate t
    exits 0 farm wait 1
    finish follower
    cmp "$SCRATCH/follower.out" <(noise live 24M && noise rest 10M)
    farm logs 1 t | cmp - "$SCRATCH/follower.out"
    was_cut_at_least 12
}

live_log_has() {
    (($(farm logs 1 t | wc -c) >= $1))
}

@test "a log whose start a power cut has spoiled on the coordinator is sent again" {
    install_noise
    job_file <<<'jobs: {t: {run: noise log 2M; gate t; echo end}}'
    start_coordinator
    start_agent a
    farm submit --detach
    reached t
    wait_until live_log_has $((2 << 20))
    stop coordinator KILL
    # A growing log is not flushed, so the file may have its length but not its contents.
    dd if=/dev/zero of="$(echo "$FARM_HOME"/live/*)" bs=4096 seek=100 count=1 conv=notrunc
    start_coordinator
    open_gate t
    exits 0 farm wait 1 --json
    assert_json '.units[0].attempts' 1
    farm logs 1 t | cmp - <(noise log 2M && echo end)
}
