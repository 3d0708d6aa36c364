#!/usr/bin/env bats
# The preset say-hi, against a stand-in for its runner and its sweep.
source "$BATS_TEST_DIRNAME/helpers.bash"

setup() {
    enter_scratch
    mkdir -p ../say-hi/tests && cd ../say-hi || return
    cp "$REPO"/tests/stand-ins/say-hi/* tests
    touch tests/coverage.sh
    local name
    for name in plain mixed shellcheck bench ssh kube; do suite "$name" 'OK works'; done
    git init -q
    farm init
}

suite() {
    printf '%s\n' "${@:2}" >"tests/$1_test.sh"
}

cases_of() {
    jq -r --arg name "$1" '[.units[] | select(.name == $name).cases[] | "\(.verdict) \(.name)"] | join(", ")' <<<"$output"
}

@test "each group is a job, and its suites come through with their cases" {
    suite mixed 'OK a' 'SKIPPED b' 'FAILED c' 'FAILED d'
    suite ssh 'stand-down no docker'
    suite kube 'run :'
    suite shellcheck 'run [[ ! ${GITHUB_ACTIONS-} && ! ${_HI_STALE-} && -d .git && $TMPDIR != $SCRATCH/tmp ]]' 'OK alone'
    _HI_HOME=/stale _HI_STALE=1 GITHUB_ACTIONS=true exits 1 farm run --json
    assert_json '[.units[] | "\(.job) \(.name) \(.verdict)"] | sort' \
        '["backends kube error","bench bench pass","e2e ssh skip","fast mixed fail","fast plain pass","fast shellcheck pass"]'
    assert_equal "$(cases_of mixed)" "fail c, fail d, pass a, skip b"
    assert_equal "$(ls "$TMPDIR")" ""
}

@test "a flake fails or is flaky, as the runner decides" {
    suite mixed 'FLAKY shaky'
    exits 1 farm run fast --only mixed
    exits 0 farm run fast --only mixed --env HI_ENV=_HI_FLAKY_OK=1 --json
    assert_verdicts mixed=flaky
}

@test "a suite that the runner drops, or a runner that dies, is an error" {
    suite mixed 'OK a' 'run exit 1'
    job_file <<'EOF'
jobs:
  alone: {preset: say-hi/fast, units: [mistyped, mixed]}
  batched: {preset: say-hi/fast, units: [plain, mistyped], batch: 2}
EOF
    exits 2 farm run -j 1 --json
    assert_verdicts "mistyped=error mixed=error plain=pass mistyped=error"
}

@test "the groups that need the host take turns" {
    suite ssh 'run mkdir "$GATES/busy" && gate first && rmdir "$GATES/busy"' 'OK a'
    cp tests/ssh_test.sh tests/kube_test.sh
    start run farm run e2e backends -j 2
    reached first
    wait_until run_has last '[.waiting[].message | contains("say-hi")] | any'
    open_gate first
    finish run
    assert_equal "$status" 0
}

@test "a sweep merges its suites, and a missing tool is an error" {
    exits 2 farm run coverage --set tool=bashcov --env PATH="$SCRATCH/bin:/usr/bin:/bin" --json
    assert_contains "$(jq -r '.problems[].message' <<<"$output")" "setup failed"
    ln -s /bin/true "$SCRATCH/bin/bashcov"
    exits 0 farm run coverage --set tool=bashcov -j 1 --json
    assert_verdicts "plain=pass mixed=pass"
    assert_json '.coverage.tools.simplecov | [.covered, .executable]' '[2,3]'
}

@test "init follows the table of a later version" {
    sed -i 's/"fast:shellcheck/"lint:shellcheck/; s/"fast:mixed/"docs:mixed/' tests/test_runner.sh
    mkdir tests/lib && touch tests/lib/coverage.sh
    farm init --force
    exits 0 farm run lint docs --json
    assert_json '[.units[] | "\(.job) \(.name)"] | sort' '["docs mixed","lint shellcheck"]'
    assert_contains "$(<farm.yaml)" "GROUP: fast docs lint bench e2e backends"
}

@test "a group that the runner lacks is not passed over" {
    exits 2 farm run fast --env 'GROUP=fast e2ee'
    assert_contains "$output" "the runner has no group 'e2ee'"
}
