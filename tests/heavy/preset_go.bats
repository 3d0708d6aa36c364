#!/usr/bin/env bats
# The preset go, against the real go.
source "$BATS_TEST_DIRNAME/runners.bash"

setup() {
    enter_scratch
    needs go
    export GOPROXY=off GOTOOLCHAIN=local CGO_ENABLED=0 GOCACHE=${GOCACHE:-$BATS_FILE_TMPDIR/cache}
    write go.mod 'module shop' 'go 1.19'
}

# tests FOLDER LINE...: a test file, in which T is testing.T, and os and time can be used.
tests() {
    write "$1/a_test.go" 'package p' 'import ("os"; "testing"; "time")' 'type T = testing.T' \
        'var _, _ = os.Exit, time.Sleep' "${@:2}"
}

@test "one batch tells its packages apart, and no result comes from Go's cache" {
    tests . 'func TestSame(t *T) { print("no newline") }' 'func TestOther(t *T) {}'
    tests cart 'func TestSame(t *T) {' 't.Run("two words", func(t *T) { t.Parallel() })' \
        't.Run("[x]", func(t *T) { t.Parallel(); t.Error("too dear") })' '}'
    tests later 'func TestLater(t *T) { t.Run("a", func(t *T) { t.Skip("later") }) }'
    tests speed 'func BenchmarkOnly(b *testing.B) {}'
    write plain/a.go 'package plain'
    farm init
    exits 1 farm run -j1 --json
    assert_outcomes 'shop: pass, shop TestOther=pass, shop TestSame=pass' \
        'shop/cart: fail, shop/cart TestSame/[x]=fail, shop/cart TestSame/two_words=pass' \
        'shop/later: skip, shop/later TestLater/a=skip'
    assert_each_ran_once
    assert_contains "$(jq -r '.units[].cases[].message' <<<"$output")" "too dear"

    for _ in first second; do
        exits 0 farm run -j1 --json --env 'GO_RUN=Other|^None$'
    done
    assert_outcomes 'shop: pass, shop TestOther=pass'
    refute_contains "$(farm logs last shop)" "(cached)"
}

@test "a panic, a timeout and an exit are blamed on their test" {
    tests exits 'func TestA(t *T) { os.Exit(0) }'
    tests fatal 'func TestA(t *T) { os.Exit(1) }'
    tests hangs 'func TestA(t *T) { t.Parallel() }' 'func TestB(t *T) { time.Sleep(time.Hour) }'
    tests panics 'func TestA(t *T) { panic("out of stock") }'
    farm init
    exits 1 farm run -j1 --json --env 'GO_TEST_ARGS=-timeout 1s'
    assert_outcomes 'shop/exits: fail, shop/exits TestA=fail' 'shop/fatal: fail, shop/fatal TestA=fail' \
        'shop/hangs: fail, shop/hangs TestB=fail' 'shop/panics: fail, shop/panics TestA=fail'
    assert_each_ran_once
    assert_json '[.units[].cases[].message | match("os.Exit|timed out|out of stock").string] | sort' \
        '["os.Exit","out of stock","timed out"]'
}

@test "a TestMain that runs nothing, and a package that vet refuses, are errors" {
    tests early 'func TestMain(m *testing.M) { os.Exit(0) }' 'func TestA(t *T) {}'
    tests vetted 'func TestA(t *T) { t.Logf("%d", "text") }'
    farm init
    exits 2 farm run -j1 --json
    assert_units '"\(.verdict), \(.reason)"' 'shop/early: error, shop/early exited before the end of its tests' \
        'shop/vetted: error, shop/vetted could not be built'
}

@test "a run that could test nothing is an error" {
    tests . 'func TestA(t *T) {}'
    farm init
    exits 2 farm run -j1 --json --env GO_RUN=Mistyped
    assert_nothing_listed
    assert_unchecked "has no case" --env 'GO_TEST_ARGS=-run Mistyped'
    assert_unchecked "no-go: not found" --env GO_COMMAND=no-go
    write plain/a.go 'package plain' 'var _ = absent'
    assert_unchecked "undefined: absent"
}

@test "each module that has tests gets a job, unless git ignores it" {
    git init -q && write .gitignore fetched
    tests fetched 'func TestA(t *T) {}' && write fetched/go.mod 'module fetched'
    tests "sub/it's" 'func TestA(t *T) { if _, e := os.Stat("../../made"); e != nil { t.Fail() } }'
    write "sub/it's/go.mod" 'module inner' 'go 1.19'
    write Makefile 'test: made' $'\t@go test ./...' 'made:' $'\ttouch made'
    farm init
    exits 0 farm run -j1 --json
    assert_units .job 'inner: go-sub-it-s'
}
