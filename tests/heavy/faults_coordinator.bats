#!/usr/bin/env bats
# A coordinator that is killed again and again.
source "$BATS_TEST_DIRNAME/faults.bash"

# Sleeps for a random time of up to $1 ms.
dawdle() {
    local ms=$((RANDOM % $1))
    sleep "$(printf '0.%03d' "$ms")"
}

@test "20 kills at random moments disturb no unit, run none twice, and cut no log" {
    local seed=${SEED:-$SRANDOM} round unit
    note "SEED=$seed"
    RANDOM=$seed
    install_noise
    # Logs that travel in their result, in one chunk, in several, and too long to be named by a host.
    cat >size <<'EOF'
echo $(($1 % 20 == 0 ? 5000000 : $1 % 3 == 0 ? 100 : $1 % 3 == 1 ? 30000 : 700000))
EOF
    # Six units to a round, so that each kill finds units starting, printing and ending.
    job_file <<'EOF'
jobs:
  many:
    list: seq 120
    needs: {pool: many}
    run: |
      echo "$1" >> "$GATES/started"
      noise "$1" "$(sh size "$1")"
      gate "$((($(wc -l < "$GATES/started") + 5) / 6))"
      noise "file $1" 20000 > "$FARM_OUT/file"
      echo "$1 ends"
  long:
    needs: {pool: long}
    run: |
      echo long >> "$GATES/started-long"
      until [ -e "$GATES/long.open" ]; do echo "line $((n += 1))" | tee -a "$GATES/long"; sleep 0.02; done
EOF
    start_coordinator
    start_agent a --slots 2 --label pool=many
    start_agent b --slots 2 --label pool=many
    start_agent c --label pool=long
    start submit farm submit --json
    logged submit Starting
    wait_until test -s "$FARM_HOME/last"
    start follower farm logs 1 long -f
    wait_until test -s "$SCRATCH/follower.out"

    for round in {1..20}; do
        reached "$round"
        open_gate "$round"
        dawdle 150
        stop coordinator KILL
        dawdle 100
        start_coordinator
    done
    open_gate long

    finish submit
    assert_equal "$status" 0
    assert_json '[.counts.pass, .problems, .warnings, (.units | map(.attempt_log | length) | unique)]' \
        '[121,[],[],[1]]'
    assert_equal "$(sort -n "$GATES/started" | xargs) $(<"$GATES/started-long")" "$(seq 120 | xargs) long"
    finish follower
    cmp "$SCRATCH/follower.out" "$GATES/long"
    farm logs 1 long | cmp - "$GATES/long"
    farm artifacts 1 --out "$SCRATCH/out"
    for unit in {1..120}; do
        farm logs 1 "$unit" | cmp - <(noise "$unit" "$(sh size "$unit")" && echo "$unit ends")
        noise "file $unit" 20000 | cmp - "$SCRATCH/out/many/$unit/file"
    done
}

@test "a coordinator that was frozen for longer than the lease blames no host" {
    job_file <<<'jobs: {t: {run: gate t}}'
    start_coordinator --lease 3s
    start_agent a
    start submit farm submit --json
    reached t
    signal STOP coordinator
    sleep 4
    signal CONT coordinator
    open_gate t
    finish submit
    assert_json '[.verdict, (.units[0].attempt_log | length)]' '["pass",1]'
    assert_equal "$(grep -c 'is lost' "$SCRATCH/coordinator.log")" 0
}
