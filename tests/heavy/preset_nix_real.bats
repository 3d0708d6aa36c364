#!/usr/bin/env bats
# The preset nix with the real nix, in a store of the test's own. Nothing is downloaded.
source "$BATS_TEST_DIRNAME/../e2e/helpers.bash"

setup() {
    enter_scratch
    needs nix
    export NIX_STORE_DIR=$SCRATCH/nix/store NIX_STATE_DIR=$SCRATCH/nix/state NIX_REMOTE=local
    export NIX_LOG_DIR=$SCRATCH/nix/log NIX_CONF_DIR=$SCRATCH/nix/conf XDG_CACHE_HOME=$SCRATCH/cache
    export NIX_CONFIG=$'substituters =\nsandbox = false\nbuild-users-group ='
    nix-store --init
    git init -q
}

teardown() {
    [[ ! -e $SCRATCH/nix ]] || chmod -R u+w "$SCRATCH/nix"
    leave_scratch
}

# Commits a flake with the checks on standard input.
flake() {
    cat >flake.nix <<END
{ outputs = { self }: let
    system = "$(uname -m)-linux";
    plan = script: { name = "check"; inherit system; builder = "/bin/sh"; args = [ "-c" script ]; };
    check = script: derivation (plan script);
  in { checks.\${system} = { $(cat) }; };
}
END
    farm init
    git add .
    git -c user.name=t -c user.email=t@example.org commit -qm flake
}

@test "checks pass, fail, and cannot be run" {
    flake <<'END'
a = check "echo ${self.rev} >$out";
b = check "echo it broke; exit 3";
c = throw "no";
d = check "echo ${check "exit 1"} >$out";
e = derivation (plan ": >$out" // { requiredSystemFeatures = [ "quantum" ]; });
f = "not a derivation";
g = check "true";
END
    exits 1 farm run --json
    assert_verdicts "a=pass b=fail c=fail d=fail e=error f=fail g=fail"
    exits 0 farm logs last b
    assert_contains "$output" "it broke"
}

@test "any name is a check, and an untracked file is not there" {
    flake <<'END'
"-a.b 'c' \"d\" \${e} \\ * é" = check "echo 1 >$out";
"{line\r\nend\n" = check "echo 2 >$out";
untracked = check "echo ${./new} >$out";
END
    touch new
    exits 1 farm run --json
    assert_json '.units | map([.name, .verdict])' \
        "$(jq -c . <<<'[["-a.b \u0027c\u0027 \"d\" ${e} \\ * é","pass"],["untracked","fail"],["{line\r\nend\n","pass"]]')"
}

@test "a second run is cached, and FLAKE_REBUILD runs the builders again" {
    flake <<END
once = check "[ ! -e $GATES/ran ] && : >$GATES/ran && : >\$out";
same = check "echo same >>$GATES/log; : >\$out";
varies = check "echo \$\$ >\$out";
END
    exits 0 farm run --json
    assert_json '.units | map(.cached)' '[null,null,null]'
    exits 0 farm run --json
    assert_json '.units | map(.cached)' '[true,true,true]'
    exits 1 farm run --json --env FLAKE_REBUILD=true
    assert_verdicts "once=fail same=pass varies=pass"
    assert_equal "$(<"$GATES/log")" $'same\nsame'
}

@test "a flake with no checks is not green" {
    flake </dev/null
    exits 2 farm run
    assert_contains "$output" "no unit to run"
}
