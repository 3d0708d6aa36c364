#!/usr/bin/env bats
# A job behaves in a guest as it does on a host.
source "$BATS_TEST_DIRNAME/vm.bash"

# One that has only BusyBox's programs, and runs commands as an ordinary user.
own_busybox() {
    own busybox --user tester --provision '
        for program in sh cat chown date dd find mkdir rm sleep stat su sync tar setpriv; do
            for folder in /bin /usr/bin; do
                [ ! -e $folder/$program ] || /bin/busybox ln -sf /bin/busybox $folder/$program
            done
        done'
}

# same_in IMAGE STATUS: runs the job `t`, whose keys are the input, on the host and in the guest.
# Verdicts, reasons, cases, logs and artifacts must agree. Leaves the guest's JSON in $output.
same_in() {
    local keys place id
    keys=$(sed 's/^/    /')
    for place in host guest; do
        printf '%s\n' 'jobs:' '  t:' "$keys" "${MORE_JOBS-}" | job_file
        [[ $place == host ]] || sed -i "2a\\    image: $1" farm.yaml
        exits "$2" farm run t -j 1 --json
        mkdir -p "$SCRATCH/$place"/{logs,artifacts}
        jq '[.problems[].message, (.units | sort_by(.name)[] | {name, verdict, reason, cases: [.cases[] | del(.seconds)]})]' \
            <<<"$output" >"$SCRATCH/$place/run"
        for id in $(jq -r '.units[].id' <<<"$output"); do
            log_of "$id" >"$SCRATCH/$place/logs/$id"
        done
        farm artifacts last --out "$SCRATCH/$place/artifacts" 2>/dev/null
        (cd "$SCRATCH/$place/artifacts" && find . -name guest -type d -prune -exec rm -r {} + &&
            find . -mindepth 1 -type d -empty -delete && find . -printf '%p %m %l\n' | sort >../modes)
        rm -r "$FARM_HOME"/{farm.db*,*.key,blobs} # or else the units would be run longest first
    done
    diff -r --no-dereference "$SCRATCH/host" "$SCRATCH/guest"
}

guest_log() {
    tr -d '\000' <"$SCRATCH/guest/logs/$1"
}

check_workspace_and_variables() {
    mkdir -p 'a dir/deep'
    echo content >'a dir/deep/näme $x'
    printf '#!/bin/sh\necho ran\n' >tool && chmod 750 tool
    ln -s 'a dir/deep' link
    cat >show <<'EOF'
printf '[%s]\n' "$1" "$FARM_UNIT" "$FARM_ATTEMPT" "$TEXT" "$colour" "$TOKEN" "${PWD##*/}"
case $PATH in ?*:/opt/more) echo path is extended ;; esac
cat from-setup link/* "$FARM_IN/build/made" && ./tool && stat -c %a tool
cat && echo no input
echo first >/dev/stderr && echo second >/dev/stdout && printf 'no newline \377\000'
EOF
    export TOKEN=hunter2-hunter2
    MORE_JOBS='  build: {run: echo built > "$FARM_OUT/made"}' same_in "$1" 0 <<'EOF'
after: build
matrix: {colour: ["it's red"]}
units: ['$(touch pwned); "x" `y` \n', '-n', '*']
env: {TEXT: "two\nlines 'and' \"quotes\"", PATH: "$PATH:/opt/more"}
secrets: [TOKEN]
setup: echo set up > from-setup
run: . ./show
EOF
    assert_contains "$(guest_log u2)" $'[***]\n[shop]\npath is extended\nset up\ncontent\nbuilt\nran\n750'
}

check_endings() {
    same_in "$1" 1 <<'EOF'
units: [passes, fails, exits-139, crashes, skips, leaves, finds-none, {name: hangs, timeout: 5s}]
exit_codes: {77: skip}
setup: sh -c 'echo $$ > server; exec sleep 1000' &
run: |
  case $1 in
  fails) exit 3 ;;
  exits-139) exit 139 ;;
  crashes) kill -SEGV $$ ;;
  skips) exit 77 ;;
  leaves) (trap '' TERM; setsid sh -c 'echo $$ > left; exec sleep 1001' &); until [ -s left ]; do :; done ;;
  finds-none) ! grep -qs sleep "/proc/$(cat left)/cmdline" && kill -0 "$(cat server)" ;;
  hangs) trap 'echo stopped; exit' USR1; sleep 1002 & wait ;;
  esac
stop: {signal: USR1}
EOF
    assert_verdicts "passes=pass fails=fail exits-139=fail crashes=fail skips=skip leaves=pass finds-none=pass hangs=fail"
    assert_equal "$(reason_of crashes), $(guest_log u8)" "killed by SIGSEGV, stopped"
}

check_reports_and_artifacts() {
    mkdir -p suites/{a,b.d,c} reports
    touch suites/{a,b.d,c}/x suites/.hidden
    echo '<testsuite><testcase name="stale"/></testsuite>' >reports/stale.xml
    cat >suite <<'EOF'
report() { echo "<testsuite><testcase name='$1'>$2</testcase></testsuite>"; }
case $1 in
*/a)
    report first >reports/r.xml
    mkdir -p "$FARM_OUT/sub" logs/deep elsewhere
    echo out >"$FARM_OUT/sub/.dot file" && ln -s /etc/passwd "$FARM_OUT/link"
    echo odd >'logs/deep/-back\nslash
