#!/usr/bin/env bats
# The suite and the gate of the preset shani-testbed, against its stand-in.
source "$BATS_TEST_DIRNAME/shani.bash"

@test "submit suite -p kde gives each step with its time, and only this run's files" {
    touch -d yesterday "$DISK"/{boot-blue-console.log,gate-plasma.iso.passed,suite-1000000000.json}
    start_coordinator
    start_host one
    refused "niri" farm submit suite -p niri
    refused "shared" farm submit suite -p shared
    [[ ! -e ../calls ]]

    exits 0 farm submit suite -p kde --json
    assert_json '[.units[] | [.cell.profile, .verdict]]' '[["plasma","pass"]]'
    assert_json '[.units[0].cases[].name]' \
        '["critical-writes","clean","ca","bootstrap","upgrade","upgrade:switched","rollback","rollback:restored","clean"]'
    assert_json '.units[0].cases[3].seconds == 9' true
    assert_equal "$(<../calls)" $'ca\nsuite -p plasma -d latest\nclean'
    assert_equal "$(artifacts)" "mirror.log suite-N.json"
}

@test "profiles fan out over hosts, and one host runs one at a time" {
    check_out two
    start_coordinator
    start_host one --slots 2
    start submit farm submit suite -p gnome,plasma --env SHANIOS_TEST_PAUSE=upgrade --json
    reached upgrade
    start_host two
    reached upgrade 2
    open_gate upgrade
    finish submit
    assert_equal "$status $(xargs <"$GATES/upgrade.reached")" "0 one two"
    assert_equal "$(commands)" "ca suite clean"
}

@test "two checkouts on one machine take turns" {
    check_out two
    echo "locks: {shani-testbed: $SCRATCH/machine}" | tee -a "$SCRATCH/one.yaml" >>"$SCRATCH/two.yaml"
    start_coordinator
    start_host one
    start_host two
    start submit farm submit suite -p gnome,kde --env SHANIOS_TEST_PAUSE=upgrade
    reached upgrade
    wait_until run_has last 'any(.units[].reason // ""; test("lock .shani-testbed"))'
    assert_equal "$(wc -l <"$GATES/upgrade.reached")" 1
    open_gate upgrade
    finish submit
    assert_equal "$status" 0
}

@test "init finds the profiles from the harness's checkout too" {
    cd ../shani-testbed
    exits 0 farm init --print
    assert_contains "$output" "profile: [gnome, plasma, server]"
}

@test "a host says what it lacks" {
    exits 2 farm run suite -p server
    assert_contains "$output" "no 'latest' build of server; build it"
    exits 0 farm run suite -p server --env INSTALL_FLAGS=--from-r2 --env SHANIOS_TEST_FAULT=no-mirror
    called "suite -p server -d latest --from-r2"
    rmdir ../os-installer-config
    exits 2 farm run suite -p kde
    assert_contains "$output" "needs a checkout at ../os-installer-config"
    rm "$XDG_CONFIG_HOME/desk-agent/config.yaml"
    exits 2 farm run suite -p kde
    assert_contains "$output" "workdirs: {shani-install-media: FOLDER}"
}

@test "only a failed step is a failure, and clean runs whatever happened" {
    start_coordinator
    start_host one
    exits 1 farm submit suite -p kde --json --env SHANIOS_TEST_FAULT=upgrade
    assert_json '[.units[0].cases[-2:][] | [.name, .verdict]]' '[["upgrade","fail"],["clean","pass"]]'
    local fault
    for fault in abort:upgrade late-crash {silent,no-repo,no-container}:suite; do
        exits 2 farm submit suite -p kde --json --env "SHANIOS_TEST_FAULT=$fault"
        assert_verdicts suite=error
        [[ $(commands) == *" clean" && ! -e $DISK/attached ]]
    done
    exits 2 farm submit suite -p kde --json --env SHANIOS_TEST_FAULT=broken:clean
    assert_json '[.units[0].verdict, (.problems | length)]' '["pass",1]'
}

@test "a disk that a person holds is waited for, at setup, at the unit and at clean" {
    start person flock "$DISK/.testbed.lock" gate first
    reached first
    start run farm run suite -p kde --json --env SHANIOS_TEST_PAUSE=before-suite
    wait_until called "busy ca"
    open_gate first
    reached before-suite
    start second flock "$DISK/.testbed.lock" gate second
    reached second
    open_gate before-suite
    wait_until grep -qzP 'busy suite\nbusy clean\n' ../calls
    open_gate second
    finish run
    assert_json '[.verdict, .units[0].attempts]' '["pass",1]'
    assert_contains "$(commands)" "busy busy clean ca suite clean"
}

@test "a gate brings back its own markers, and a skipped phase is an error" {
    start_coordinator
    start_host one
    exits 0 farm submit gate -p kde --json
    assert_verdicts "image=pass iso=pass"
    assert_equal "$(artifacts iso)" \
        "boot-blue-console.log gate-plasma-N.json gate-plasma-iso.png gate-plasma.iso.passed"
    exits 2 farm submit gate -p kde --only iso --env SHANIOS_TEST_FAULT=abort:iso:install
    assert_equal "$(artifacts)" ""
    exits 1 farm submit gate -p kde --only image --env SHANIOS_TEST_FAULT=fresh:verify-boot
    exits 2 farm submit gate -p kde --only iso --env GATE_FLAGS=--skip=iso --json
    assert_contains "$output" "neither the image nor the ISO passed (skipped: iso)"
}

@test "the mirror's container is stopped, and no other" {
    start docker docker daemon
    wait_until test -p "$SCRATCH/docker.requests"
    start person env DISPLAY= SHANIOS_TEST_PAUSE=after-ca ./run_in_container.sh build.sh test ca
    reached after-ca
    exits 0 farm run suite -p kde
    wait_until flock -n ../mirror true
    open_gate after-ca
    finish person
    assert_equal "$status" 0
}

@test "a job that asks for batches still runs both gates" {
    job_file <<<'jobs: {gate: {preset: shani-testbed, batch: 2}}'
    exits 1 farm run gate -p kde -j1 --json --env SHANIOS_TEST_FAULT=iso:install
    assert_verdicts "image=pass iso=fail"
}
