#!/usr/bin/env bats
# `farm run` with nothing configured.
source "$BATS_TEST_DIRNAME/helpers.bash"

@test "a run needs no setting up, and leaves no process or temporary file" {
    job_file <<<'jobs: {hello: {run: echo hi}}'
    exits 0 farm run --json
    no_process_is_left
    assert_equal "$(ls -A "$TMPDIR")" ""
    assert_equal "$(stat -c %a "$FARM_HOME")" 700
    assert_json '[.run, .state, .verdict, .problems]' '[1,"done","pass",[]]'
    assert_json .counts '{"pass":1,"fail":0,"flaky":0,"skip":0,"error":0,"cancelled":0}'
    assert_json '.units[] | [.id, .job, .cell, .name, .attempts, .attempt_log[0].exit]' \
        '["u1","hello",{},"hello",1,0]'
    assert_json '.units[0].cases | map([.name, .verdict])' '[["hello","pass"]]'
}

@test "the default FARM_HOME is below XDG_STATE_HOME, however long its path" {
    job_file <<<'jobs: {hello: {run: echo hi}}'
    state=$SCRATCH/$(printf 'long%.0s' {1..40})
    exits 0 env -u FARM_HOME XDG_STATE_HOME="$state" farm run
    [[ -e $state/farm/farm.db ]]
}

@test "two runs at once share a FARM_HOME, and the first to start may end first" {
    job_file <<<'jobs: {t: {run: gate "$WHO" && echo "$WHO $OWN"}}'
    start first env OWN=1 farm run --env WHO=first --json
    reached first
    start second env OWN=2 farm run --env WHO=second --json
    reached second

    open_gate first
    finish first
    assert_equal "$status" 0
    open_gate second
    finish second
    assert_equal "$status" 0
    no_process_is_left
    assert_equal "$(farm logs 1 t) $(farm logs 2 t)" "first 1 second 2"
}

@test "many runs that start together all pass" {
    job_file <<<'jobs: {t: {units: [a, b], run: "true"}}'
    for i in {1..6}; do start "run$i" farm run; done
    for i in {1..6}; do
        finish "run$i"
        assert_equal "$status $stderr" "0 $stderr"
    done
    exits 0 farm runs --json
    assert_json 'map(.run)' '[6,5,4,3,2,1]'
    exits 0 farm runs -n 2
    assert_equal "$(awk '{ print $1, $2 }' <<<"$output")" $'RUN VERDICT\n6 pass\n5 pass'
}

@test "-j sets how many units run at once" {
    job_file <<<'jobs: {t: {units: [a, b, c, d, e], run: gate all}}'
    start run farm run -j3
    reached all 3
    exits 0 farm show last --json
    assert_json '[.state, .verdict, (.units | map(.attempts) | add)]' '["running",null,3]'
    open_gate all
    finish run
    assert_equal "$status" 0
}

@test "Ctrl-C cancels the run, runs teardown, and exits 130" {
    job_file <<'EOF'
jobs:
  t: {units: [done, stuck, queued], run: 'test "$1" = done || gate "$1"', teardown: touch "$GATES/down"}
EOF
    start run farm run -j 1 --json
    reached stuck
    signal INT run
    finish run
    assert_equal "$status" 130
    assert_verdicts "done=pass stuck=cancelled queued=cancelled"
    [[ -e $GATES/down ]]
    no_process_is_left
    exits 130 farm wait last
}

@test "a second Ctrl-C leaves the teardown to finish by itself" {
    job_file <<<'jobs: {t: {run: gate t, teardown: gate down}}'
    start run farm run
    reached t
    signal INT run
    reached down
    signal INT run
    finish run
    assert_equal "$status" 130
    open_gate down
    exits 130 farm wait last
}

@test "when farm run is killed, all that it started goes, and the run is not green" {
    job_file <<<'jobs: {t: {run: gate t, teardown: touch "$GATES/down"}}'
    start run farm run
    reached t
    stop run KILL
    wait_until no_process_is_left
    [[ -e $GATES/down ]]
    exits 2 farm wait last --json
    assert_verdicts "t=error"
}

@test "a local coordinator or agent that is killed is replaced" {
    job_file <<<'jobs: {t: {units: [a, b], run: gate "$1"}}'
    start run farm run -j 1 --json
    reached a
    kill -KILL "$(processes_like '^farm coordinator')"
    open_gate a
    reached b
    kill -KILL "$(processes_like 'desk-agent --for-run')"
    reached b 2
    open_gate b
    finish run
    assert_equal "$status" 0
    assert_json '.units | map([.verdict, .attempts])' '[["pass",1],["pass",2]]'
}

@test "farm coordinator takes the folder over during a local run, which keeps to its own agent" {
    job_file <<<'jobs: {t: {units: [a, b, c], run: gate all}}'
    start run farm run -j 1 --json
    reached all
    start_coordinator
    start_agent other
    open_gate all
    finish run
    assert_equal "$status" 0
    assert_json '.units | map(.attempts == 1 and .host != "other") | all' true
}

@test "a database from a later version is refused and left alone" {
    needs sqlite3
    job_file <<<'jobs: {t: {run: "true"}}'
    exits 0 farm run
    sqlite3 "$FARM_HOME/farm.db" 'PRAGMA user_version = 999'
    refused "farm.db" farm run
    assert_equal "$(sqlite3 "$FARM_HOME/farm.db" 'PRAGMA user_version')" 999
}

@test "a coordinator that cannot store a result says so, and loses nothing" {
    job_file <<<'jobs: {t: {run: gate t; echo hi}}'
    start run farm run
    reached t
    coordinator=$(processes_like '^farm coordinator')
    prlimit --pid "$coordinator" --fsize=1:unlimited
    open_gate t
    logged run 'cannot store results.*farm.db'
    prlimit --pid "$coordinator" --fsize=unlimited
    finish run
    assert_equal "$status $(farm logs last t) $(wc -l <"$GATES/t.reached")" "0 hi 1"
}

@test "listings longer than a page come back whole" {
    job_file <<<'jobs: {t: {list: seq 2500, run: test "$1" != 2222}}'
    exits 1 farm run --json
    assert_json '[.counts.pass, (.units | length), (.units | map(.name) | unique | length)]' \
        '[2499,2500,2500]'
    assert_equal "$(grep -c '^ *PASS ' <<<"$stderr")" 2499
    assert_contains "$stderr" "farm run t --only 2222"
}

@test "the example project passes" {
    exits 0 farm run -f "$REPO/examples/tally/farm.yaml" --json
    assert_json '[.project, .counts.pass]' '["tally",8]'
}
