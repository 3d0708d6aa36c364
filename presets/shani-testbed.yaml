x-about: ShaniOS images, through the shani-testbed harness
x-detect: >
  { test -f run_in_container.sh && test -d image_profiles && test -d test-env; } ||
  { test -f testbed && test -d slot-tests; }
x-init: |
  folder=image_profiles profiles=
  [ -d "$folder" ] || folder=../shani-install-media/image_profiles
  for path in "$folder"/*/; do
    name=$(basename "$path")
    case $name in
    shared | *[!A-Za-z0-9._-]*) ;;
    *) profiles=${profiles:+$profiles, }$name ;;
    esac
  done
  cat <<END
  # They run in the checkouts that a host owns, not in this folder. Each host needs, in its
  # ~/.config/desk-agent/config.yaml:  workdirs: {shani-install-media: /path/to/shani-install-media}
  suite:
    preset: shani-testbed
    matrix: &profiles  # -p picks among them, and kde is another name for plasma
      profile: [${profiles:-gnome, plasma, cosmic, gamescope, kiosk, niri, server}]
  slot-test: {preset: shani-testbed, matrix: *profiles}
  gate: {preset: shani-testbed, matrix: *profiles}  # of the published release; only when named
  END

x-harness: &harness
  matrix: {profile: [gnome, plasma, cosmic, gamescope, kiosk, niri, server]}
  aliases: {profile: {kde: plasma}}
  workdir: shani-install-media
  # Checkouts share disk labels and port 443. The harness takes its disk's own lock itself.
  locks: shani-testbed
  exit_codes: {2: error, 75: busy}
  # A live boot takes up to 30s to power off, and killing it destroys the disk.
  stop: {signal: TERM, grace: 90s}
  shell: bash
  prelude: |
    set -o pipefail
    unset DISPLAY WAYLAND_DISPLAY
    export SHANIOS_NO_PULL=${SHANIOS_NO_PULL-1}
    export SHANIOS_TEST_FARM=$PWD # marks the containers that farm starts
    testbed=${SHANIOS_TEST_TESTBED_HOST_DIR:-../shani-testbed}
    installer=${SHANIOS_TEST_OSI_HOST_DIR:-../os-installer-config}
    disk=${SHANIOS_TEST_DATA:-test-env/disk}
    disk=${disk#/home/builduser/build/}
    claim=$disk/.farm-claim # while a shard has the disk: its last use, or "unready"

    harness() { ./run_in_container.sh build.sh test "$@"; }
    give_up() { echo "[ERROR] $*" >&2 && exit 2; }

    begin() {
      rm -f "$claim"
      [[ -x run_in_container.sh ]] || give_up "$PWD is not a checkout of shani-install-media"
      [[ -d $testbed ]] || give_up "$PWD needs a checkout at $testbed"
      [[ -d image_profiles/$profile ]] || give_up "$PWD has no image_profiles/$profile"
    }

    find_image() {
      local folder=cache/output/$profile name=shanios-$BUILD-$profile.zst
      [[ ! -f $folder/$BUILD.txt ]] || name=$(tr -d '[:space:]' <"$folder/$BUILD.txt")
      [[ $name =~ [0-9]{8} ]] && name=$folder/${BASH_REMATCH[0]}/$name &&
        [[ -f $name ]] && echo "$name"
    }

    check_image() {
      [[ -d $installer ]] || give_up "$PWD needs a checkout at $installer"
      [[ $INSTALL_FLAGS == *--from-r2* ]] || find_image ||
        give_up "$PWD/cache/output has no '$BUILD' build of $profile;" \
          "build it, or set INSTALL_FLAGS=--from-r2"
    }

    # The lock is free between two commands, and .who names the last that took it.
    last_user() { cat "$disk/.testbed.lock.who" 2>/dev/null; }
    note_use() {
      local who
      who=$(last_user)
      [[ $who && $who != *"\`$*"* ]] || echo "$who" >"$claim"
    }
    take_disk() { harness "$1" && echo unready >"$claim"; }
    bootstrap() {
      read -ra flags <<<"$INSTALL_FLAGS"
      take_disk clean && harness ca && harness bootstrap -p "$profile" -d "$BUILD" "${flags[@]}" &&
        note_use bootstrap -p "$profile" -d "$BUILD" "${flags[@]}"
    }

    # A container outlives its client, and its first process ignores signals.
    stop_containers() {
      local runtime id
      for runtime in docker podman; do
        for id in $("$runtime" ps -q 2>/dev/null); do
          grep -qxF "SHANIOS_TEST_FARM=$PWD" < <("$runtime" inspect \
            --format '{{range .Config.Env}}{{println .}}{{end}}' "$id") || continue
          "$runtime" exec "$id" timeout 60 sh -c \
            'pkill -x systemd-nspawn; while pgrep -x systemd-nspawn; do sleep 0.2; done'
          "$runtime" kill "$id"
        done
      done >/dev/null
    }

    # The disk's folder also holds the image, the CA's keys and the files of earlier runs.
    collect() {
      local results
      results=$(sed -n 's|^\(\[INFO\]\)\? *results: .*/\([^/]*\.json\)$|\2|p' "$log" | tail -n 1)
      find "$disk" test-env/shots -maxdepth 1 -type f -newer "$FARM_OUT/.start" \
        \( -name "$results" -o -name '*-console.log' -o -name '*.passed' -o -name '*.png' \) \
        -exec cp -t "$FARM_OUT" {} + 2>/dev/null
      rm "$log" "$FARM_OUT/.start"
    }

    # The harness exits 1 for its own faults too. A test has failed only if its report says so.
    check() {
      local log=$FARM_OUT/.log status=0
      touch "$log" "$FARM_OUT/.start"
      trap 'echo unready >"$claim"; stop_containers; wait; collect; exit 2' TERM
      harness "$@" 2>&1 | (trap '' TERM && exec tee "$log") &
      wait $! || status=$?
      [[ $1 == slot-test ]] && grep -aqxE '(\[ERROR\] )?slot-test FAILED' "$log" && status=failed
      collect
      grep -qs '"rc": *[1-9]' "$FARM_OUT"/*.json && status=failed
      case $status in
      0 | 75) return "$status" ;;
      failed) return 1 ;;
      *) return 2 ;;
      esac
    }
  teardown: |
    [[ -x run_in_container.sh && -d $testbed ]] || exit 0
    stop_containers
    until harness clean; do
      status=$?
      [[ -e $claim ]] || break # this shard never had the disk
      ((status == 75)) || { rm "$claim" && exit "$status"; }
      flock "$disk/.testbed.lock" true || exit # waits for whoever has it
    done
    rm -f "$claim"
  revision: |
    digest() { sha256sum | sed -n "/^e3b0c442/! s/\(.\{8\}\).*/$1\1/p"; } # nothing for no input
    describe() {
      [[ -d $2 ]] || return 0
      printf '%s=' "$1"
      if [[ -e $2/.git ]]; then
        git -C "$2" rev-parse --short=10 HEAD &&
          { git -C "$2" diff HEAD && git -C "$2" ls-files -o slot-tests; } | digest +
      else
        (cd "$2" && find . \( -name cache -o -name test-env \) -prune -o -type f -exec cksum {} +) |
          LC_ALL=C sort | digest
      fi | tr -d '\n' || exit
      printf ' '
    }
    describe media .
    describe testbed "$testbed"
    describe installer "$installer"
    describe deploy "${SHANIOS_TEST_DEPLOY_HOST_DIR:-../shani-deploy}"
    if [[ $BUILD ]] && image=$(find_image); then
      printf %s "${image##*/}"
      { cat "$image.sha256" 2>/dev/null || sha256sum <"$image"; } | cut -c -64 | digest @
    fi

jobs:
  suite:
    <<: *harness
    env:
      BUILD: latest # or stable, or a date as YYYYMMDD
      INSTALL_FLAGS: "" # such as --encrypted or --from-r2
    setup: |
      begin
      check_image
      take_disk ca
    run: |
      # The upgrade downloads from this mirror, minutes from now.
      ./run_in_container.sh build.sh test serve >"$FARM_OUT/mirror.log" 2>&1 &
      mirror=$!
      read -ra flags <<<"$INSTALL_FLAGS"
      check suite -p "$profile" -d "$BUILD" "${flags[@]}"
      status=$?
      kill "$mirror" 2>/dev/null || echo "[WARN] the mirror did not stay up; see mirror.log"
      exit "$status"
    format: shani-steps
    results: $FARM_OUT/suite-*.json
    timeout: 2h

  slot-test:
    <<: *harness
    env:
      BUILD: latest
      INSTALL_FLAGS: ""
      SLOT: blue
      CHECK_FLAGS: "" # such as --volatile; written like a `# slot-test-needs:` line
    setup: |
      begin
      check_image
      bootstrap
    list: |
      header() { tr -d '\r' <"$file" | sed -n "s/^# slot-test-$1: *//p"; }
      quote() { printf %s "$1" | sed 's/[\\"]/\\&/g'; }
      export LC_ALL=C
      for file in "$testbed"/slot-tests/*.sh; do
        [[ $(header mode) =~ ^boot([^a-z]|$) ]] || continue
        read -rd '' -a needs < <(header needs)
        printf '{"name": "%s", "env": {"CHECK_NEEDS": "%s"}}\n' \
          "$(quote "$(basename "$file" .sh)")" "$(quote "${needs[*]}")"
      done
    run: |
      # After a timeout. To go through `setup` again would restart a group, and time out for ever.
      if [[ $(cat "$claim") == unready ]]; then
        bootstrap || exit $(($? == 75 ? 75 : 2))
      fi
      if [[ ! -e $claim || $(<"$claim") != "$(last_user)" ]]; then
        echo "someone else has used the disk, so it needs a new bootstrap"
        exit 75
      fi
      read -ra words <<<"$CHECK_NEEDS $CHECK_FLAGS"
      command=(slot-test "$SLOT" "$@")
      for word in "${words[@]}"; do
        case $word in
        --*) command+=("$word") ;;
        SHANIOS_TEST_*=*) export "${word?}" ;;
        *) give_up "'$word' is neither a --flag nor a SHANIOS_TEST_ variable" ;;
        esac
      done
      check "${command[@]}"
      status=$?
      ((status == 75)) || note_use "${command[@]}"
      exit "$status"
    format: shani-slot-test
    batch: 20
    timeout: 30m
    overrides:
      - {when: {unit: [first-boot, fresh-user]}, group: first-login}
      - {when: {unit: "chronoa-*"}, timeout: 1h}
      - {when: {unit: chronoa-eval}, timeout: 8h}

  gate:
    <<: *harness
    default: false
    env:
      BUILD: "" # it downloads the published one
      GATE_FLAGS: "" # such as --encrypted or --candidate=FILE
    units: [image, iso]
    setup: |
      begin
      take_disk ca
    run: |
      (($# == 1)) || give_up "gates run one at a time, so batch only slows them"
      read -ra flags <<<"$GATE_FLAGS"
      check gate -p "$profile" --for="$1" "${flags[@]}"
    format: shani-steps
    results: $FARM_OUT/gate-*.json
    timeout: 6h
