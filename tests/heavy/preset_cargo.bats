#!/usr/bin/env bats
# The preset cargo, against the real cargo.
source "$BATS_TEST_DIRNAME/runners.bash"

setup() {
    enter_scratch
    needs cargo
    export CARGO_NET_OFFLINE=true CARGO_PROFILE_DEV_DEBUG=false RUST_BACKTRACE=0
}

# package FOLDER NAME [LINE...]
package() {
    write "$1/Cargo.toml" '[package]' "name = \"$2\"" 'version = "0.1.0"' 'edition = "2021"' "${@:3}"
}

@test "one batch tells apart the binaries of a workspace, which is built once" {
    local top="it's \$rust"
    write Makefile 'test: rate' $'\tcargo test' 'rate:' $'\techo 2 >rate'
    write "$top/Cargo.toml" '[workspace]' 'members = ["cart", "tax"]'
    package "$top/cart" cart '[features]' 'extra = []'
    write "$top/cart/src/lib.rs" '/// ```' '/// assert!(cart::RATE.starts_with("2"));' '/// ```' \
        'pub const RATE: &str = include_str!("../../../rate");' \
        '#[cfg(feature = "extra")] mod api { #[test] fn extra() {} }'
    write "$top/cart/tests/api.rs" '#[test] fn same() {}'
    package "$top/tax" tax '[dependencies]' 'cart = {path = "../cart", features = ["extra"]}'
    write "$top/tax/src/lib.rs" ''
    write "$top/tax/tests/api.rs" '#[test] fn same() { panic!("too dear") }'
    write "$top/tax/tests/later.rs" '#[test] #[ignore] fn later() {}'
    farm init
    exits 1 farm run -j1 --json
    # Older cargo names a doc-test's file from its package.
    output=${output//cart\/src/src}
    assert_outcomes 'cart/api: pass, api same=pass' 'cart/cart: pass, cart api::extra=pass' \
        'cart/doc-tests: pass, cart src/lib.rs - RATE=pass' 'tax/api: fail, api same=fail' \
        'tax/later: skip, later later=skip'
    assert_each_ran_once
    assert_contains "$output" "too dear"
    refute_contains "$(farm logs last tax/api)" Compiling
}

@test "a test that exits is an error, and a harness of its own is judged by its exit status" {
    package . shop '[[test]]' 'name = "own"' 'harness = false'
    write src/main.rs 'fn main() {}' '#[test] fn good() {}'
    write tests/exits.rs '#[test] fn a() {}' '#[test] fn b() { std::process::exit(0) }'
    write tests/own.rs 'fn main() { print!("running 9 tests"); assert!(std::env::var("BAD").is_err()) }'
    farm init
    exits 2 farm run -j1 --json
    assert_units .verdict 'shop/exits: error' 'shop/own: pass' 'shop/shop: pass'

    exits 1 farm run -j1 --json --env BAD=1 --env 'CARGO_TEST_ARGS=--exact good'
    assert_outcomes 'shop/own: fail, own main=fail' 'shop/shop: pass, bin/shop good=pass'
    run farm logs last shop/own --setup
    assert_contains "$output" Finished
    refute_contains "$output" Compiling

    exits 2 farm run -j1 --json --env CARGO_TEST_ARGS=mistyped
    assert_nothing_listed
}

@test "a run that could test nothing is an error" {
    package . shop
    write src/main.rs 'fn main() {}' '#[test] fn good() {}'
    farm init
    exits 2 farm run -j1 --json --env CARGO_TEST_ARGS=mistyped
    assert_nothing_listed
    assert_unchecked "no-cargo: not found" --env CARGO_COMMAND=no-cargo
    assert_unchecked "cannot list the tests of shop/shop" --env CARGO_TEST_ARGS=--mistyped
    write .cargo/config.toml "[target.$(rustc -vV | sed -n 's/^host: //p')]" 'runner = "env"'
    assert_unchecked "configured with a runner"
    write src/main.rs 'fn main() { absent() }'
    assert_unchecked "could not compile"
}
