#!/usr/bin/env bash
# A stand-in for say-hi's runner, with its flags, table, summary and exit codes. A suite is a file of
# lines "VERDICT LABEL", in which `run COMMAND` runs that, and `stand-down REASON` skips it all.
set -uo pipefail
_HI_TESTS=(
    "fast:plain:plain_test.sh"
    "fast:mixed:mixed_test.sh"
    "fast:shellcheck:shellcheck_test.sh"
    "bench:bench:bench_test.sh"
    "e2e:ssh:ssh_test.sh"
    "backends:kube:kube_test.sh"
)
[[ -d ${_HI_HOME:-..}/say-hi ]] || { echo "no ${_HI_HOME:-..}/say-hi" && exit 1; }

names=() totals=/dev/null lists=
while (($#)); do
    case $1 in
    --list) lists=yes ;;
    --totals-file) totals=$2 && shift ;;
    *) names+=("$1") ;;
    esac
    shift
done

rule() {
    echo " $1$1$1$1$1  $2  $1$1$1$1$1"
}

run_suite() {
    local word label
    while read -r word label; do
        case $word in
        run) eval "$label" </dev/null || return ;;
        stand-down) echo "$label, skipping" && stood_down=yes && return ;;
        OK) ((++passed)) ;;
        SKIPPED) ((++skipped)) ;;
        FAILED) ((++failed)) && failures+=("$suite: $label") ;;
        FLAKY)
            if [[ ${_HI_FLAKY_OK:-0} == 1 ]]; then
                ((++passed)) && flakes+=("$suite: $label")
            else
                ((++failed)) && failures+=("$suite: $label (flaky)")
            fi
            ;;
        esac
        [[ $word == run ]] || printf ' | %-40s  %s\n' "$label" "$word"
    done <"tests/${suite}_test.sh"
    return "$failed"
}

rows=() failures=() flakes=() n_failed=0
for entry in "${_HI_TESTS[@]}"; do
    IFS=: read -r group suite _ <<<"$entry"
    [[ ! $lists ]] || { echo "$group $suite" && continue; }
    [[ " ${names[*]} " == *" $suite "* ]] || continue
    passed=0 failed=0 skipped=0 stood_down='' status=PASS
    rule - "Running $suite"
    run_suite || { status="FAILED ($?)" && ((++n_failed)); }
    [[ ! $stood_down ]] || status=SKIPPED passed=- failed=- skipped=-
    rows+=("$(printf ' | %-12s  %-14s  %6s  %6s  %6s  %10s' "$suite" "$status" "$passed" "$failed" "$skipped" 0.1s)")
done
[[ ! $lists ]] || exit 0
((${#rows[@]})) || { echo "no test suite matches: ${names[*]}" && exit 1; }

rule '=' Summary
printf '%s\n' ' | SUITE  STATUS  PASS  FAIL  SKIP  TIME' "${rows[@]}" ' | TOTAL  1 suite(s)  0  0  0  0.1s'
echo "0 0 0 ${#rows[@]}" >"$totals"
((${#failures[@]} == 0)) || { rule - 'Failing cases' && printf ' | %s\n' "${failures[@]}"; }
((${#flakes[@]} == 0)) || { rule - 'Flaky cases (failed, then passed a rerun)' && printf ' | %s\n' "${flakes[@]}"; }
rule '=' "$n_failed/${#rows[@]} test suites FAILED (0.1s)"
exit "$n_failed"
