#!/usr/bin/env bats
# Tokens, keys and roles.
source "$BATS_TEST_DIRNAME/helpers.bash"

elsewhere() {
    AWAY=(env FARM_HOME="$SCRATCH/laptop" "$@")
}

@test "login trades a token for a key that outlives it, and last follows the run" {
    job_file <<<'jobs: {t: {run: echo "$FARM_HOST"}}'
    start_coordinator
    start_agent a
    elsewhere
    token=$(farm token --role submit)
    exits 0 "${AWAY[@]}" farm login " $token"$'\r\n'
    assert_equal "$(stat -c %a "$SCRATCH/laptop/login.key")" 600
    farm keys revoke "$token"

    exits 0 "${AWAY[@]}" farm submit
    assert_equal "$("${AWAY[@]}" farm logs last t)" a
    exits 0 "${AWAY[@]}" farm run
    assert_equal "$("${AWAY[@]}" farm logs last t)" "$HOSTNAME"
    assert_equal "$("${AWAY[@]}" farm logs 1 t) $("${AWAY[@]}" farm logs 1 t --local)" "a $HOSTNAME"
}

@test "each role can do only its own things" {
    job_file <<<'jobs: {t: {run: "true"}}'
    start_coordinator

    elsewhere FARM_TOKEN="$(farm token --role submit)"
    exits 0 "${AWAY[@]}" farm submit --detach
    refused "may not make tokens" "${AWAY[@]}" farm token --role admin
    refused "may not manage keys" "${AWAY[@]}" farm keys
    refused "a host needs the role 'agent'" "${AWAY[@]}" desk-agent

    elsewhere FARM_TOKEN="$(farm token --role read)"
    exits 0 "${AWAY[@]}" farm show 1
    refused "may not submit runs" "${AWAY[@]}" farm submit --detach
    refused "may not cancel runs" "${AWAY[@]}" farm cancel 1

    elsewhere FARM_TOKEN="$(farm token --role agent)"
    refused "only for \`desk-agent --join\`" "${AWAY[@]}" farm runs

    elsewhere FARM_TOKEN="$(farm token --role admin --ttl never)"
    exits 0 "${AWAY[@]}" farm cancel 1
    exits 0 "${AWAY[@]}" farm keys --json
    assert_json 'map([.role, .expires_at == null])' \
        '[["submit",false],["read",false],["agent",false],["admin",true]]'
}

@test "a token that is expired, used up, revoked or cut short is refused with advice" {
    start_coordinator
    elsewhere
    refused "refuses the key" "${AWAY[@]}" farm login "$(farm token --role read --ttl 1ms)"
    assert_contains "$stderr" "Get a new token"

    token=$(farm token --role read --uses 1)
    exits 0 "${AWAY[@]}" farm login "$token"
    refused "used up" "${AWAY[@]}" farm login "$token"
    refused "cut short or mistyped" "${AWAY[@]}" farm login "${token:0:60}"

    exits 0 farm keys revoke "$(farm keys --json | jq -r '.[] | select(.token | not).id')"
    refused "refuses the key" "${AWAY[@]}" farm runs
    refused "did you mean 'submit'" farm token --role sumbit
}

@test "a coordinator that is down, or is another one, is said so" {
    job_file <<<'jobs: {t: {run: "true"}}'
    start_coordinator
    elsewhere FARM_TOKEN="$(farm token --role submit)"
    stop coordinator
    refused "the coordinator at $ADDRESS is down" "${AWAY[@]}" farm submit
    assert_contains "$stderr" "Check that \`farm coordinator\` runs there"

    rm -r "$FARM_HOME"
    start_coordinator
    refused "may not be the one that issued the key" "${AWAY[@]}" farm submit
}

@test "a host's name is its own, until its key is revoked" {
    start_coordinator
    start_agent a
    elsewhere
    refused "another host is named 'a'" \
        "${AWAY[@]}" desk-agent --name a --join "$(farm token --role agent)"
    refused "has not joined a farm" "${AWAY[@]}" desk-agent

    farm keys revoke a
    finish agent-a
    assert_equal "$status" 2
    assert_contains "$stderr" "Get a new token"
    assert_equal "$(farm hosts --json)" "[]"
}

@test "a revoked key's farm wait and farm logs -f end at once" {
    job_file <<<'jobs: {t: {run: echo begun; gate t}}'
    start_coordinator
    start_agent a
    farm submit --detach
    token=$(farm token --role read)
    elsewhere FARM_TOKEN="$token"
    start wait "${AWAY[@]}" farm wait 1
    start logs "${AWAY[@]}" farm logs 1 t -f
    wait_until grep -q begun "$SCRATCH/logs.out"

    farm keys revoke "$token"
    for viewer in wait logs; do
        finish "$viewer"
        assert_equal "$status" 2
        assert_contains "$stderr" "refuses the key"
    done
    open_gate t
    exits 0 farm wait 1
}

@test "a host that runs only VMs is shown so, and gets no other work" {
    job_file <<<'jobs: {t: {run: touch "$GATES/ran"}}'
    start_coordinator --host-wait 1ms
    start_agent a --vms-only
    assert_contains "$(farm hosts)" "a runs only jobs with an image"
    exits 2 farm submit --json
    assert_verdicts t=error
    assert_contains "$output" "no host fits: a lacks permission to run jobs outside a VM"
    [[ ! -e $GATES/ran ]]

    start_agent b
    exits 0 farm submit --json
    assert_json '[.units[].attempt_log[].host]' '["b"]'
    exits 0 farm hosts --json
    assert_json 'map(.vms_only)' '[true,false]'
}