newline.log' && echo no >logs/other.txt && ln logs/deep/-* logs/hard.log
    ;;
*/b.d)
    report second '<failure message="why"/>' >reports/r.xml
    report linked >elsewhere/l.xml && ln -s ../elsewhere reports/more && ln -s r.xml reports/s.xml
    ;;
*/c) chmod 600 reports/stale.xml ;;
esac
EOF
    same_in "$1" 1 <<'EOF'
files: suites/*
setup: mkdir logs && echo early > logs/setup.log
run: . ./suite
format: junit
results: ['reports/*.xml', 'reports/more/?.{xml,junit}']
artifacts: ['**/*.log', '$FARM_OUT/sub']
EOF
    assert_verdicts "suites/a=pass suites/b.d=fail suites/c=error"
    assert_json '[.units[1].cases[].name]' '["linked","second"]'
    assert_equal "$(find "$SCRATCH/guest/artifacts" ! -type d -printf x)" xxxxxxx
}

@test "the workspace, setup, arguments, variables and output" {
    own tiny
    check_workspace_and_variables tiny
}

@test "exits, signals, timeouts and what is left running" {
    own tiny
    check_endings tiny
}

@test "files, reports and artifacts" {
    own tiny
    check_reports_and_artifacts tiny
}

@test "the workspace, with BusyBox and as a user" {
    own_busybox
    check_workspace_and_variables busybox
}

@test "endings, with BusyBox and as a user" {
    own_busybox
    check_endings busybox
}

@test "reports and artifacts, with BusyBox and as a user" {
    own_busybox
    check_reports_and_artifacts busybox
}

@test "an old report stays old when the guest's time zone or device numbers change" {
    own tiny
    echo '<testsuite><testcase name="stale"/></testsuite>' >stale.xml
    { printf TZif && head -c 35 /dev/zero && printf '\1\0\0\0\4\0\0\16\20\0\0CET\0'; } >zone
    # As after a reboot on btrfs or overlayfs.
    printf '%s\n' '#!/bin/sh' '/usr/bin/stat "$@" | sed "s,//[0-9a-f]* ,&9,"' >stat
    job_file <<'EOF'
jobs:
  t:
    image: tiny
    units: [zone, device]
    run: if [ $1 = zone ]; then cp zone /etc/localtime; else install stat /usr/sbin; fi
    format: junit
    results: '*.xml'
EOF
    run --separate-stderr timeout "$PATIENCE" farm run -j 1 --json 3>&-
    assert_verdicts "zone=error device=error"
    assert_contains "$(reason_of zone) $(reason_of device)" "matches it wrote no report"
}

