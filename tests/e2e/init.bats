#!/usr/bin/env bats
# farm init and farm preset. Each preset's own tests show that what init writes for it works.
source "$BATS_TEST_DIRNAME/helpers.bash"

@test "a folder with nothing that farm knows gets advice, and no file" {
    refused "no tests that farm knows" farm init
    refused "did you mean 'bats'" farm init bast
    [[ ! -e farm.yaml ]]
}

@test "a job file is replaced only when asked" {
    touch a.bats && echo mine >farm.yaml
    refused "farm.yaml is there already" farm init
    exits 0 farm init --print
    assert_contains "$output" "preset: bats"
    assert_equal "$(<farm.yaml)" mine
    farm init --force
    assert_equal "$(<farm.yaml)" "$output"
}

@test "every preset can be named in any folder, and what is shown of it is a job file" {
    local name names
    names=$(farm preset list | awk 'NR > 1 {print $1}')
    assert_equal "$names" "$(cd "$REPO/presets" && basename -s .yaml -- *.yaml | LC_ALL=C sort)"
    for name in $names; do
        exits 0 farm init "$name" --force
        assert_contains "$stderr" "does not look like a project for $name"
        farm preset show "$name" | diff - "$REPO/presets/$name.yaml"
    done
    refused "say \`farm preset list\`" farm preset show
}

@test "a preset that wants a .git says how to do without one" {
    job_file <<<'jobs: {desk: {preset: desk}, own: {run: "true"}}'
    refused 'set `snapshot: {git: false}`' farm run own
    echo 'snapshot: {git: false}' >>farm.yaml
    exits 0 farm run own
}
