#!/usr/bin/env bats
# The preset bats, with the real bats.
source "$BATS_TEST_DIRNAME/helpers.bash"

setup() {
    enter_scratch
    # This run's own bats has put its inner programs first.
    PATH=${PATH//"$BATS_LIBEXEC:"/}
}

# suite FILE BODY...: a test for each body.
suite() {
    local i
    mkdir -p -- "$(dirname -- "$1")"
    for ((i = 2; i <= $#; i++)); do
        printf '@%s "case %d" {\n%s\n}\n' test $((i - 1)) "${!i}"
    done >"$1"
}

@test "a file passes, fails, is skipped, or could not be checked" {
    suite '-a *.bats' true skip
    suite test/fails.bats true 'run echo saw 10; false'
    suite test/skips.bats skip
    suite test/none.bats
    suite test/syntax.bats 'if then'
    suite test/twice.bats true && suite one true && cat one >>test/twice.bats
    suite '{b}.bats' true
    farm init
    exits 1 farm run --json
    assert_verdicts "-a *.bats=pass test/fails.bats=fail test/none.bats=error test/skips.bats=skip \
test/syntax.bats=error test/twice.bats=error {b}.bats=pass"
    assert_json '.units[1].cases[1] | [.name, (.message | contains("saw 10"))]' '["case 2",true]'
    assert_contains "$(farm logs last test/syntax.bats)" "syntax error"
    exits 2 farm run --json --only '{b}.bats' --env BATS_COMMAND=no-such-bats
    assert_verdicts "{b}.bats=error"
}

@test "libraries and fixtures are left out, and setup_suite is found further up" {
    local folder
    for folder in test/fixtures test/bats/test test/helper/bats-assert/test node_modules/x .old; do
        suite "$folder/foreign.bats" false
    done
    mkdir -p test/bats/{bin,libexec/bats-core} test/helper/bats-assert/src
    touch test/helper/bats-assert/{load.bash,src/assert.bash} test/bats/libexec/bats-core/bats
    refused "no tests that farm knows" farm init
    farm init bats
    exits 2 farm run
    assert_contains "$output" "no unit to run"

    printf '#!/bin/sh\nOWN=bats exec bats "$@"\n' >test/bats/bin/bats && chmod +x test/bats/bin/bats
    echo 'setup_suite() { export SHOP=open; }' >test/setup_suite.bash
    suite test/bats-mine/deep.bats '[[ "$SHOP $OWN" == "open bats" ]]'
    farm init --force
    exits 0 farm run --json
    assert_verdicts test/bats-mine/deep.bats=pass
}

# From 1.9 on, bats runs only the focused test, and that is an error. Before, it runs both.
@test "bats:focus is never green" {
    suite tests true false
    printf '# bats %s\n' test_tags=bats:focus | cat - tests >focus.bats
    farm init
    run timeout 120 farm run --env BATS_NO_FAIL_FOCUS_RUN=1 3>&-
    [[ $status:$output == 2:*bats:focus* || $status:$output == 1:*"1 of 2 cases failed"* ]]
}

@test "a job that asks for batches still runs every file" {
    suite a.bats true true true
    suite b.bats false
    job_file <<<'jobs: {bats: {preset: bats, batch: 10}}'
    exits 1 farm run --json -j1
    assert_verdicts "a.bats=pass b.bats=fail"
}
