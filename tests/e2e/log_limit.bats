#!/usr/bin/env bats
# Output past a job's `log_limit`.
source "$BATS_TEST_DIRNAME/helpers.bash"

# clipped LIMIT-IN-KIB FILE: what the log of a command that printed the file must be.
clipped() {
    local half=$(($1 * 512))
    head -c "$half" "$2"
    printf '\nfarm: the output is past its `log_limit` of %d KiB; the last %d KiB follow when it ends\n' \
        "$1" $(($1 / 2))
    printf 'farm: %d bytes left out here\n' $(($(wc -c <"$2") - 2 * half))
    tail -c "$half" "$2"
}

@test "past the limit a log keeps its head and its tail, and one that just fits is whole" {
    seq 100000 >text
    job_file <<'EOF'
jobs:
  t: {units: [1, 3000, 4096, 4098, 6144, 500000], log_limit: 4K, setup: cat text, run: head -c "$1" text}
  hangs: {log_limit: 200K, run: cat text; gate never}
EOF
    start run farm run -j 2
    reached never
    wait_until run_has last '.counts.pass == 6'
    exits 0 farm cancel last
    for size in 1 3000 4096; do
        farm logs last "$size" | cmp - <(head -c "$size" text)
    done
    for size in 4098 6144 500000; do
        head -c "$size" text >printed
        farm logs last "$size" | cmp - <(clipped 4 printed)
    done
    farm logs last 1 --setup | cmp - <(clipped 4 text)
    farm logs last hangs | cmp - <(clipped 200 text)
}

@test "a failure in what the log leaves out still counts, and a follower is told of the limit" {
    job_file <<'EOF'
jobs:
  t:
    log_limit: 2K
    format: result-lines
    run: seq 50000; echo RESULT middle FAIL; seq 50000; gate t; echo RESULT last PASS
EOF
    start run farm run --json
    reached t
    start follower farm logs last t -f
    wait_until grep -q 'past its `log_limit`' "$SCRATCH/follower.out"
    open_gate t
    finish run
    assert_json '.units[0].cases | map([.name, .verdict])' '[["middle","fail"],["last","pass"]]'
    finish follower
    assert_equal "$output" "$(farm logs last t)"
    refute_contains "$output" middle
    assert_contains "$output" "RESULT last PASS"
}

@test "a limit must be a size of at least 1K" {
    job_file <<<'jobs: {t: {run: "true", log_limit: 100}}'
    refused "farm.yaml:1: 'log_limit': '100' needs a unit" farm run
    job_file <<<'jobs: {t: {run: "true", log_limit: 0M}}'
    refused "farm.yaml:1: 'log_limit' must be at least 1K" farm run
    job_file <<<'jobs: {t: {run: "true", log_limit: [1M]}}'
    refused "farm.yaml:1: " farm run
}
