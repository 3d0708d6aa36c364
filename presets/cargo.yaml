x-about: Rust tests, a unit for each test binary and for each crate's doc-tests
x-detect: grep -qsE '^[^#]*\[(package|workspace)' Cargo.toml ./*/Cargo.toml
x-init: |
  first=$(awk '/^[^\t#][^=]*:/ {sub(/^[^:]*:+[ \t]*/, ""); sub(/[ \t\r]*(#.*)?$/, ""); needs = $0}
    /^\t[^#]*cargo test/ {if (needs ~ /^[A-Za-z0-9_.\/ -]+$/) print needs; exit}' Makefile 2>/dev/null)
  set -- ./*/Cargo.toml
  if [ -f Cargo.toml ] || [ ! -f "$1" ]; then set -- ./Cargo.toml; fi
  for manifest; do
    folder=${manifest%/*} && folder=${folder#./}
    [ $# = 1 ] && job=cargo || job=cargo-$(printf %s "$folder" | tr -c 'A-Za-z0-9_.' -)
    printf '%s\n' "$job:" '  preset: cargo' '  env:'
    [ "$folder" = . ] || printf '%s\n' "$folder" | sed "s/['\$]/&&/g; s/.*/    CARGO_DIR: '&'/"
    echo '    CARGO_ARGS: --workspace  # add --features here'
    if [ -n "$first" ]; then
      echo "    PREPARE: make $first  # as the Makefile does before cargo test"
    else
      echo '    # PREPARE: make generated  # runs before the build, once a shard'
    fi
  done

jobs:
  cargo:
    env:
      CARGO_DIR: .
      # Each of these is read as a shell reads a command line.
      PREPARE: ""
      CARGO_COMMAND: cargo
      CARGO_ARGS: --workspace
      CARGO_TEST_ARGS: ""
    shell: sh -ec
    keep: $CARGO_DIR/target
    setup: |
      sh -ec "$PREPARE"
      cd "./$CARGO_DIR"
      eval "$CARGO_COMMAND test $CARGO_ARGS --no-run"

      # Picking targets with -p would change the features, and build again. So cargo always gets the
      # same arguments, and starts each test binary and rustdoc through a gate.
      mkdir -p target
      cat >target/farm-test <<'TEST'
      export GATE_RUSTDOC="${RUSTDOC:-rustdoc}" RUSTDOC="$PWD/target/farm-gate"
      gate='target."cfg(all())".runner=["target/farm-gate", "--binary"]'
      eval "$CARGO_COMMAND test --config \"\$gate\" $CARGO_ARGS --no-fail-fast -- $CARGO_TEST_ARGS \"\$@\""
      TEST
      cat >target/farm-gate <<'GATE'
      #!/bin/sh
      if [ "$1" = --binary ]; then
        shift
        file=${1##*/}
        unit=$CARGO_PKG_NAME/${file%-*}
      else
        case " $* " in *" --test "*) ;; *) GATE_UNITS= ;; esac
        set -- "$GATE_RUSTDOC" "$@"
        unit=$CARGO_PKG_NAME/doc-tests
      fi
      units=$GATE_UNITS
      export GATE_UNITS='' RUSTDOC="$GATE_RUSTDOC"

      case $units in
      '') exec "$@" ;;
      list)
        tests=$("$@")
        status=$?
        has() { printf '%s\n' "$tests" | grep -qE "$1"; }
        if [ $status = 0 ] && has ': test$|^0 tests, [1-9]'; then
          echo "$unit"
        elif [ $status = 0 ] && has '^0 tests, 0 '; then
          if [ "$1" != "$RUSTDOC" ] && "$1" --list | grep -q ': test$'; then : >"$FARM_OUT/filtered"; fi
        elif [ "$1" != "$RUSTDOC" ] && grep -qE 'harness *= *false' "$CARGO_MANIFEST_DIR/Cargo.toml"; then
          echo "{\"name\": \"$unit\", \"env\": {\"GATE_OWN_HARNESS\": 1}}"
        else
          printf '%s\n' "$tests" "cannot list the tests of $unit" >&2
          exit 1
        fi >>"$FARM_OUT/units"
        ;;
      *" $unit "*)
        echo "        Unit $unit"
        [ -n "$GATE_OWN_HARNESS" ] || exec "$@"
        # Its exit status is its one case.
        status=$({ { "$@" 2>&1 3>&-; echo $? >&3; } | awk '{print "| " $0}' >&2; } 3>&1)
        if [ "$status" = 0 ]; then set -- ok 1 0; else set -- FAILED 0 1; fi
        printf '%s\n' 'running 1 test' "test main ... $1" \
          "test result: $1. $2 passed; $3 failed; 0 ignored; 0 measured"
        exit "$status"
        ;;
      esac
      GATE
      chmod +x target/farm-gate
    list: |
      cd "./$CARGO_DIR"
      : >"$FARM_OUT/units"
      GATE_UNITS=list sh target/farm-test --list --format pretty >"$FARM_OUT/ungated"
      if grep -E ': test$|^[0-9]+ tests?, ' "$FARM_OUT/ungated" >&2; then
        echo 'this preset cannot be used where cargo is configured with a runner' >&2
        exit 1
      fi
      # A harness of its own may ignore a filter, and would pass for one that matches nothing.
      if [ -e "$FARM_OUT/filtered" ] && ! grep -qv GATE_OWN_HARNESS "$FARM_OUT/units"; then exit 0; fi
      cat "$FARM_OUT/units"
    run: |
      cd "./$CARGO_DIR"
      GATE_UNITS=" $* " sh target/farm-test
    batch: 20
    format: cargo
    exit_codes: {126: error, 127: error}
