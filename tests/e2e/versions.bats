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

@test "a database of a later version is refused untouched, with what its -wal file holds" {
    needs sqlite3
    copy_homes v1
    exits 0 farm backup "$SCRATCH/backup"
    for ending in "" ".dbconfig no_ckpt_on_close on"; do
        copy_homes v1
        sqlite3 "$FARM_HOME/farm.db" "$ending" 'DROP TABLE runs; PRAGMA user_version = 999'
        rm -f "$FARM_HOME/farm.db-shm"
        [[ ! $ending || -s $FARM_HOME/farm.db-wal ]]
        before=$(fingerprint "$FARM_HOME")
        refused "a later version of farm wrote it; upgrade farm" farm coordinator --listen 127.0.0.1:0
        refused "a later version of farm" farm runs
        refused "a later version of farm" farm backup "$SCRATCH/backup"
        refused "a later version of farm" farm restore "$SCRATCH/backup"
        assert_equal "$(fingerprint "$FARM_HOME")" "$before"
    done
    exits 0 farm restore --replace "$SCRATCH/backup"
    exits 0 farm show 2
}

@test "a database of an earlier version stays as it is until it can be upgraded whole" {
    needs sqlite3
    copy_homes v1
    exits 0 farm backup "$SCRATCH/backup"
    copy_homes v1
    refused "has a sound database" farm restore "$SCRATCH/backup"
    cmp "$STORED/coordinator/farm.db" "$FARM_HOME/farm.db"

    # This is in the way of the second step.
    sqlite3 "$FARM_HOME/farm.db" 'CREATE TABLE gaps (x)'
    refused "already exists" farm runs
    assert_equal "$(sqlite3 "$FARM_HOME/farm.db" 'PRAGMA user_version')" 1
}

@test "a spool of a later version is refused, and the agent's home is untouched" {
    copy_homes v1
    serve_copy
    echo 2 >"$SCRATCH/agent-a/spool/version"
    mkdir -p "$SCRATCH/agent-a/work/1/shop"
    touch "$SCRATCH/agent-a/work/1/shop/left"
    before=$(fingerprint "$SCRATCH/agent-a")
    refused "a later version of desk-agent wrote it; upgrade desk-agent" \
        env FARM_HOME="$SCRATCH/agent-a" desk-agent --name other
    assert_equal "$(fingerprint "$SCRATCH/agent-a")" "$before"
}

@test "a client or a host with a later protocol is refused, and nothing is stored or lost" {
    copy_homes v1
    serve_copy
    later=${TEST_BUILD:-$REPO/build}/tests/later
    before=$(fingerprint "$FARM_HOME")
    refused "speaks protocol 1, not 2; install the same version on both" "$later-farm" cancel 6
    refused "speaks protocol 1, not 2" env FARM_HOME="$SCRATCH/agent-a" "$later-desk-agent"
    assert_equal "$(fingerprint "$FARM_HOME")" "$before"
    assert_spool_is_delivered
}
