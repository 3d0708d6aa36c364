x-about: Bash tests in .bats files
x-detect: |
  find . \( -name '.?*' -o -name node_modules -o -name vendor -o -name 'fixture*' -o -name testdata \
    -o -path './*/*/*/*/*' \) -prune -o -name '*.bats' ! -path '*/bats-*/test/*' \
    ! -path '*/bats/test/*' -print | grep -q .
x-init: |
  echo 'bats:'
  echo '  preset: bats'
  for own in test/bats test/libs/bats test/bats-core test/libs/bats-core \
    tests/bats tests/libs/bats tests/bats-core tests/libs/bats-core; do
    if [ -x $own/bin/bats ]; then
      echo "  env: {BATS_COMMAND: $own/bin/bats}"
      break
    fi
  done
  echo '  # Each .bats file is a unit, but for fixtures and libraries; `files: test/*.bats` picks others.'

jobs:
  bats:
    env:
      BATS_COMMAND: bats
      BATS_OPTIONS: --timing --print-output-on-failure
      BATS_EXCLUDE: fixtures fixture testdata vendor node_modules
    shell: sh -efc
    format: tap
    exit_codes: {2: error}

    list: |
      # Within a copy of bats, or of a library such as bats-assert.
      is_foreign() {
        while set -- "${1%/*}" && [ "$1" != . ]; do
          if [ -d "$1/libexec/bats-core" ] || [ -f "$1/libexec/bats" ]; then return 0; fi
          if [ -f "$1/load.bash" ] && [ -d "$1/src" ]; then return 0; fi
        done
        return 1
      }
      set -- -name '.?*'
      for name in $BATS_EXCLUDE; do set -- "$@" -o -name "$name"; done
      find . \( "$@" \) -prune -o -name '*.bats' ! -type d -print >"$FARM_OUT/found"
      LC_ALL=C sort "$FARM_OUT/found" | while IFS= read -r file; do
        is_foreign "$file" || printf '%s\n' "${file#./}"
      done | sed '/^{/ { s/[\\"]/\\&/g; s/.*/{"name": "&"}/; }'

    run: |
      [ $# = 1 ] || { echo 'this preset runs one unit at a time, so `batch` only slows it' && exit 2; }
      # bats looks for setup_suite.bash only beside the file; `bats -r` would use one further up.
      set -- "./$1"
      folder=${1%/*}
      until [ -f "$folder/setup_suite.bash" ] || [ "$folder" = . ]; do folder=${folder%/*}; done
      if [ -f "$folder/setup_suite.bash" ]; then
        set -- --setup-suite-file "$PWD/${folder#./}/setup_suite.bash" "$1"
      fi

      # With this set, `bats:focus` would pass a file having run a part of it.
      unset BATS_NO_FAIL_FOCUS_RUN
      log=$FARM_OUT/log
      trap 'rm -f "$log" "$log.passed"' EXIT
      { "$BATS_COMMAND" --tap $BATS_OPTIONS "$@" && : >"$log.passed"; } | tee "$log"
      [ -e "$log.passed" ] && exit 0
      grep -q '^not ok ' "$log" || exit 2
      # A file that does not parse is reported as a test of bats's own.
      if grep -qE '^not ok 1 (setup_file failed|bats-gather-tests)$' "$log" &&
        grep -qE ': line [0-9]+: (syntax error|unexpected EOF)' "$log"; then exit 2; fi
      exit 1
