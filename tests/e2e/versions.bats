#!/usr/bin/env bats
# What earlier versions stored is opened whole, and what later ones stored is left alone.
source "$BATS_TEST_DIRNAME/helpers.bash"
source "$BATS_TEST_DIRNAME/../homes/homes.bash"

assert_spool_is_delivered() {
    start_agent a
    exits 0 farm wait 6 --json
    assert_json '.units | map([.name, .attempts, .cases[0].name])' \
        '[["ended",1,"ended"],["spooled",1,"spooled"],["waiting",1,"waiting"]]'
    [[ ! -e $GATES/spooled.reached ]]
    rm -rf out && farm artifacts 6 spooled --out out
    assert_equal "$(head -n 1 out/large)" "$(sha256sum <<<"spooled 1")"
    farm logs 6 spooled | cmp - <(cat out/large && echo "RESULT spooled PASS")
}

@test "every stored home opens whole, its keys work, and its spool is delivered" {
    for stored in "$REPO"/tests/homes/*/; do
        copy_homes "$(basename "$stored")"
        serve_copy
        assert_farm_is_whole
        exits 0 env FARM_HOME="$SCRATCH/person" farm runs
        assert_spool_is_delivered
        exits 0 farm rerun 2 --json
        assert_json '[.run, .coverage.tools.lcov.covered]' '[7,2]'
        stop_everything
    done
}
