#!/usr/bin/env bats
# examples/distro, as its README runs it.
source "$BATS_TEST_DIRNAME/vm.bash"

@test "slot-tests of two architectures run in two pools" {
    local example=$REPO/examples/distro
    start_coordinator
    start_agent x86 --label pool=x86 --slots 2
    start_agent arm --label pool=arm --slots 2
    exits 1 farm submit -f "$example/farm.yaml" --json
    assert_json '[.problems, .counts.pass, .counts.fail, .counts.error]' '[[],10,2,0]'
    assert_json '[.units[] | select(.verdict == "fail") | [.name, .cell.arch]] | sort' \
        '[["must-fail","amd64"],["must-fail","arm64"]]'
    assert_json '[.units[] | [.cell.arch, .host]] | unique' '[["amd64","x86"],["arm64","arm"]]'
    assert_json '[.units[] | select(.name == "upgrade") | [.cases[].name]] | unique' \
        '[["starts-in-slot-a","rebooted","upgraded","rolled-back"]]'
    nothing_is_left
    exits 0 farm hosts --json
    assert_contains "$output" '"tiny"'

    # The check of isolation must fail where units share a VM, or it would prove nothing.
    sed -e "s|path: out|path: $GUESTS|" \
        -e 's/\[first, second, third\]/[{name: a, group: g}, {name: b, group: g}]/' \
        "$example/farm.yaml" >farm.yaml
    cp "$example"/{isolation,result.bash} .
    exits 1 farm submit isolation --set arch=arm64 --json
    assert_verdicts "a=pass b=fail"
}
