x-about: say-hi's suites, by group, and its kcov and bashcov sweeps
x-detect: grep -q _HI_TESTS= tests/test_runner.sh
x-init: |
  groups=$(sed -n 's/^ *"\([a-z0-9_]*\):[^:]*:[^:]*\.sh"$/\1/p' tests/test_runner.sh 2>/dev/null |
    awk '!seen[$0]++' | xargs)
  for group in ${groups:=fast}; do
    case $group in
    fast | ci | lint | bench | e2e | backends) echo "$group: {preset: say-hi}" ;;
    *) echo "'$group': {preset: say-hi/fast, env: {GROUP: '$group'}}" ;;
    esac
  done
  echo 'coverage: # runs only when named; --set tool=kcov picks one tool'
  echo '  preset: say-hi'
  [ -e tests/coverage.sh ] || [ ! -e tests/coverage_v2.sh ] || echo '  matrix: {tool: bashcov}'
  # The versions with this file sweep every group, containers and all.
  [ ! -e tests/lib/coverage.sh ] || printf '  env: {GROUP: %s}\n  locks: say-hi\n' "$groups"

snapshot:
  git: true # some suites ask git about the checkout

x-env: &env
  NO_COLOR: 1
  # Every inherited _HI_ variable is dropped, since a stale one would test another tree. Give your
  # own here, such as "_HI_FLAKY_OK=0 _HI_PAR_WIDTH=2".
  HI_ENV: ""
  LEAVE_OUT: "" # names of suites

x-group: &group
  shell: bash -euc
  list: |
    set -f
    unset "${!_HI_@}"
    suites=$(tests/test_runner.sh --list) ||
      { echo "Older versions work only in a folder that is called say-hi." >&2 && exit 1; }
    for group in $GROUP; do
      [[ $'\n'$suites == *$'\n'"$group "* ]] || { echo "the runner has no group '$group'" >&2 && exit 1; }
    done
    while read -r group suite; do
      [[ " $GROUP " != *" $group "* || " $LEAVE_OUT " == *" $suite "* ]] || echo "$suite"
    done <<<"$suites"
  run: |
    unset GITHUB_ACTIONS "${!_HI_@}"
    read -ra settings <<<"$HI_ENV"
    scratch=$(mktemp -d) status=0
    trap 'rm -rf "$scratch"' EXIT
    env TMPDIR="$scratch" _HI_HOME="${PWD%/*}" "${settings[@]}" \
      tests/test_runner.sh --verbose --totals-file "$FARM_OUT/totals" "$@" || status=1
    # The runner's own code is a count. With no totals it never came to its summary.
    [[ -e $FARM_OUT/totals ]] || status=2
    rm -f "$FARM_OUT/totals"
    exit "$status"
  format: say-hi
  exit_codes: {2: error}

jobs:
  fast: {<<: *group, env: {<<: *env, GROUP: fast}}
  ci: {<<: *group, env: {<<: *env, GROUP: ci}}
  lint: {<<: *group, env: {<<: *env, GROUP: lint}}
  # It measures times, so it takes an idle host.
  bench: {<<: *group, env: {<<: *env, GROUP: bench}, locks: say-hi, slots: all}
  # These compete for the container daemon.
  e2e: {<<: *group, env: {<<: *env, GROUP: e2e}, locks: say-hi, stop: {grace: 30s}}
  backends: {<<: *group, env: {<<: *env, GROUP: backends}, locks: say-hi, stop: {grace: 30s}}

  coverage:
    <<: *group
    default: false
    matrix: {tool: [kcov, bashcov]}
    env: {<<: *env, GROUP: fast, LEAVE_OUT: shellcheck, SWEEP: tests/coverage.sh}
    overrides:
      - when: {tool: bashcov}
        env: {LEAVE_OUT: shellcheck configure_pty configure_menu, SWEEP: tests/coverage_v2.sh}
    # Without its tool, a sweep says so and exits 0.
    setup: |
      for gems in "$HOME"/.local/share/gem/ruby/*/bin; do PATH+=:$gems; done
      command -v "$tool" || { echo "$tool is not installed on $FARM_HOST" && exit 1; }
    run: |
      unset GITHUB_ACTIONS "${!_HI_@}"
      read -ra settings <<<"$HI_ENV"
      scratch=$(mktemp -d)
      trap 'rm -rf "$scratch"' EXIT
      # A sweep that was killed leaves this, and the next would refuse to start.
      [[ ! -e .simplecov ]] || git clean -qfx .simplecov
      env TMPDIR="$scratch" _HI_HOME="${PWD%/*}" "${settings[@]}" "$SWEEP" "$FARM_OUT/coverage" "$@"
    format: exit
    exit_codes: {}
    coverage: true
