#!/usr/bin/env bats
# Retention at length, with the real programs.
source "$BATS_TEST_DIRNAME/../e2e/helpers.bash"

KEEP_BYTES=$((4 * 1024 * 1024))
N_CLIENTS=4

# Each run has a snapshot, a log, an artifact, a small log and timings that no other has, about
# 70 KB in all. One file is every run's, so submits keep finding a blob that old runs name too.
prepare_client() {
    mkdir "$SCRATCH/client-$1"
    cd "$SCRATCH/client-$1" || return
    seq 5000 >common
}

submit_runs() {
    local round
    cd "$SCRATCH/client-$1" || return
    for ((round = $2; round < $3; round++)); do
        head -c 16000 /dev/urandom >data
        printf '%s\n' "project: p-$1-$round" 'jobs:' '  weighty:' \
            '    setup: echo "$FARM_RUN"' \
            '    run: cat common >/dev/null && cat data data && cat common data >"$FARM_OUT/out"' >farm.yaml
        timeout 120 farm submit >log 2>&1 || { cat log && return 1; }
    done
}

# submit_together FIRST END: each client does those rounds.
submit_together() {
    local client pids=()
    for ((client = 1; client <= N_CLIENTS; client++)); do
        submit_runs "$client" "$1" "$2" 3>&- &
        pids+=($!)
    done
    for client in "${pids[@]}"; do
        wait "$client"
    done
}

store_bytes() {
    find "$FARM_HOME" -type f -printf '%s\n' 2>/dev/null | awk '{sum += $1} END {print sum}'
}

store_fits() {
    (($(store_bytes) <= KEEP_BYTES))
}

count_rows() {
    sqlite3 "$FARM_HOME/farm.db" "SELECT count(*) FROM $1"
}

assert_whole() {
    rm -rf "$SCRATCH/got"
    farm artifacts "$1" weighty --out "$SCRATCH/got"
    tail -c 16000 "$SCRATCH/got/out" >"$SCRATCH/data"
    cmp <(farm logs "$1" weighty) <(cat "$SCRATCH/data" "$SCRATCH/data")
    assert_equal "$(farm logs "$1" weighty --setup)" "$1"
}

@test "1,000 runs beside collections all pass, and leave the store and the host's cache bounded" {
    needs sqlite3
    echo 'cache_limit: 1M' >"$SCRATCH/host.yaml"
    start_coordinator --keep-size 4M
    start_agent one --slots "$N_CLIENTS" --config "$SCRATCH/host.yaml"
    for ((client = 1; client <= N_CLIENTS; client++)); do
        prepare_client "$client"
    done
    submit_together 0 1
    farm pin 1
    submit_together 1 $((1000 / N_CLIENTS))

    # Nobody asks for this: the coordinator collects by itself.
    wait_until store_fits
    exits 0 farm runs --json
    assert_json '[.[0].run, .[-1].run, (map(.verdict) | unique), length > 20]' '[1000,1,["pass"],true]'
    n_kept=$(jq length <<<"$output")
    for run in 1 980 1000; do
        assert_whole "$run"
    done
    exits 0 farm rerun 1 --json
    assert_json .run 1001
    refused "run 2 was removed" farm show 2

    stop agent-one
    stop coordinator
    cache_bytes=$(cat "$SCRATCH"/agent-one/cache/*/* | wc -c)
    echo "# after $(grep -c 'which frees' "$SCRATCH/coordinator.log") collections, $n_kept runs stay in" \
        "$(store_bytes) bytes; the database has $(wc -c <"$FARM_HOME/farm.db"), the cache $cache_bytes" >&3
    ((cache_bytes <= 1024 * 1024))
    assert_equal "$(find "$FARM_HOME/live" "$FARM_HOME/uploads" -type f)" ""
    # A table that kept a row for each run would have 1,000. A run has up to 3 in each.
    for table in $(sqlite3 "$FARM_HOME/farm.db" "SELECT name FROM sqlite_schema WHERE type = 'table'"); do
        limit=$((3 * (n_kept + 1)))
        [[ $table != timings ]] || limit=$((2 * (100 + n_kept)))
        [[ $table != removed_runs ]] || limit=1000
        (($(count_rows "$table") <= limit)) || { echo "$table has $(count_rows "$table") rows" && false; }
    done
}
