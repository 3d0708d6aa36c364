#!/usr/bin/env bats
# The verdicts and exit statuses, with real commands.
source "$BATS_TEST_DIRNAME/helpers.bash"

@test "each way of ending has its verdict" {
    job_file <<'EOF'
jobs:
  t:
    units: [pass, exit, crash, {name: slow, timeout: 100ms}, skip, broken, tolerated]
    exit_codes: {77: skip, 2: error, 3: pass}
    run: |
      case $1 in
      exit) exit 1 ;; crash) kill -SEGV $$ ;; slow) sleep 1000 ;;
      skip) exit 77 ;; broken) exit 2 ;; tolerated) exit 3 ;;
      esac
EOF
    exits 1 farm run --json
    assert_verdicts "pass=pass exit=fail crash=fail slow=fail skip=skip broken=error tolerated=pass"
    assert_json '.units[1:4] | map(.reason)' \
        '["exited with code 1","killed by SIGSEGV","timed out after 100ms"]'
    exits 2 farm run --only broken --only pass
    exits 2 farm run --only skip
    assert_contains "$output" "nothing was checked"
    exits 0 farm run --only skip --only pass
}

@test "a report decides, and a missing or cut one is never green" {
    job_file <<'EOF'
jobs:
  tap:
    format: tap
    units: [good, failed, cut, silent, skipped, crashed]
    run: |
      case $1 in
      good) printf '1..2\nok 1 - a\nok 2 - b # SKIP no disk\n' ;;
      failed) printf '1..2\nnot ok 1 - adds tax\n# expected 12, got 10\nok 2 - b\n' ;;
      cut) printf '1..2\nok 1 - a\n' ;;
      skipped) echo '1..0 # SKIP no disk' ;;
      crashed) printf '1..1\nok 1 - a\n'; exit 3 ;;
      esac
    overrides: [{when: {strict: yes}, require_run: true}]
    matrix: {strict: [no, yes]}
EOF
    exits 1 farm run --set strict=no --json
    assert_verdicts "good=pass failed=fail cut=error silent=error skipped=skip crashed=fail"
    assert_json '.units[1] | [.reason, .cases[0]]' \
        '["1 of 2 cases failed",{"name":"adds tax","verdict":"fail","message":"expected 12, got 10"}]'
    exits 1 farm run --set strict=yes --only good --only skipped --json
    assert_verdicts "good=fail skipped=fail"
}

@test "result-lines and cargo are read from both streams" {
    job_file <<'EOF'
jobs:
  lines:
    format: result-lines
    run: echo 'RESULT a PASS no FAIL seen'; echo 'RESULT b FAIL expected PASS' >&2
  cargo:
    format: cargo
    run: |
      printf 'running 1 test\ntest adds ... ok\n\n'
      echo 'test result: ok. 1 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.00s'
EOF
    exits 1 farm run --json
    assert_json '.units | map([.verdict, (.cases | map(.verdict))])' \
        '[["fail",["pass","fail"]],["pass",["pass"]]]'
}

@test "only JUnit files written during the attempt count" {
    echo '<testsuite><testcase name="old"/></testsuite>' >report.xml
    job_file <<'EOF'
jobs:
  named:
    format: junit
    results: '*.xml'
    units: [idle, writes, idle-again]
    run: test "$1" != writes || sed s/old/new/ report.xml > fresh.xml
  default:
    format: junit
    run: cp report.xml "$FARM_OUT"
EOF
    exits 2 farm run -j 1 --json
    assert_verdicts "idle=error writes=pass idle-again=error default=pass"
    assert_json '.units[1].cases | map(.name)' '["new"]'
}

@test "a unit that passes on a retry is flaky, which fails the run only if the job says so" {
    job_file <<'EOF'
x-job: &job {retries: 2, run: 'echo "try $FARM_ATTEMPT"; test "$FARM_ATTEMPT" -ge "$1"'}
jobs:
  lenient: {<<: *job, units: [2]}
  strict: {<<: *job, units: [2], flaky: fail}
  hopeless: {<<: *job, units: [9]}
EOF
    exits 0 farm run lenient --json
    assert_json '.units[0] | [.verdict, (.attempt_log | map(.verdict))]' '["flaky",["fail","pass"]]'
    assert_equal "$(farm logs last 2 --attempt 1), $(farm logs last 2)" "try 1, try 2"
    exits 1 farm run strict
    exits 1 farm run hopeless --json
    assert_json '.units[0] | [.verdict, .attempts]' '["fail",3]'
}

