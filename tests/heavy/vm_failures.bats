#!/usr/bin/env bats
# Guests that reboot, hang, die or never come up, and hosts that fail them.
source "$BATS_TEST_DIRNAME/vm.bash"

evidence_of() {
    mkdir -p "$SCRATCH/got-$1"
    farm artifacts last "$1" --out "$SCRATCH/got-$1" 2>/dev/null
    find "$SCRATCH/got-$1" -path "*/guest/$2"
}

log_is_long() {
    (($(log_of "$1" 2>/dev/null | wc -c) > 5000000))
}

@test "a failed or hung unit has its console and its screen, and a passing one has not" {
    own tiny
    job_file <<'EOF'
jobs:
  t:
    image: tiny
    units: [passes, fails, {name: hangs, timeout: 4s}]
    run: echo "console of $1" > /dev/console; case $1 in fails) exit 1 ;; hangs) sleep 1000 ;; esac
EOF
    exits 1 farm run -j 1 --json
    assert_verdicts "passes=pass fails=fail hangs=fail"
    for unit in fails hangs; do
        assert_contains "$(cat "$(evidence_of $unit console.log)")" "Tiny is up"
        assert_contains "$(cat "$(evidence_of $unit console.log)")" "console of $unit"
        is_png "$(evidence_of $unit screenshot.png)"
    done
    assert_equal "$(evidence_of passes '*')" ""
}

@test "a lost guest is an error with its cause, and the other units get a fresh one" {
    own tiny
    job_file <<'EOF'
jobs:
  t:
    image: tiny
    units: [panics, powers-off, reboots, {name: freezes, timeout: 5s}, fills-disk, kills-wrapper, is-fresh]
    retries: 1
    setup: echo set up > /set-up
    run: |
      [ -e /set-up ] && mkdir /used || exit 1
      echo "last words of $1" | tee /dev/console
      case $1 in
      panics) echo c > /proc/sysrq-trigger ;;
      powers-off) echo o > /proc/sysrq-trigger ;;
      reboots) echo b > /proc/sysrq-trigger ;;
      freezes) killall -STOP qemu-ga ;;
      fills-disk) fallocate -l 3G /big; cat /dev/zero > /rest; exec head -c 10M /dev/zero ;;
      kills-wrapper) kill -KILL $(cat /run/farm-cgroup/farm/wrappers/cgroup.procs) ;;
      is-fresh) rmdir /used; exit ;;
      esac
      sleep 1000
EOF
    exits 2 farm run -j 2 --json
    assert_json '[.units[] | [.verdict, .attempts]] | unique' '[["error",1],["pass",1]]'
    assert_json '.units[-1].verdict' '"pass"'
    assert_contains "$(reason_of panics)" "the guest was lost: its kernel panicked"
    assert_contains "$(reason_of powers-off)" "it powered off"
    assert_contains "$(reason_of reboots)" 'rebooted without `farm-reboot`'
    assert_contains "$(reason_of freezes)" "it timed out after 5s, and the guest was lost"
    assert_contains "$(reason_of fills-disk)" "is its disk full"
    assert_contains "$(reason_of kills-wrapper)" "wrapper killed"
    assert_contains "$(cat "$(evidence_of panics console.log)")" "sysrq triggered crash"
    assert_contains "$(cat "$(evidence_of powers-off console.log)")" "last words of powers-off"
}

@test "a QEMU that hangs is ended" {
    own tiny
    job_file <<<'jobs: {t: {image: tiny, timeout: 10s, run: "echo running; sleep 1000"}}'
    start run farm run --json
    prints running t
    kill -STOP "$(vms)"
    wait_until vms_are 0 || { kill -KILL "$(vms)" && false; }
    finish run
    assert_verdicts t=error
    assert_contains "$(cat "$(evidence_of t console.log)")" "Tiny is up"
}

@test "the rest of a group does not run without its guest" {
    own tiny
    job_file <<'EOF'
jobs:
  t:
    image: tiny
    units: [{name: a, group: g}, {name: dies, group: g}, {name: c, group: g}]
    run: '[ $1 != dies ] || { echo o > /proc/sysrq-trigger; sleep 1000; }'
    teardown: "true"
EOF
    exits 2 farm run --json
    assert_verdicts "a=pass dies=error c=error"
    assert_contains "$output" "teardown may not have run"
}

@test "a unit outlives a restart of the guest agent" {
    own tiny
    job_file <<<'jobs: {t: {image: tiny, run: "echo before; sleep 1; killall qemu-ga; sleep 2; echo after"}}'
    exits 0 farm run
    assert_equal "$(log_of t)" $'before\nafter'
}

@test "past its limit a guest's log keeps its head and tail, and the format reads it all" {
    own tiny
    job_file <<'EOF'
jobs:
  t:
    image: tiny
    log_limit: 2K
    format: result-lines
    run: |
      echo first; head -c 1000000 /dev/zero; printf '\nRESULT middle FAIL\n'
      head -c 1000000 /dev/zero; printf '\nRESULT last PASS\n'
EOF
    exits 1 farm run --json
    assert_json '.units[0].cases | map([.name, .verdict])' '[["middle","fail"],["last","pass"]]'
    assert_equal "$(log_of t | tr -d '\000')" 'first

farm: the output is past its `log_limit` of 2 KiB; the last 1 KiB follow when it ends
farm: 1997996 bytes left out here

RESULT last PASS'
}

