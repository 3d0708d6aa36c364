#!/usr/bin/env bats
# Hosts that are at fault themselves, and a unit that takes its host down.
source "$BATS_TEST_DIRNAME/helpers.bash"

needs_mounts() {
    unshare --map-root-user --mount mount -t tmpfs none "$TMPDIR" && return
    [[ ${CI-} != true ]] && skip "this user cannot make a mount namespace"
    false
}

# Sets $DISK to a small disk that only the test's processes see, and $ON_DISK to what runs a command
# where that is $SCRATCH/disk.
make_disk() {
    needs_mounts
    mkdir "$SCRATCH/disk"
    start disk unshare --map-root-user --mount sh -c \
        'mount -t tmpfs -o "$1" none "$SCRATCH/disk" && echo mounted >&2 && exec sleep infinity' - "$1"
    logged disk mounted
    DISK=/proc/$(<"$SCRATCH/disk.pid")/root$SCRATCH/disk
    ON_DISK=(nsenter --target "$(<"$SCRATCH/disk.pid")" --user --mount --preserve-credentials
        "--wd=$PWD")
}

start_agent_on_disk() {
    start agent-a "${ON_DISK[@]}" env FARM_HOME="$SCRATCH/disk/home" desk-agent --name a --slots 1 "$@"
    logged agent-a 'connected to'
}

fill_disk() {
    cat /dev/zero >"$DISK/ballast" 2>/dev/null || true
}

@test "a host whose disk fills is unwell, no unit is blamed, and it returns by itself" {
    make_disk size=8m
    job_file <<'EOF'
jobs:
  t:
    units: [first, second]
    flaky: fail
    run: gate unit; head -c 100000 /dev/zero > scratch
EOF
    start_coordinator
    start_agent_on_disk --join "$(farm token --role agent)"
    start submit farm submit --json
    reached unit
    fill_disk
    open_gate unit
    wait_until run_has last '.units[0].attempt_log[0].verdict == "error"'
    exits 0 farm hosts --json
    assert_json '.[0] | [.state, .reason]' "[\"unwell\",\"the disk of $SCRATCH/disk/home is full, or nearly: 819.2 KiB must be free\"]"
    assert_contains "$(farm hosts)" "a is unwell: the disk of"
    logged coordinator 'host a is unwell: the disk of'

    stop agent-a
    fill_disk
    start_agent_on_disk
    host_is a unwell
    assert_contains "$(farm show last 2>&1)" "a is unwell, since the disk of"
    assert_equal "$(wc -l <"$GATES/unit.reached")" 1

    rm "$DISK/ballast"
    finish submit
    assert_equal "$status" 0
    assert_verdicts "first=pass second=pass"
    exits 0 farm hosts --json
    assert_json '.[0] | [.state, .reason]' '["up",null]'
}

@test "a listing or a setup that met a full disk is done again, though it exited 0" {
    make_disk size=8m
    job_file <<'EOF'
jobs:
  listed: {list: 'gate step; seq -f %05000g 3 > all; gate written; cut -c5000- all', run: "true"}
  built: {setup: 'gate step; seq 5000 > all; gate written', run: grep -qx 5000 all}
EOF
    start_coordinator
    start_agent_on_disk --join "$(farm token --role agent)"
    for job in listed:3 built:1; do
        rm -f "$GATES"/{step,written}.*
        start submit farm submit "${job%:*}" --json
        reached step
        fill_disk
        wait_until host_is a unwell
        open_gate step
        reached written
        rm "$DISK/ballast"
        wait_until host_is a up
        open_gate written
        finish submit
        assert_json '[.verdict, .counts.pass]' "[\"pass\",${job#*:}]"
        assert_equal "$(wc -l <"$GATES/step.reached")" 2
    done
}

@test "a unit or a setup that fills every disk is an error, and the rest runs" {
    make_disk size=8m,nr_inodes=400
    job_file <<'EOF'
jobs:
  hog: {run: cat /dev/zero > big}
  inodes: {run: seq 500 | xargs touch}
  greedy: {setup: cat /dev/zero > big, run: "true"}
  hoarder: {run: cat /dev/zero > "$FARM_OUT/big"}
  modest: {run: "true"}
EOF
    start_coordinator
    start_agent_on_disk --join "$(farm token --role agent)"
    exits 2 farm submit --json
    assert_verdicts "hog=error inodes=error greedy=error hoarder=error modest=pass"
    assert_json '[.units[:4][].reason | test("lost 3 times.*because the disk of .* is full")]' \
        '[true,true,true,true]'
    assert_json '.units[1].reason | test("no inodes left")' true
}

@test "a host whose setups alone fail is unwell until one passes" {
    job_file <<'EOF'
jobs:
  t:
    units: [a, b, c]
    setup: '[ "$FARM_HOST" = good ] || [ -e "$GATES/mended" ]'
    run: gate unit
    teardown: '[ "$FARM_HOST" = good ] || [ ! -e "$GATES/unit.open" ] || [ -e "$GATES/mended" ]'
EOF
    start_coordinator
    start_agent good
    farm submit --detach
    reached unit
    start_agent bad
    wait_until host_is bad unwell
    assert_contains "$(farm hosts)" "that of t in run 1 exited with code 1, and passed on good"
    open_gate unit
    exits 0 farm wait 1 --json
    assert_json '[.units[].host] | unique' '["good"]'

    exits 0 farm submit --json
    assert_json '[.warnings[].message] | unique' \
        '["setup failed on bad: exited with code 1","teardown failed on bad: exited with code 1"]'
    host_is bad unwell
    echo 'jobs: {bare: {run: "true"}}' >bare.yaml
    farm hosts drain good
    exits 0 farm submit -f bare.yaml
    host_is bad unwell
    farm hosts resume good
    touch "$GATES/mended"
    exits 0 farm submit
    host_is bad up
}

@test "a unit that kills each host that it lands on is an error, and its neighbours pass" {
    job_file <<'EOF'
jobs:
  t:
    units: [poison, one, two, three]
    stop: {grace: 100ms}
    run: |
      if [ "$1" = poison ]; then
        gate "poison$FARM_ATTEMPT"
        kill -KILL "$(cat "$SCRATCH/agent-$FARM_HOST.pid")"
        gate never
      fi
      gate unit
EOF
    start_coordinator
    start_agent a --slots 4
    start submit farm submit --json
    for attempt in 1 2 3; do
        # On their last try, the others keep away.
        ((attempt == 3)) || reached unit $((3 * attempt))
        open_gate "poison$attempt"
        finish agent-a
        ((attempt < 3)) || open_gate unit
        start agent-a env FARM_HOME="$SCRATCH/agent-a" desk-agent --slots 4
    done
    finish submit
    assert_equal "$status" 2
    assert_verdicts "poison=error one=pass two=pass three=pass"
    assert_json '.units[0] | [.attempts, (.reason | test("its host was lost 3 times"))]' '[3,true]'
}