@test "busy puts the work back without using an attempt" {
    job_file <<'EOF'
jobs:
  t:
    exit_codes: {75: busy}
    setup: '! mkdir "$GATES/setup" 2>/dev/null || exit 75'
    run: '! mkdir "$GATES/run" 2>/dev/null || exit 75'
EOF
    exits 0 farm run --json
    assert_json '.units[0] | [.verdict, .attempts, (.attempt_log | length)]' '["pass",1,1]'
}

@test "a failed setup is an error and not a failure, and teardown still runs" {
    job_file <<'EOF'
jobs:
  t: {units: [a, b], setup: echo no database; exit 1, run: "true", teardown: touch "$GATES/down"}
EOF
    exits 2 farm run --json
    assert_verdicts "a=error b=error"
    assert_contains "$stderr" "| no database"
    [[ -e $GATES/down ]]
    assert_equal "$(farm logs last b --setup)" "no database"
    refused "never ran: setup failed" farm logs last b
}

@test "what belongs to no unit is a problem of the run" {
    job_file <<'EOF'
jobs:
  fine: {run: "true"}
  teardown: {run: "true", teardown: echo stuck; exit 4}
  no-files: {files: '*.none', run: "true"}
  no-lines: {list: "true", run: "true"}
  bad-list: {list: echo a; echo oops >&2; exit 1, run: "true"}
  allowed: {list: "true", run: "true", allow_empty: true}
EOF
    for job in teardown no-files no-lines bad-list; do
        exits 2 farm run fine "$job" --json
        assert_json '[.verdict, .counts.error, (.problems | map([.job, .cell]))]' \
            "[\"error\",0,[[\"$job\",{}]]]"
    done
    assert_contains "$(farm logs last --job bad-list --list)" oops
    exits 0 farm run fine allowed
    exits 2 farm run allowed
}

@test "a shell that does not exist is the farm's error" {
    job_file <<<'jobs: {t: {shell: no-such-shell, run: "true"}}'
    exits 2 farm run --json
    assert_verdicts "t=error"
    assert_contains "$output" "cannot start no-such-shell"
}

@test "a failure behind another stream's unfinished line is not green" {
    job_file <<'EOF'
jobs:
  t:
    format: result-lines
    run: echo RESULT a PASS; printf "checking b... " >&2; echo RESULT b FAIL no
EOF
    exits 2 farm run --json
    assert_contains "$output" "checking b... RESULT b FAIL no"
}

@test "a report counts when it is written, and not when only its mode or links change" {
    echo '<testsuite><testcase name="a"/></testsuite>' >source
    job_file <<'EOF'
jobs:
  t:
    format: junit
    results: report.xml
    setup: cp -p source report.xml
    units: [chmod, link, copied, replaced, rewritten, chmod-again]
    run: |
      case $1 in
      chmod*) chmod -R u+w . ;;
      link) ln report.xml other ;;
      copied) cp -p source report.xml ;;
      replaced) rm report.xml other; cp -p source report.xml ;;
      rewritten) cat source > report.xml ;;
      esac
EOF
    exits 2 farm run -j 1 --json
    assert_verdicts "chmod=error link=error copied=pass replaced=pass rewritten=pass chmod-again=error"
}

@test "a report behind a symlink counts, and only once" {
    job_file <<'EOF'
jobs:
  t:
    format: junit
    results: ['*.xml', reports]
    setup: mkdir real; ln -s hidden link.xml; ln -s real reports; ln -s . real/loop; ln -s ok.xml twin.xml
    units: [file, file-again, folder, neither]
    run: |
      echo '<testsuite><testcase name="ok"/></testsuite>' > ok.xml
      case $1 in file*) exec > hidden ;; folder) exec > real/a.xml ;; esac
      echo '<testsuite><testcase name="bad"><failure/></testcase></testsuite>'
EOF
    exits 1 farm run -j 1 --json
    assert_verdicts "file=fail file-again=fail folder=fail neither=pass"
    assert_json '.units | map(.cases | length)' '[2,2,2,1]'
}

@test "a workspace that a unit removed is named as the cause" {
    job_file <<<'jobs: {t: {units: [a, b], run: rm -r "$PWD"}}'
    exits 2 farm run -j 1 --json
    assert_contains "$(jq '.units[1].reason' <<<"$output")" "cannot enter the workspace"
}
