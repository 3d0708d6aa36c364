#!/usr/bin/env bats
# Work that a green run did not do: results from a cache, and cells that this machine does not fit.
source "$BATS_TEST_DIRNAME/helpers.bash"

@test "a cached pass shows everywhere, and neither teaches nor forgets a duration" {
    job_file <<'END'
jobs:
  t:
    matrix: {m: x}
    units: [old, new]
    run: exit "$CODE"
    exit_codes: {80: cached}
END
    exits 0 farm run --env CODE=0 --only old
    local before
    before=$(farm weights t; farm weights t --set m=x)
    assert_contains "$before" '"old"'

    exits 0 farm run --env CODE=80
    assert_contains "$stderr" ": cached, not run again"
    assert_contains "$output" "2 passed; 2 cached"
    assert_equal "$(farm weights t; farm weights t --set m=x)" "$before"
    exits 0 farm show last --json
    assert_json '.units[0] | [.verdict, .cached, .reason]' '["pass",true,"cached, not run again"]'
    farm report last --junit r.xml --markdown r.md --html site
    grep -q "cached, not run again" r.xml
    grep -q "Cached, and not run again: 2 units" r.md
    grep -rq "Cached, and not run again: 2 units" site
}

@test "a cache does not hide a failed attempt" {
    echo 'jobs: {t: {run: "exit $((FARM_ATTEMPT == 1 ? 1 : 80))", retries: 1, exit_codes: {80: cached}}}' >farm.yaml
    exits 0 farm run --json
    assert_verdicts t=flaky
}

@test "optional_locally skips with a warning, unless nothing is left or others rest on it" {
    job_file <<'END'
x-optional: &optional {optional_locally: true, run: "true"}
jobs:
  some: {<<: *optional, units: [here, {name: there, needs: {pool: far}}]}
  none: {<<: *optional, needs: {pool: far}}
  first: {<<: *optional, needs: {pool: far}, list: echo a}
  second: {after: first, run: "true"}
  measured: {<<: *optional, needs: {pool: far}, list: echo a, coverage: true}
END
    exits 0 farm run some none --dry-run
    exits 0 farm run some none --json
    assert_verdicts "here=pass there=skip none=skip"
    assert_json '.warnings | map(.job) | sort' '["none","some"]'
    exits 2 farm run none --dry-run
    exits 2 farm run none
    exits 2 farm run second --json
    assert_verdicts second=error
    exits 2 farm run some measured
}
