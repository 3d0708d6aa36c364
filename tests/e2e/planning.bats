#!/usr/bin/env bats
# What the client decides before a run starts: plans, reruns, dry runs and fixed shards.
source "$BATS_TEST_DIRNAME/helpers.bash"

@test "a named job brings the cells that it comes after" {
    job_file <<'END'
jobs:
  test: {after: build, matrix: {cc: [gcc, clang]}, run: "true"}
  build: {default: false, matrix: {cc: [gcc, clang, icc]}, run: "true"}
END
    exits 0 farm run test --set cc=clang --json
    assert_json '.units | map([.job, .cell.cc])' '[["build","clang"],["test","clang"]]'
}

@test "a weights file lies beside the job file, and its mistakes have a place" {
    mkdir ci
    echo 'jobs: {t: {units: [a, b, c], weights: w.json, run: echo $1 >>$GATES/order}}' >ci/jobs.yaml
    refused "ci/jobs.yaml:1: cannot read ci/w.json" farm run -f ci/jobs.yaml
    printf '{"weights": {\n"a": "slow"}}' >ci/w.json
    refused "ci/w.json:2: 'a' must be a number of seconds" farm run -f ci/jobs.yaml
    echo '{"default": 2, "weights": {"b": 30}}' >ci/w.json
    exits 0 farm run -f ci/jobs.yaml --dry-run -j2 --json
    assert_json '[.seconds == 30, (.cells[0].units | map(.seconds | floor))]' '[true,[2,30,2]]'
    exits 0 farm run -f ci/jobs.yaml -j1
    assert_equal "$(head -n1 "$GATES/order")" b
}

@test "a host lists the files of a workdir or a kept folder, and a workdir needs no snapshot" {
    job_file <<'END'
jobs:
  plain: {files: "*.t", run: "true"}
  kept: {files: "*.t", keep: cache, run: "true"}
  owned: {files: "*.t", workdir: checkout, secrets: KEY, run: "true"}
END
    touch a.t
    exits 2 farm run --dry-run --json
    assert_json '.cells | map(.listed_on_host)' '[false,true,true]'
    start_coordinator
    exits 0 farm submit owned --detach
    assert_contains "$stderr" "0 files"
    refused "it is a secret" farm submit owned --env KEY=1
}

@test "options with wrong values start nothing" {
    job_file <<<'jobs: {t: {run: "true"}}'
    refused "--priority takes a whole number" farm run --priority high
    refused "--repeat takes a number from 1" farm run --repeat 0
    refused "--host-wait: " farm submit --host-wait soon
    [[ ! -e $FARM_HOME ]]
}

@test "--repeat, --fail-fast and --host-wait reach the coordinator" {
    job_file <<'END'
jobs:
  t: {units: [a, b], run: "true"}
  f: {units: [a, b, c, d, e, f], run: 'test "$1" != a && gate never'}
  unfit: {needs: {pool: none}, run: "true"}
END
    exits 0 farm run t --repeat 3 --priority -5 --json
    assert_json '.counts.pass' 6
    exits 1 farm run f -j1 --fail-fast --json
    assert_json '[.counts.fail, .counts.cancelled]' '[1,5]'
    start_coordinator
    exits 2 farm submit unfit --host-wait 0 --json
    assert_verdicts "unfit=error"
}

@test "a rerun uses the old snapshot, and --failed only what did not pass" {
    job_file <<'END'
jobs:
  t:
    list: cat names
    run: test "$1" != bad || test -e "$GATES/mended"
    overrides: [{when: {unit: [mate, bad]}, group: g}]
END
    printf '%s\n' mate good bad other >names
    exits 1 farm run --only '*a*' --only good
    rm names farm.yaml

    exits 1 farm rerun last -j1 --json
    assert_json .run 2
    assert_verdicts "mate=pass good=pass bad=fail"
    touch "$GATES/mended"
    exits 0 farm rerun 1 --failed --json
    assert_verdicts "mate=pass bad=pass"
    refused "nothing to rerun" farm rerun last --failed
    refused "--detach needs a farm" farm rerun last --detach
    exits 0 farm runs --json
    assert_json length 3
}

@test "--failed takes a cell with a problem whole, and prerequisites too" {
    job_file <<'END'
jobs:
  fine: {run: "true"}
  untidy: {units: [a, b], run: "true", teardown: "false"}
  build: {run: "true"}
  test: {after: build, units: [c, d], run: test "$1" = c}
END
    exits 1 farm run
    exits 1 farm rerun last --failed --json
    assert_verdicts "a=pass b=pass build=pass d=fail"
}

@test "a large plan is rewritten too" {
    job_file <<<'jobs: {t: {list: seq -f %0100g 300, run: "false"}}'
    exits 1 farm run
    exits 1 farm rerun last --failed --json
    assert_json .counts.fail 300
}

