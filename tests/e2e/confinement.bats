#!/usr/bin/env bats
# Snapshots and artifacts stay in their folders. $OUTSIDE holds a canary that nothing may read,
# change or join. tests/unit has the trees and archives that no honest machine sends.
source "$BATS_TEST_DIRNAME/helpers.bash"

setup() {
    enter_scratch
    export OUTSIDE=$SCRATCH/outside
    mkdir "$OUTSIDE"
    echo canary >"$OUTSIDE/secret"
}

assert_untouched() {
    assert_equal "$(cd "$OUTSIDE" && head secret && find . -mindepth 1)" $'canary\n./secret'
}

# Through symlinks too, as a tool that publishes the folder would.
refute_canary_in() {
    assert_equal "$(grep -Rls canary "$1")" ""
}

@test "a snapshot carries a symlink, and nothing from behind one that leads out" {
    git init -q
    ln -s "$OUTSIDE" tracked
    ln -s ../outside ignored
    echo ignored >.gitignore
    job_file <<<'{snapshot: {include: tracked/secret}, jobs: {t: {run: "find . -name secret; readlink tracked"}}}'
    exits 0 farm run
    assert_equal "$(farm logs last t)" "$OUTSIDE"

    for glob in ignored/secret "'i*/*'" '\.\./outside/secret' "'{a,$OUTSIDE}/secret'"; do
        printf 'snapshot:\n  include: %s\njobs: {t: {run: "true"}}\n' "$glob" >farm.yaml
        refused "leads outside" farm run
    done
}

@test "artifacts keeps nothing from outside the workspace, however its globs get there" {
    job_file <<'EOF'
jobs:
  link: {artifacts: [door/secret, mine], run: ln -s "$OUTSIDE" door; touch mine}
  star: {artifacts: '*/*', run: ln -s "$OUTSIDE" door}
  variable: {env: {UP: ..}, artifacts: $UP/x, run: touch ../x}
  absolute: {artifacts: $OUTSIDE/secret, run: "true"}
  swapped: {artifacts: secret, run: 'mv "$PWD" ../moved; ln -s "$OUTSIDE" "$PWD"'}
  within: {artifacts: door/mine, run: mkdir real; ln -s real door; touch real/mine}
EOF
    exits 2 farm run --json
    assert_json '[.problems[] | select(.message | contains("outside the workspace")).job] | sort' \
        '["absolute","link","star","swapped","variable"]'
    exits 0 farm artifacts last --out ../all
    assert_equal "$(cd ../all && find . ! -type d | sort | xargs)" "./link/link/mine ./within/within/door/mine"
    assert_untouched
}

@test "farm artifacts makes no symlink that leads out" {
    job_file <<'EOF'
jobs:
  t:
    run: |
      cd "$FARM_OUT"; mkdir d; echo mine > file
      ln -s "$OUTSIDE/secret" absolute; ln -s ../outside/secret relative
      ln -s .. d/up; ln -s d/up/../outside/secret chained; ln -s ../file d/near
EOF
    exits 0 farm run
    exits 0 farm artifacts last t --out ../one
    refute_canary_in ../one
    assert_contains "$stderr" "3 symlinks led outside"
    assert_equal "$(cd ../one && find . -type l | sort | xargs)" "./d/near ./d/up"
    assert_equal "$(cat ../one/d/near ../one/relative)" $'mine\n../outside/secret'
}

@test "farm artifacts writes through no symlink below its folder" {
    job_file <<<'jobs: {t: {units: [a], run: echo mine > "$FARM_OUT/secret"}}'
    exits 0 farm run
    mkdir -p ../job ../unit/t ../real
    ln -s "$OUTSIDE" ../job/t
    ln -s "$OUTSIDE" ../unit/t/a
    ln -s real ../named
    for folder in job unit named; do
        exits 0 farm artifacts last --out "../$folder"
        assert_untouched
        assert_equal "$(<"../$folder/t/a/secret")" mine
    done
    [[ -L ../named ]]
}

@test "no name of a unit, an axis value or a project becomes a path" {
    job_file <<EOF
project: ../../../../outside/p
jobs:
  make:
    matrix: {v: [/../../../outside]}
    units: [.., ../../../../outside, $OUTSIDE]
    keep: cache
    run: touch cache; echo mine > "\$FARM_OUT/secret"
  use: {after: make, run: 'cd "\$FARM_IN"; find . -name secret | sort'}
EOF
    exits 0 farm run
    exits 0 farm artifacts last --out ../all
    exits 0 farm report last --html ../site
    assert_untouched
    assert_equal "$(farm logs last use)" "$(cd ../all && find . -name secret | sort)"
    assert_equal "$(find ../all -mindepth 4 -maxdepth 4 -name secret -printf x)" xxx
}