@test "lists, batches, revisions and the two streams" {
    own tiny
    same_in tiny 1 <<'EOF'
list: echo noise >&2; echo a; echo b
revision: echo v1
batch: 2
run: |
  echo "not ok 9 only on standard error" >&2; sleep 1
  echo 1..$#; for name; do [ "$name" = a ] && echo "ok - $name" || echo "not ok - $name"; done
format: tap
EOF
    assert_verdicts "a=pass b=fail"
}

@test "a guest's symlinks lead to nothing of the host's, and its endless list is stopped" {
    own tiny
    echo canary >"$SCRATCH/secret"
    job_file <<EOF
jobs:
  links:
    image: tiny
    artifacts: door
    run: ln -s "$SCRATCH" door; ln -s "$SCRATCH/secret" "\$FARM_OUT/a.log"
  use: {after: links, run: 'cd "\$FARM_IN/links"; cat a.log; echo; cat door'}
  endless: {image: tiny, list: 'tr "\\0" x < /dev/zero', run: x}
EOF
    exits 2 farm run -j 1 --json
    assert_contains "$(jq -r '.problems[].message' <<<"$output")" "the line is past the limit of 64 KiB"
    assert_equal "$(log_of use)" "$SCRATCH/secret"$'\n'"$SCRATCH"
}

@test "commands are the user's, and the host's variables stay behind" {
    own as-tester --user tester
    job_file <<<'jobs: {t: {image: as-tester, run: "id -un; id -Gn; echo $HOME ${GATES-none}; echo ok >/dev/stderr; touch new \"$FARM_OUT/x\""}}'
    exits 0 farm run
    assert_equal "$(log_of t)" $'tester\ntester audio\n/home/tester none\nok'
}

@test "a log is live, and a cancelled unit is stopped and torn down" {
    own tiny
    job_file <<'EOF'
jobs:
  t:
    image: tiny
    run: trap 'echo stopping; echo kept > "$FARM_OUT/last"; exit' TERM; echo running; sleep 1000 & wait
    teardown: echo torn down
EOF
    start run farm run
    prints running t
    exits 0 farm cancel last
    nothing_is_left
    assert_equal "$(log_of t) $(log_of t --teardown)" $'running\nstopping torn down'
    farm artifacts last t --out got
    assert_equal "$(find got -type f -exec cat {} +)" kept
    finish run
    assert_equal "$status" 130
}

@test "a shell that the guest lacks is the farm's failure" {
    own tiny
    job_file <<<'jobs: {t: {image: tiny, shell: fish -c, run: "true"}}'
    exits 2 farm run --json
    assert_verdicts t=error
    assert_contains "$(reason_of t)" "no program fish"
}

@test "a workspace of 200 MB goes in, and a large artifact and log come out" {
    own tiny
    mkdir many
    head -c 196M /dev/urandom >large
    head -c 4M /dev/urandom | split -b 4k - many/
    job_file <<'EOF'
jobs:
  t:
    image: tiny
    run: tail -c 20M large > "$FARM_OUT/end"; cat many/*; stat -c %s large
EOF
    exits 0 farm run
    cmp <(log_of t) <(cat many/* && stat -c %s large)
    farm artifacts last t --out "$SCRATCH/got"
    cmp "$(find "$SCRATCH/got" -name end)" <(tail -c 20M large)
}

@test "coverage from a guest has the guest's root, and is not counted again" {
    own tiny
    job_file <<'EOF'
x-vm: &vm {image: tiny, units: ['1', '2']}
jobs:
  out:
    <<: *vm
    run: printf 'SF:%s/a.sh\nDA:%s,1\nend_of_record\n' "$PWD" "$1" >"$FARM_OUT/coverage"
    coverage: true
  from:
    <<: *vm
    run: mkdir -p 'c v'; printf 'SF:%s/b.sh\nDA:%s,1\nend_of_record\n' "$PWD" "$1" >>'c v/all.info'
    coverage: {from: c v}
EOF
    exits 0 farm run -j 1
    exits 0 farm coverage last --json
    assert_json '.tools.lcov.files | map_values(.lines)' '{"a.sh":{"1":1,"2":1},"b.sh":{"1":1,"2":1}}'
}
