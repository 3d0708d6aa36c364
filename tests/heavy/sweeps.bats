#!/usr/bin/env bats
# Live sweeps with the real kcov and lcov. What they are held against is read without farm.
source "$BATS_TEST_DIRNAME/../e2e/helpers.bash"

export PATIENCE=${PATIENCE:-600} # one of them builds farm

@test "a kcov sweep on two agents equals one unsharded run, line for line" {
    needs mmdebstrap
    PATH=$("$REPO/tests/tools/kcov-prepare"):$PATH
    cp -r "$REPO"/tests/samples/coverage/small/proj/. .
    chmod +x bin/* tests/*.sh
    kcov --include-path=. --exclude-path=tests --bash-parse-files-in-dir=bin,lib "$SCRATCH/whole" tests/all.sh
    jq -S .coverage "$SCRATCH/whole/all.sh/codecov.json" >"$SCRATCH/expected"
    assert_equal "$(jq -c '[length, ([.[][] | select(. > 0)] | length > 50)]' "$SCRATCH/expected")" '[5,true]'

    start_coordinator && start_agent one && start_agent two
    job_file <<'EOF'
x-sweep: &sweep
  files: tests/*_test.sh
  run: gate both; kcov --include-path=. --exclude-path=tests --bash-parse-files-in-dir=bin,lib "$OUT" "$1"
jobs:
  apart: {<<: *sweep, env: {OUT: $FARM_OUT/coverage}, coverage: true}
  # Into one folder in the workspace, where kcov would add to its last counts.
  together: {<<: *sweep, env: {OUT: kcov-out}, coverage: {from: kcov-out}}
EOF
    start submit farm submit apart --json
    reached both 2
    open_gate both
    finish submit
    assert_json '[.verdict, ([.units[].host] | unique)]' '["pass",["one","two"]]'
    farm coverage last --json | jq -S '.tools.kcov.files | map_values(.lines)' | diff "$SCRATCH/expected" -

    exits 0 farm submit together --repeat 3
    farm coverage last --json | jq -S '.tools.kcov.files | map_values(.lines | map_values(. / 3))' |
        diff "$SCRATCH/expected" -
}

# Lines, functions and branches of a tracefile, as lcov itself writes them.
records_of() {
    lcov -q --rc lcov_branch_coverage=1 "$@" |
        awk '/^SF:/ {file = $0} /^(DA|FNDA|BRDA):/ {print file, $0}' | sort
}

@test "an lcov sweep of farm's own tests equals lcov's own merge" {
    needs lcov
    exits 0 farm run -f "$REPO/farm.yaml" coverage -j 1 --only '*/glob_test.c' --only '*/yaml_test.c' \
        --only '*/jobfile_test.c' --only '*/coverage_test.c'
    farm coverage last --out merged >/dev/null
    farm artifacts last --out parts
    local part adds=()
    for part in parts/coverage/*/coverage/lcov.info; do
        sed -i "s,^SF:$FARM_HOME/.*/src/${REPO##*/}/,SF:," "$part"
        adds+=(-a "$part")
    done
    assert_equal "${#adds[@]}" 8
    records_of "${adds[@]}" | grep -Ev '^SF:(/|tests/|build/)' >expected
    (($(wc -l <expected) > 5000))
    records_of -a merged/lcov/lcov.info | diff expected -
}