@test "a run is rerun where it ran, once it has ended" {
    job_file <<<'jobs: {t: {run: gate t}}'
    start_coordinator
    start_agent a
    exits 0 farm submit --detach
    refused "run 1 has not ended" farm rerun 1
    open_gate t
    exits 0 farm wait 1
    exits 0 farm rerun 1 --detach
    assert_equal "$output" 2
    exits 0 farm wait last --json
    assert_json '[.run, .units[0].host]' '[2,"a"]'
    refused "-j is for this machine" farm rerun 1 -j2

    exits 0 farm run
    exits 0 farm rerun 3 --json
    assert_json '.units[0].host == "a"' false
    stop agent-a
    stop coordinator
    refused "no \`farm coordinator\` is running" farm rerun 1
}

@test "shard splits names by weight, and keeps no state" {
    printf '\xef\xbb\xbfb\r\n\r\nslow one\r\na\r\nb\r\nc' >names
    echo '{"default": 1, "weights": {"slow one": 3}}' >w.json
    exits 0 farm shard 1/2 --weights w.json <names
    assert_equal "$output" "slow one"
    exits 0 farm shard 2/2 --weights w.json <names
    assert_equal "$output" $'a\nb\nc'
    exits 0 farm shard 9/9 <names
    assert_equal "$output" ""
    exits 0 farm shard 1/1 --weights w.json <<<other
    assert_contains "$stderr" "none of the names is in w.json"

    refused "I from 1 to N" farm shard 0/2 <names
    refused "I from 1 to N" farm shard 3/2 <names
    refused "missing.json" farm shard 1/2 --weights missing.json <names
    refused "line 2: the line holds a NUL" farm shard 1/2 < <(printf 'a\nb\0\n')
    refused "carriage return" farm shard 1/2 < <(printf 'a\rb\r')
    [[ ! -e $FARM_HOME ]]
}

@test "weights prints what was measured, in the form that is read back" {
    job_file <<'END'
jobs:
  t:
    matrix: {m: [x, y]}
    units: [b, a, $m]
    weights: w.json
    run: "true"
END
    echo '{"weights": {"never": 500, "a": 500}}' >w.json
    exits 0 farm weights t
    assert_json . '{"weights":{}}'
    assert_contains "$stderr" "has been timed yet"
    refused "there is no job 'tt'" farm weights tt

    exits 0 farm run
    farm weights t >w.json
    output=$(<w.json)
    assert_json '[(.weights | keys_unsorted), .weights.a < 100, .default > 0]' '[["a","b","x","y"],true,true]'
    exits 0 farm run --dry-run
    exits 0 farm shard 1/1 --weights w.json <<<a
    exits 0 farm weights t --set m=y
    assert_json '.weights | keys' '["a","b","y"]'
    cd ..
    exits 0 farm weights t --project shop
    assert_json '.weights | length' 4
}

@test "a dry run here starts nothing, and admits what it does not know" {
    job_file <<'END'
jobs:
  t: {units: [a, b], needs: {os: linux}, run: touch "$GATES/ran"}
  listed: {list: seq 3, after: t, run: "true"}
END
    exits 0 farm run --dry-run
    assert_contains "$output" "units  2: a, b"
    assert_contains "$output" "listed on a host"
    assert_contains "$output" "Expected time: unknown; no history for 2 of 2 cells"
    [[ ! -e $FARM_HOME && ! -e $GATES/ran ]]

    exits 0 farm run
    exits 0 farm run --dry-run
    assert_contains "$output" "history suggests 3"
    assert_contains "$output" "Expected time: about"
    exits 0 farm run --dry-run --only 2 --repeat 4 --json
    assert_json '.cells | map([(.units | length), .repeat, .after[0].job])' '[[2,1,null],[1,4,"t"]]'
}

@test "a dry run on a farm counts only the hosts that would take work" {
    job_file <<<'jobs: {t: {matrix: {pool: [kvm, arm]}, needs: {pool: $pool}, run: "true"}}'
    start_coordinator
    start_agent a --label pool=kvm
    start_agent b --label pool=kvm
    start_agent c --label pool=kvm
    exits 2 farm submit --dry-run --json
    assert_json '[.fits, (.cells | map(.hosts))]' '[false,[["a","b","c"],[]]]'
    assert_contains "$(jq -r '.cells[1].reason' <<<"$output")" "lacks the label pool=arm"

    stop agent-c
    wait_until host_is c lost
    exits 0 farm hosts drain b
    exits 0 farm submit --dry-run --set pool=kvm --json
    assert_json '.cells[0].hosts' '["a"]'
    exits 0 farm runs --json
    assert_json . '[]'
}

@test "hosts are drained and resumed by name, by an admin" {
    start_coordinator
    start_agent kvm-1
    refused "did you mean 'kvm-1'?" farm hosts drain kvm1
    refused "did you mean 'drain'?" farm hosts drian kvm-1
    refused "usage: farm hosts resume NAME" farm hosts resume
    refused "may not manage hosts" env FARM_HOME="$SCRATCH/other" \
        FARM_TOKEN="$(farm token --role submit)" farm hosts drain kvm-1

    exits 0 farm hosts drain kvm-1 --json
    assert_json 'map([.state, .drained])' '[["draining",true]]'
    stop agent-kvm-1
    wait_until host_is kvm-1 lost
    exits 0 farm hosts
    assert_contains "$output" "lost, drained"
    exits 0 farm hosts resume kvm-1 --json
    assert_json 'map([.state, .drained])' '[["lost",false]]'
}
