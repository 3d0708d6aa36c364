#!/usr/bin/env bats
# farm merge on JUnit files.
# shellcheck disable=SC2154 # bats sets $stderr
load helpers
load merge

setup() {
    needs xmllint
    enter_scratch
    mkdir -p one two/deep
    cat >one/report.xml <<'EOF'
<testsuites tests="99" xmlns:x="urn:x"><testsuite name="outer" x:y="z" tests="0" failures="7">
  <testsuite name="inner"><testcase name="a &amp; b&#10;c" time="1.5"/></testsuite>
  <testcase name="bad" time="0.25"><failure message="no"><![CDATA[1 < 2 ]]]]><![CDATA[>]]></failure><skipped/></testcase>
  <system-out>&#27;[31mred&#27;[0m&#13;</system-out>
</testsuite><testcase name="loose" status="disabled"/></testsuites>
EOF
    echo '<testsuite name="bare"><testcase name="e"><failure/><error/></testcase></testsuite>' >two/deep/results
    echo '<project/>' >two/pom.xml
}

# totals XPATH FILE
totals() {
    xmllint --xpath "concat($1/@tests, ' ', $1/@failures, ' ', $1/@errors, ' ', $1/@skipped)" "$2"
}

@test "the join keeps suites, cases and output, and recomputes every total" {
    exits 0 farm merge one two --junit all.xml
    assert_equal "$stderr" 'JUnit 4 cases: 1 passed, 1 failed, 1 skipped, 1 error'
    assert_equal "$(totals /testsuites all.xml)" '4 1 1 1'
    assert_equal "$(totals '/*/*[@name="outer"]' all.xml)" '2 1 0 0'
    assert_equal "$(totals '/*/*/*[@name="inner"]' all.xml)" '1 0 0 0'
    assert_equal "$(totals '/*/testsuite[testcase/@name="loose"]' all.xml)" '1 0 0 1'
    assert_equal "$(xmllint --xpath 'concat(//testcase/@name, "|", //failure, "|", //system-out, "|", /*/@time)' all.xml 2>&1)" \
        $'a & b\nc|1 < 2 ]]>|red\r|1.750'
}

@test "order, repeats and links change nothing, and nor does joining again" {
    exits 0 farm merge one two --out first
    assert_equal "$(ls -A first)" junit.xml
    ln -s ../one two/link
    ln -s .. two/up
    exits 0 farm merge two one/report.xml one --junit -
    assert_equal "$output" "$(<first/junit.xml)"
    exits 0 farm merge first --out first
    assert_equal "$output" ""
    exits 0 farm merge first --junit -
    assert_equal "$output" "$(farm merge two one --junit -)"
}

@test "an earlier join is not counted again, and no input is overwritten" {
    for _ in 1 2; do
        exits 0 farm merge . --junit all.xml --out merged
        assert_equal "$(totals /testsuites all.xml)" '4 1 1 1'
    done
    cmp all.xml merged/junit.xml
    farm merge one two --junit - >two/all.xml
    cmp all.xml two/all.xml
    refused 'all.xml is among the inputs' farm merge one all.xml --junit all.xml
    refused 'one/report.xml is among the inputs' farm merge one --junit one/report.xml
    refused 'give --out a folder of its own' farm merge one --out one
}

@test "a cut, empty or missing input leaves an error case, and nothing of its own" {
    head -c 250 one/report.xml >two/cut.xml
    : >two/empty.xml
    exits 2 farm merge two $'lost\x01<.xml' --junit all.xml
    assert_contains "$stderr" 'NO REPORT two/cut.xml: '
    assert_equal "$(xmllint --xpath '//testcase[error]/@name' all.xml | cut -d'"' -f2 | xargs)" \
        'lost%01&lt;.xml two/cut.xml e two/empty.xml'
    assert_equal "$(totals /testsuites all.xml)" '4 0 4 0'
}

@test "totals that alone speak of a failure leave an error behind" {
    echo '<testsuite failures="1"><testcase name="ok"/></testsuite>' >claims.xml
    exits 0 farm merge claims.xml --junit all.xml
    assert_contains "$stderr" 'WARNING claims.xml: its totals count failures'
    assert_equal "$(xmllint --xpath 'count(//error)' all.xml)" 1
}

@test "reports are a gap only in a shard that lacks the coverage that others have, and farm says how to join them" {
    trace a.sh 1,1 >one/lcov.info
    mv two/deep/results two/deep/results.xml
    exits 2 farm merge one two --root /ci --min 1 --json
    assert_json '[.complete, .missing]' '[false,["two"]]'
    exits 0 farm merge one/lcov.info two --root /ci --json
    assert_json '[.complete, .tools.lcov.covered]' '[true,1]'
    assert_contains "$stderr" 'to join the reports'
    refused 'add --junit FILE or --out DIR' farm merge two
    exits 2 farm merge two --junit all.xml --min 50
    exits 2 farm merge one/lcov.info --root /ci --junit all.xml
    assert_equal "$(totals /testsuites all.xml)" '1 0 1 0'
}

@test "--out keeps nothing of a kind that the new inputs lack" {
    trace a.sh 1,1 >lcov.info
    exits 0 farm merge one lcov.info --root /ci --out out
    exits 0 farm merge lcov.info --root /ci --out out
    [[ ! -e out/junit.xml ]]
    exits 0 farm merge one --out out
    assert_equal "$(ls -A out)" junit.xml
}

@test "a very long output is kept whole" {
    { echo '<testsuite><testcase/><system-out><![CDATA[' && yes $'\e[1mline\e[0m' | head -n 1000000 &&
        echo ']]></system-out></testsuite>'; } >long.xml
    exits 0 farm merge long.xml --junit all.xml
    assert_equal "$(grep -cx line all.xml)" 1000000
}

@test "the join of the public samples has the sum of their counts" {
    samples=$REPO/../shared/samples/junit
    [[ -d $samples ]] || needs 'the folder of JUnit samples'
    exits 2 farm merge "$samples" --junit all.xml
    # A row of dashes is a cut file, which becomes one error. A flaky case counts only as a test.
    assert_equal "$(totals /testsuites all.xml)" "$(awk -F'\t' 'NR > 1 {
        cut = $2 == "-"; all += $2 + $3 + $4 + $5 + $6 + cut; failed += $3; errors += $4 + cut; skipped += $5
    } END { print all, failed, errors, skipped }' "$samples/expected.tsv")"
    assert_equal "$(xmllint --xpath 'count(//testcase) = /*/@tests' all.xml)" true
    exits 0 farm merge all.xml --junit again.xml
    cmp all.xml again.xml
}
