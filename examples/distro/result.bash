# result NAME COMMAND...: reports one case, which passes if the command does.
result() {
    if "${@:2}"; then echo "RESULT $1 PASS"; else echo "RESULT $1 FAIL: ${*:2}"; fi
}
