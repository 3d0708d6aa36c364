#!/usr/bin/env bats
# The simulator's long run, and the proof that it can fail: each other test breaks one line in a copy
# of a source file, and links the simulator with that in place of the real one.
source "$BATS_TEST_DIRNAME/../e2e/helpers.bash"

setup() {
    enter_scratch
    BUILD=${TEST_BUILD:-$REPO/build}
    unset SIM_SEED SIM_SEEDS SIM_TRACE
}

# build_broken FILE TEXT REPLACEMENT: makes $SCRATCH/broken, with the build's own commands.
build_broken() {
    local source compile link
    source=$(<"$REPO/$1")
    if [[ $source != *"$2"* || $source == *"$2"*"$2"* ]]; then
        echo "$1 no longer has this exactly once, so find the check anew: $2"
        return 1
    fi
    printf '%s\n' "${source%%"$2"*}$3${source#*"$2"}" >"$SCRATCH/broken.c"

    ninja -C "$BUILD" -t commands simulation_test >"$SCRATCH/commands"
    compile=$(grep -F " -o CMakeFiles/${1%%/*}.dir/$1.o " "$SCRATCH/commands")
    link=$(tail -n 1 "$SCRATCH/commands")
    # An object comes before the libraries, so the linker leaves theirs out.
    (cd "$BUILD" && sh -ec "${compile%% -MD *} -w -c \"\$SCRATCH/broken.c\" -o \"\$SCRATCH/broken.o\"
        ${link/ -o tests\/simulation_test / \"\$SCRATCH/broken.o\" -o \"\$SCRATCH/broken\" }")
}

# is_caught PATTERN: a seed breaks that promise, and the command that is printed breaks it again.
is_caught() {
    local broken replay seed
    run -1 env SIM_SEED=1 SIM_SEEDS=2000 "$SCRATCH/broken"
    broken=$(grep '^seed [0-9]* broke a promise: ' <<<"$output")
    echo "$broken"
    grep -qE "$1" <<<"$broken"
    replay=$(sed -n 's/^to replay: //p' <<<"$output")
    read -r _ seed _ <<<"$broken"
    assert_equal "$replay" "SIM_SEED=$seed SIM_TRACE=1 $SCRATCH/broken"

    run -1 sh -c "$replay"
    assert_equal "$(grep 'broke a promise' <<<"$output")" "$broken"
    run -0 env SIM_SEED="$seed" "$BUILD/tests/simulation_test"
}

@test "10,000 seeds keep every promise, and reach locks, batches, pools and VMs" {
    run -0 "$REPO/tests/sim/run" "$BUILD" 10000
    assert_equal "$(awk '/ seeds: a batch runs$/ { sum += $4 } END { print sum }' <<<"$output")" 10000
}

@test "a broken lease check is caught: the coordinator lets no lease run out" {
    build_broken shard/scheduler/hosts.c 'host->lease_end_ms <= scheduler->now.ms' false
    is_caught 'keeps its work after its lease has run out'
}

@test "a broken lease check is caught: a farm: lock is granted again before its holder has stopped" {
    build_broken shard/scheduler/hosts.c 'shard->doomed_at_ms <= scheduler->now.ms' true
    is_caught 'two shards hold one farm: lock'
}

@test "a broken lease check is caught: the agent counts its lease from the answer" {
    build_broken agent/protocol_lease.c 'g_array_index(protocol->unheard_ms, int64_t, index)' protocol-\>now_ms
    is_caught 'counts on a longer lease'
}

@test "a broken duplicate check is caught: the agent takes an order twice" {
    build_broken agent/protocol.c '!message->reset && message->sequence < protocol->next_in' false
    is_caught 'is executed twice|still holds something'
}

@test "a broken duplicate check is caught: the coordinator takes a message twice" {
    build_broken shard/scheduler/hosts.c 'message->sequence == host->next_in ? host : NULL' host
    is_caught 'has counted a message of .* twice'
}

@test "acknowledging before the commit is caught" {
    build_broken coordinator/outbox.c 'if (!farm_store_commit(' 'send_letters(outbox); if (!farm_store_commit('
    is_caught 'before it is saved'
}

@test "acknowledging after a failed commit is caught" {
    build_broken coordinator/outbox.c 'withdraw_letters(outbox, failure);' ''
    is_caught 'before it is saved'
}

@test "a store that drops an acknowledged result is caught" {
    build_broken coordinator/store.c 'DO UPDATE SET open = ?6, body = ?7' 'DO UPDATE SET open = ?6'
    is_caught 'was acknowledged, and is lost'
}
