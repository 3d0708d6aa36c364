# The quick suites of say-hi (https://github.com/ivylikethevine/say-hi at 0f1d208).
# Copy this file into a checkout, whose folder must be named say-hi.
snapshot:
  git: true # three suites ask git about the checkout
jobs:
  fast:
    list: tests/test_runner.sh --group fast --list | awk '$2 != "shellcheck" { print $2 }'
    env:
      NO_COLOR: 1
    shell: bash -euc
    run: |
      # A stale _HI_ variable would test another tree.
      unset GITHUB_ACTIONS "${!_HI_@}"
      TMPDIR=$(mktemp -d)
      trap 'rm -rf "$TMPDIR"' EXIT
      export TMPDIR _HI_HOME=${PWD%/*}
      tests/test_runner.sh --totals-file "$FARM_OUT/totals" "$1"

      # The runner also exits 0 for a suite that was skipped whole.
      read -r passed _ < "$FARM_OUT/totals"
      ((passed > 0)) || exit 77
    exit_codes: {77: skip}
    timeout: 10m