@test "the site copies nothing through a symlink among the artifacts or the sources" {
    ln -s "$OUTSIDE/secret" source.sh
    job_file <<'EOF'
jobs:
  t:
    coverage: true
    run: |
      ln -s "$OUTSIDE/secret" "$FARM_OUT/a.log"; mkdir "$FARM_OUT/coverage"
      printf 'SF:source.sh\nDA:1,1\nend_of_record\n' > "$FARM_OUT/coverage/lcov.info"; false
EOF
    exits 1 farm run
    exits 0 farm report last --html ../site
    grep -rq source.sh ../site/coverage
    grep -rq a.log ../site/data
    refute_canary_in ../site
}

@test "coverage is not removed from behind a symlink that leads out" {
    printf 'SF:farm.yaml\nDA:1,1\nend_of_record\n' >"$OUTSIDE/lcov.info"
    job_file <<<'jobs: {t: {coverage: {from: door}, run: ln -s "$OUTSIDE" door}}'
    run farm run --json
    [[ -s $OUTSIDE/lcov.info ]]
    assert_contains "$output" "outside the workspace"
    assert_equal "$status" 2
}

@test "a symlink in the place of FARM_OUT or of a kept folder is not followed" {
    job_file <<'EOF'
jobs:
  out: {run: 'rmdir "$FARM_OUT"; ln -s "$OUTSIDE" "$FARM_OUT"'}
  keep: {keep: [door, way/secret], run: 'ln -sfn "$OUTSIDE" door; ln -s "$OUTSIDE" way'}
EOF
    exits 2 farm run --json
    assert_contains "$output" 'FARM_OUT is no longer a folder'
    run farm artifacts last --out ../all
    refute_canary_in ../all

    # The next snapshot has a file where the kept symlink is.
    mkdir door
    echo mine >door/secret
    job_file <<<'jobs: {keep: {keep: [door, way/secret], run: cat door/secret}}'
    exits 0 farm run
    assert_equal "$(farm logs last keep)" mine
    assert_untouched
}

@test "FARM_IN gets a symlink and not what is behind it, and is removed without following one" {
    job_file <<'EOF'
jobs:
  make: {run: ln -s "$OUTSIDE" "$FARM_OUT/door"}
  use: {after: make, run: 'cd "$FARM_IN"; find . -name secret; readlink make/door'}
  swap: {after: make, run: 'rm -r "$FARM_IN"; ln -s "$OUTSIDE" "$FARM_IN"'}
EOF
    exits 0 farm run
    assert_equal "$(farm logs last use)" "$OUTSIDE"
    assert_untouched
}

@test "results and coverage quote nothing of a file that is not theirs, and leave it alone" {
    job_file <<'EOF'
jobs:
  results: {format: junit, results: door/*, run: ln -s "$OUTSIDE" door}
  out: {format: junit, run: ln -s "$OUTSIDE/secret" "$FARM_OUT/a.xml"}
  entity:
    format: junit
    run: |
      echo "<!DOCTYPE t [<!ENTITY e SYSTEM '$OUTSIDE/secret'>]>
        <testsuite><testcase name='a'><failure>&e;</failure></testcase></testsuite>" > "$FARM_OUT/a.xml"
  coverage:
    coverage: true
    run: mkdir "$FARM_OUT/coverage"; ln -s "$OUTSIDE/secret" "$FARM_OUT/coverage/lcov.info"
  sources:
    coverage: true
    run: |
      mkdir "$FARM_OUT/coverage"
      printf 'SF:%s\nDA:1,1\nend_of_record\n' farm.yaml ../outside/secret "$OUTSIDE/secret" \
        > "$FARM_OUT/coverage/lcov.info"
EOF
    run farm run --json
    ((status == 1 || status == 2))
    refute_contains "$output" canary
    farm report last --html ../all/site --junit ../junit.xml
    run farm coverage last --out ../all/coverage
    [[ -s ../all/coverage/lcov/lcov.info ]]
    refute_canary_in ../all
    refute_canary_in ../junit.xml
    assert_untouched
}

@test "a report and coverage are not written through a symlink in their folder" {
    job_file <<'EOF'
jobs:
  t:
    coverage: true
    run: |
      mkdir "$FARM_OUT/coverage"
      printf 'SF:farm.yaml\nDA:1,1\nend_of_record\n' > "$FARM_OUT/coverage/lcov.info"
EOF
    exits 0 farm run
    exits 0 farm report last --html ../site
    exits 0 farm coverage last --out ../coverage
    for path in ../site/* ../coverage/*; do
        folder=${path%/*}
        cp -a "$folder" ../copy
        rm -r "../copy/${path##*/}"
        ln -s "$OUTSIDE$([[ -d $path ]] || echo /secret)" "../copy/${path##*/}"
        if [[ $folder == ../site ]]; then
            run farm report last --html ../copy
        else
            run farm coverage last --out ../copy
        fi
        assert_untouched
        ((status == 0)) || assert_contains "$output" "is in the way"
        rm -r ../copy
    done
}
