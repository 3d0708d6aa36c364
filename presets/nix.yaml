x-about: The checks of a Nix flake, each on its own system
x-detect: |
  test -f flake.nix &&
    find . -name '.?*' -prune -o -name '*.nix' -type f \
      -exec grep -lE '^[^#]*(^|[^[:alnum:]_-])checks *[.=]' {} + | grep -q .
x-init: |
  mention() {
    find . -name '.?*' -prune -o -name '*.nix' -type f -exec grep -lE "$1" {} + | grep -q .
  }
  # A system is left out only if the flake names the other, and nothing hints at more.
  systems='x86_64-linux, aarch64-linux'
  if ! mention 'nix-systems|[dD]efaultSystem|flakeExposed|allSystems|systems\.doubles|platforms\.'; then
    if mention x86_64-linux && ! mention aarch64-linux; then systems=x86_64-linux; fi
    if mention aarch64-linux && ! mention x86_64-linux; then systems=aarch64-linux; fi
  fi
  cat <<END
  nix: &nix
    preset: nix
    # Only these systems are checked. \`farm run\` warns of those that this machine is not.
    matrix: {system: [$systems]}
  END
  weights=.github/ci-check-weights.json
  if [ -f $weights ]; then echo "  weights: $weights"; fi
  echo '  # A result in the store is a cached pass; `--env FLAKE_REBUILD=true` runs it again.'
  if mention 'ciChecks *[.=]'; then
    echo 'nix-ci: {<<: *nix, default: false, env: {FLAKE_OUTPUT: ciChecks}}'
  fi

# Without a .git, nix would also see untracked files, which no other checkout has.
snapshot: {git: true}

jobs:
  nix:
    matrix: {system: [x86_64-linux, aarch64-linux]}
    overrides:
      - {when: {system: x86_64-linux}, needs: {arch: x86_64}}
      - {when: {system: aarch64-linux}, needs: {arch: aarch64}}
    optional_locally: true
    env:
      FLAKE_REF: .
      FLAKE_OUTPUT: checks
      FLAKE_REBUILD: false
      FLAKE_EVAL_OPTIONS: --no-write-lock-file
      FLAKE_BUILD_OPTIONS: --max-jobs 1 --cores 2
    shell: sh -efc
    timeout: 2h
    exit_codes: {2: error, 80: cached}

    setup: |
      case $FLAKE_REBUILD in
      true | false) ;;
      *) echo "FLAKE_REBUILD must be true or false, not '$FLAKE_REBUILD'" && exit 2 ;;
      esac
      nix --version
      [ -e .git ] || exit 0
      # A flake within the flake, such as a partition of flake-parts, must be in the store.
      git -c core.quotePath=false ls-files --recurse-submodules '*/flake.lock' |
        while IFS= read -r lock; do
          folder=./${lock%/*}
          if [ -f "$folder/flake.nix" ] && [ ! -e "$folder/.git" ]; then
            nix --extra-experimental-features nix-command store add-path -- "$folder"
          fi
        done

    list: |
      nix --extra-experimental-features 'nix-command flakes' eval --raw $FLAKE_EVAL_OPTIONS \
        "$FLAKE_REF#$FLAKE_OUTPUT.$system" --apply 'checks: builtins.concatStringsSep "\n"
          (map (name: builtins.toJSON { inherit name; }) (builtins.attrNames checks))'

    # nix exits 1 for a failed check and for its own troubles alike, so its log has to tell.
    run: |
      [ $# = 1 ] || { echo 'this preset runs one unit at a time, so `batch` only slows it' && exit 2; }
      log=$FARM_OUT/log
      trap 'rm -f "$log" "$log.status"' EXIT
      said() { grep -qE "$1" "$log"; }
      started() { grep -qF -e "building '$drv'" -e "checking outputs of '$drv'" "$log"; }
      realise() {
        { nix-store --realise "$drv" $FLAKE_BUILD_OPTIONS "$@" && echo 0 >&3 || echo $? >&3; } \
          2>&1 3>"$log.status" | tee "$log"
        status=$(cat "$log.status")
      }
      cut_off='(unable to|cannot) download|Could not resolve host|cannot connect to socket'
      no_room='lack of free disk space|error: .*No space left on device'

      # Each check has an evaluation of its own, which bounds its memory. The name is a Nix string.
      name=$(printf '%s.' "$1" | sed "s/[\\\\\"\$]/\\\\&/g; s/$(printf '\r')/\\\\r/g")
      status=0
      drv=$(nix --extra-experimental-features 'nix-command flakes' eval --raw $FLAKE_EVAL_OPTIONS \
        "$FLAKE_REF#$FLAKE_OUTPUT.$system" --apply "checks: checks.\"${name%.}\".drvPath" \
        2>"$log") || status=$?
      cat "$log"
      if [ $status = 1 ] && ! said "$cut_off|$no_room"; then exit 1; fi
      case $status:$drv in 0:/*.drv) ;; *) exit 2 ;; esac

      realise
      if [ "$status" = 0 ] && ! started; then
        [ "$FLAKE_REBUILD" = true ] || exit 80
        realise --check
        # The check has passed if only its output differs, as a log with times does.
        if grep -F "$drv" "$log" | grep -q 'may not be deterministic'; then status=0; fi
      fi
      if [ "$status" = 0 ] && started; then exit 0; fi
      if said "$no_room" || { said "$cut_off" && ! started; }; then exit 2; fi
      case $status in 100 | 101 | 102 | 103) exit 1 ;; esac
      if said 'builder (for .* )?failed|hash mismatch|timed out after|is not allowed to refer'; then
        exit 1
      fi
      exit 2
