#!/usr/bin/env bats
# What farm writes, as the real programs read it.
load ../e2e/helpers
load ../e2e/merge

export_every_format() {
    every_format
    mkdir src lib
    seq 9 | tee src/a.c 'src/<é & "x">.c' lib/s.rb >p.py
    exits 0 farm merge shards --root /ci --out out
}

@test "lcov and genhtml agree with each tool's tracefile" {
    needs genhtml
    export_every_format
    for tool in lcov simplecov cobertura; do
        exits 0 genhtml --branch-coverage -o "pages-$tool" "out/$tool/lcov.info"
        assert_contains "$output" "$(jq -r ".tools.$tool | \"(\(.covered) of \(.executable) lines)\"" out/coverage.json)"
        assert_contains "$output" "$(jq -r ".tools.$tool.branches | \"(\(.covered) of \(.total) branches)\"" out/coverage.json)"
    done
    exits 0 lcov --summary out/lcov/lcov.info
    assert_contains "$output" '(1 of 2 functions)'
}

@test "SimpleCov collates each tool's result set" {
    needs ruby
    export_every_format
    cat >../collate.rb <<'EOF'
require "simplecov"
SimpleCov.collate(ARGV) do
  filters.clear
  enable_coverage :branch
  formatter Class.new { def format(r) = puts([r.covered_lines, r.total_lines, r.covered_branches, r.total_branches].join(" ")) }
end
EOF
    for expected in 'simplecov 2 3 1 2' 'lcov 3 5 0 0' 'cobertura 2 3 0 0'; do
        exits 0 ruby ../collate.rb "out/${expected%% *}/.resultset.json"
        assert_equal "$output" "${expected#* }"
    done
}

@test "whatever a test is called or prints stays code in GitHub's Markdown" {
    needs cmark-gfm
    needs xmllint
    cat >names <<'EOF'
NAME a|b \| \\| c
`NAME` ``` ``
NAME </code></details><img src=x> &amp; <!--
NAME [x](http://a.example) www.a.example me@a.example @someone #12 :smile: *a* ~~b~~ $x$ \
EOF
    printf 'NAME %s\n' "$(printf '`%.0s' {1..280})" >>names
    printf '%s\n' '```' '````' "$(printf '`%.0s' {1..280})" >fences
    jq -Rn '[inputs] as $names | {jobs: {unit: {
        matrix: {n: [$names[0], $names[2]]}, units: $names, format: "tap",
        run: "echo 1..1; printf \"not ok 1 - %s\\n\\033[31mNAME\\033[0m\\n\" \"$1\"; cat fences names"}}}' names >farm.yaml
    exits 1 farm run
    farm report 1 --against 1 --markdown - >summary.md
    refute_contains "$(<summary.md)" $'\e'
    { echo '<page>' && cmark-gfm --unsafe -e table -e autolink -e strikethrough summary.md && echo '</page>'; } >page.xml

    count() { xmllint --xpath "count($1)" page.xml; }
    assert_equal "$(count '//text()[contains(., "NAME")][not(parent::code)]')" 0
    assert_equal "$(count '//a | //img | //em | //del | //comment()')" 0
    assert_equal "$(count '//details/pre')" 10
    assert_equal "$(count "//td/code[. = 'unit[n=$(head -1 names)]']")" 1
    while IFS= read -r name; do
        (($(count "//p/code[substring-after(., '] ') = '$name']") > 0))
    done < <(head -4 names)
}
