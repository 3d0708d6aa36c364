#!/usr/bin/env bats
# Blobs that are damaged on disk, in the coordinator's store and in a host's cache.
source "$BATS_TEST_DIRNAME/helpers.bash"

digest_of() {
    sha256sum <"$1" | cut -c-64
}

# damage STORE DIGEST: changes bytes in the middle, and leaves the size.
damage() {
    local blob=$1/${2:0:2}/$2
    [[ -e $blob ]]
    printf DAMAGED! | dd of="$blob" bs=1 seek=$(($(stat -c %s "$blob") / 2)) conv=notrunc status=none
}

@test "damage in the store is named, runs nothing, and is mended by the next submit" {
    job_file <<<'jobs: {t: {run: cat a b > "$GATES/seen"}}'
    head -c 5000 /dev/urandom >a
    head -c 5000000 /dev/urandom >b
    start_coordinator
    farm submit --detach
    damage "$FARM_HOME/blobs" "$(digest_of a)"
    damage "$FARM_HOME/blobs" "$(digest_of b)"
    start_agent a

    exits 2 farm wait 1 --json
    assert_verdicts t=error
    assert_contains "$output" "in the coordinator's store, blob $(digest_of a) is damaged"
    logged coordinator "blob $(digest_of b) is damaged.*set aside"
    [[ ! -e $GATES/seen ]]

    exits 0 farm submit
    cat a b | cmp - "$GATES/seen"
    assert_equal "$(find "$FARM_HOME/blobs" -name '*.damaged')" ""
}

@test "no byte of a damaged log or artifact is served, until a host has them again" {
    job_file <<<'jobs: {t: {run: cat "$GATES/log"; cp "$GATES/file" "$FARM_OUT"}}'
    head -c 600000 /dev/urandom >"$GATES/log"
    head -c 5000 /dev/urandom >"$GATES/file"
    start_coordinator
    start_agent a
    exits 0 farm submit
    damage "$FARM_HOME/blobs" "$(digest_of "$GATES/log")"
    damage "$FARM_HOME/blobs" "$(digest_of "$GATES/file")"

    refused "blob $(digest_of "$GATES/log") is damaged: " farm logs 1 t
    refused "blob $(digest_of "$GATES/log") is damaged, and was set aside" farm logs 1 t
    refused "blob $(digest_of "$GATES/file") is damaged" farm artifacts 1 t --out "$SCRATCH/out"
    [[ ! -e $SCRATCH/out/file ]]

    exits 0 farm submit
    farm logs 1 t | cmp - "$GATES/log"
    farm artifacts 1 t --out "$SCRATCH/out"
    cmp "$SCRATCH/out/file" "$GATES/file"
}

@test "a short log that is damaged in the database is not shown, until it is printed again" {
    job_file <<<'jobs: {t: {run: echo "the $((6 * 7)) lines"}}'
    start_coordinator
    start_agent a
    exits 0 farm submit
    stop coordinator
    sed -i 's/the 42 lines/the 43 lines/' "$FARM_HOME"/farm.db*
    start_coordinator
    refused "is damaged" farm logs 1 t

    exits 0 farm submit
    assert_equal "$(farm logs 1 t)" "the 42 lines"
}

@test "what is left of a damaged blob goes with its run" {
    job_file <<<'jobs: {t: {run: cat "$GATES/log"}}'
    head -c 5000 /dev/urandom >"$GATES/log"
    start_coordinator
    start_agent a
    exits 0 farm submit
    damage "$FARM_HOME/blobs" "$(digest_of "$GATES/log")"
    refused "is damaged" farm logs 1 t
    exits 0 farm gc
    refused "was set aside" farm logs 1 t
    exits 0 farm gc --keep-for 1ms
    assert_equal "$(find "$FARM_HOME/blobs" -type f)" ""
}

@test "a host fetches anew what is damaged in its cache, and no test is blamed" {
    job_file <<'YAML'
jobs:
  build: {run: cp "$GATES/built" "$FARM_OUT"}
  t: {after: build, run: cat f1* "$FARM_IN/build/built" > "$GATES/seen"}
YAML
    for file in f{100..199} "$GATES/built"; do head -c 300 /dev/urandom >"$file"; done
    start_coordinator
    start_agent a
    exits 0 farm submit
    rm "$GATES/seen"
    for blob in "$SCRATCH"/agent-a/cache/??/*; do damage "$SCRATCH/agent-a/cache" "${blob##*/}"; done

    exits 0 farm submit --json
    assert_json '[.units[] | [.verdict, .attempts]]' '[["pass",1],["pass",1]]'
    cat f1* "$GATES/built" | cmp - "$GATES/seen"
    logged agent-a "blob $(digest_of f150) is damaged"
}
