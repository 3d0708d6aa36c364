#!/usr/bin/env bats
# What people see.
source "$BATS_TEST_DIRNAME/helpers.bash"

terminal() {
    tmux -S "$SCRATCH/tmux" -f /dev/null -u "$@" 3>&-
}

# Runs the command in a terminal of 80 by 24, which stays until close_terminal.
open_terminal() {
    needs tmux
    terminal new-session -d -x 80 -y 24 "$1; echo \"status \$?\"; gate terminal"
}

close_terminal() {
    open_gate terminal
}

screen_has() {
    terminal capture-pane -p -S - | grep -Eq -- "$1"
}

@test "a terminal shows what runs where and the time left, and afterwards only the results" {
    job_file <<EOF
jobs:
  t:
    units: [quick, held, queued, wide-$(printf '宽%.0s' {1..60})]
    run: case \$1 in quick) sleep 0.2 ;; *) gate held ;; esac; test "\$1" != held
EOF
    open_terminal "farm run -j 2"
    wait_until screen_has 'Running .* 1/4: 2 running, 1 passed; about .* left'
    wait_until screen_has "\] t held on $HOSTNAME"
    open_gate held
    wait_until screen_has 'status 1'
    assert_contains "$(terminal capture-pane -p -e -S -)" $'\033[31m'
    screen=$(terminal capture-pane -p -S -)
    close_terminal
    refute_contains "$screen" Running
    assert_equal "$(grep -c 'PASS \[' <<<"$screen")" 3
    assert_contains "$screen" "rerun farm run t --only held"
}

@test "a terminal that is made narrower keeps no stale progress" {
    job_file <<<'jobs: {t: {units: [a-unit-with-quite-a-long-name], run: gate held}}'
    open_terminal "seq 40; farm run"
    wait_until screen_has '\] t a-unit'
    terminal resize-window -x 30
    wait_until screen_has '…'
    open_gate held
    wait_until screen_has 'status 0'
    screen=$(terminal capture-pane -p -J -S -)
    close_terminal
    refute_contains "$screen" Running
    assert_contains "$screen" Starting
}

@test "NO_COLOR is honoured, and Ctrl-C on a terminal reaches only farm" {
    job_file <<<'jobs: {t: {run: trap "echo INT" INT; gate t}}'
    open_terminal "trap : INT; NO_COLOR=1 farm run"
    reached t
    terminal send-keys C-c
    wait_until screen_has 'status 130'
    screen=$(terminal capture-pane -p -e -S -)
    close_terminal
    refute_contains "$screen" $'\033'
    assert_contains "$screen" "1 cancelled"
    refute_contains "$(farm logs last t)" INT
}

@test "off a terminal there are plain lines and a heartbeat" {
    job_file <<<'jobs: {t: {units: [held], run: gate held}}'
    start run farm run
    logged run 'Running .* 0/1: 1 running'
    open_gate held
    finish run
    assert_contains "$stderr" "] t held on $HOSTNAME"
    refute_contains "$stderr$output" $'\033'
}

@test "a failure is shown with its cases and the tail of its log, which stays text" {
    job_file <<'EOF'
jobs:
  t:
    format: result-lines
    units: [cart]
    run: |
      seq 100
      printf '\033[2J\033]0;title\007cleared\b\n10%%\r100%%\r\n'
      echo 'RESULT tax FAIL expected 12'
EOF
    exits 1 farm run --env 'A=b c'
    summary=$output
    assert_contains "$summary" "fail tax: expected 12"
    assert_contains "$summary" $'| 100\n           | cleared\\x08\n           | 100%\n'
    refute_contains "$summary" "| 50"
    assert_contains "$summary" "rerun farm run t --env 'A=b c' --only cart"
    exits 0 farm show last
    assert_contains "$output" "$summary"
}