@test "a flood of output delays neither a timeout nor a cancellation" {
    own tiny
    # Under KVM a loop prints this much within minutes, and it takes hours to copy.
    job_file <<'EOF'
jobs:
  t:
    image: tiny
    units: [{name: hangs, timeout: 5s}, exits]
    run: |
      truncate -s 50G "$(cat /var/tmp/farm/current).out"
      [ $1 = exits ] || sleep 1000
EOF
    exits 1 farm run --only hangs --json
    assert_contains "$(reason_of hangs)" "timed out after 5s"
    assert_contains "$(log_of hangs | tr -d '\000')" "the rest of the output is dropped"

    start run farm run --only exits --json
    wait_until run_has last '.units[0].name == "exits"'
    wait_until log_is_long exits
    exits 0 farm cancel last
    finish run
    assert_verdicts exits=cancelled
    wait_until nothing_is_left
}

@test "farm-reboot runs a command that reboots, and returns if that fails" {
    own tiny
    job_file <<'EOF'
jobs:
  t:
    image: tiny
    format: result-lines
    run: |
      if [ "$FARM_REBOOTS" = 0 ]; then
          farm-reboot sh -c 'exit 7'; echo "RESULT stayed-with-$? FAIL"
          echo early > "$FARM_OUT/early"
          farm-reboot sh -c 'echo going; sync; sleep 1; sync; reboot -f'
      fi
      echo "RESULT boot-$FARM_REBOOTS PASS"
EOF
    exits 1 farm run --json
    assert_equal "$(log_of t)" $'RESULT stayed-with-7 FAIL\ngoing\nRESULT boot-1 PASS'
    assert_json '[.units[0].cases[].verdict]' '["fail","pass"]'
    farm artifacts last t --out got
    assert_equal "$(find got -name early -exec cat {} +)" early
}

@test "the guest keeps the options that it mounted its control groups with" {
    own tiny
    job_file <<'EOF'
jobs:
  t:
    image: tiny
    run: |
      echo 'mount -t cgroup2 -o nsdelegate as-systemd /sys/fs/cgroup' >> /sbin/start-system
      [ $FARM_REBOOTS = 1 ] || farm-reboot
      grep '/sys/fs/cgroup .*nsdelegate' /proc/mounts
EOF
    exits 0 farm run
}

@test "a workspace that a reboot wipes is an error that names the remedy" {
    own volatile --folder /run/farm
    job_file <<<'jobs: {t: {image: volatile, run: "[ $FARM_REBOOTS = 1 ] || farm-reboot"}}'
    exits 2 farm run --json
    assert_contains "$(reason_of t)" '/run/farm did not survive the reboot; give the image a `folder`'
}

@test "a guest that never comes up is an error with its console and its screen" {
    head -c 1M /dev/zero >blank
    job_file <<EOF
images:
  blank: {disk: {path: blank}, memory: 64M, boot_timeout: 3s}
  rootless: {disk: {path: blank}, kernel: {path: $GUESTS/arm64/vmlinuz}, arch: arm64, memory: 256M}
jobs:
  silent: {image: blank, run: "true"}
  panics: {image: rootless, run: "true"}
EOF
    exits 2 farm run --json
    assert_verdicts "silent=error panics=error"
    assert_contains "$(reason_of silent)" 'never came up: no guest agent (qemu-ga) answered within its `boot_timeout` of 3s'
    assert_contains "$(reason_of panics)" "never came up: its kernel panicked"
    is_png "$(evidence_of silent screenshot.png)"
    assert_contains "$(cat "$(evidence_of panics console.log)")" "Unable to mount root fs"
    assert_contains "$(log_of panics --setup)" "Unable to mount root fs"
}

@test "a provision that fails is an error with its output, and leaves no warm state" {
    use_images "$SCRATCH/images"
    own broken --provision 'echo no such package; exit 100'
    job_file <<<'jobs: {t: {image: broken, run: "true"}}'
    exits 2 farm run --json
    assert_verdicts t=error
    assert_contains "$(reason_of t)" "the image's \`provision\` failed: exited with code 100"
    assert_contains "$(log_of t --setup)" "no such package"
    assert_equal "$(find "$IMAGES"/{warm,drafts} -mindepth 1)" ""
}

@test "a host whose disk fills up blames no test" {
    unshare --map-root-user --mount true || needs "user namespaces"
    mkdir "$SCRATCH/small"
    use_images "$SCRATCH/small/images"
    job_file <<<'jobs: {t: {image: tiny, run: "yes | head -c 500M > /big; sync"}}'
    export -f add_image && export GUESTS IMAGES
    exits 2 unshare --map-root-user --mount bash -c '
        mount -t tmpfs -o size=330m small "$SCRATCH/small" && mkdir "$IMAGES" &&
            ln -s "$BATS_FILE_TMPDIR/qemu" "$IMAGES/qemu" && add_image tiny &&
            unshare --map-user=1000 --map-group=1000 farm run --json
        status=$?
        ls "$IMAGES/runs" >&2
        exit $status'
    assert_verdicts t=error
    assert_contains "$(reason_of t)" "lost 3 times, last because the disk of $IMAGES is full"
    refute_contains "$stderr" $'\nfarm-'
}

@test "a missing emulator is an error that says what to do" {
    own tiny
    job_file <<<'jobs: {t: {image: tiny, run: "true"}}'
    ln -s "$(command -v farm)" "$(command -v desk-agent)" "$(command -v git)" "$SCRATCH/bin"
    exits 2 env PATH="$SCRATCH/bin" farm run --json
    assert_verdicts t=error
    assert_contains "$(reason_of t)" "desk-agent doctor"
}
