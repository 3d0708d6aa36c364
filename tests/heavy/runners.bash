# What the tests of the presets for pytest, cargo and go share.
# shellcheck disable=SC2154 # bats sets $output
source "$BATS_TEST_DIRNAME/../e2e/helpers.bash"

# write FILE LINE...
write() {
    mkdir -p -- "$(dirname -- "$1")"
    printf '%s\n' "${@:2}" >"$1"
}

# assert_units FILTER LINE...: what the filter gives for each unit of the run in $output, by name.
assert_units() {
    assert_equal "$(jq -r ".units | sort_by(.name)[] | \"\(.name): \($1)\"" <<<"$output")" \
        "$(printf '%s\n' "${@:2}")"
}

# assert_outcomes 'UNIT: VERDICT, CASE=VERDICT...'...
assert_outcomes() {
    assert_units '[.verdict, (.cases | sort_by(.name)[] | "\(.name)=\(.verdict)")] | join(", ")' "$@"
}

# A batch that had to be split would show in the attempts.
assert_each_ran_once() {
    assert_json '[.units[].attempts] | unique' '[1]'
}

assert_nothing_listed() {
    assert_json '[.units, (.problems | length)]' '[[],1]'
    assert_contains "$(jq -r '.problems[0].message' <<<"$output")" "no unit"
}

# assert_unchecked TEXT OPTION...: nothing passes or fails, and the run shows the cause.
assert_unchecked() {
    exits 2 farm run -j1 --json "${@:2}"
    assert_json '.counts | [.pass, .fail]' '[0,0]'
    assert_contains "$stderr" "$1"
}
