#!/usr/bin/env bats
# What a host is and what it owns.
source "$BATS_TEST_DIRNAME/helpers.bash"

@test "an agent keeps its name until it is given another" {
    start_coordinator
    start_agent a
    stop agent-a
    start agent-a env FARM_HOME="$SCRATCH/agent-a" desk-agent
    logged agent-a 'connected to'
    assert_equal "$(farm hosts --json | jq -c 'map(.name)')" '["a"]'
}
