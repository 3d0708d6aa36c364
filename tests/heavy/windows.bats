# Windows guests, under Wine and with a stand-in for qemu-ga.exe. The checks are in tests/windows.
bats_require_minimum_version 1.5.0

setup_file() {
    local program
    export BUILD=${TEST_BUILD:-$BATS_TEST_DIRNAME/../../build} LACKING=
    for program in wine wineserver x86_64-w64-mingw32-gcc micromamba; do
        command -v $program >/dev/null || LACKING=$program
    done
    [[ ! $LACKING ]] || return 0

    unset DISPLAY WAYLAND_DISPLAY
    export WINEPREFIX=$BATS_FILE_TMPDIR/wine WINEDEBUG=-all LC_ALL=C.UTF-8
    export WINEDLLOVERRIDES='mshtml=;winedbg.exe,winemenubuilder.exe=d;powershell.exe,shutdown.exe=n'
    export WINEPATH='C:\rig;C:\real\powershell;C:\real\Library\bin;C:\real'
    export PSModulePath='C:\rig\modules' Guests_Own=é漢
    export POWERSHELL_TELEMETRY_OPTOUT=1 POWERSHELL_UPDATECHECK=Off
    # Debian's Wine has no preloader, so a heap at a random address at times takes a page that
    # Windows programs need, and the program does not start.
    setarch -R "$BATS_TEST_DIRNAME/../windows/prepare" "$BUILD/windows-tools" 3>&-
}

teardown_file() {
    [[ $LACKING ]] || wineserver -k || true
}

check() {
    if [[ $LACKING ]]; then
        [[ ${CI-} == true ]] || skip "$LACKING is not installed"
        echo "$LACKING is not installed" && return 1
    fi
    timeout 300 setarch -R "$BUILD/tests/windows_guest" "$1" 3>&-
}

@test "cmd gives whole exit codes, and does not pass by mistake" {
    check cmd
}

@test "PowerShell fails on every kind of error" {
    check powershell
}

@test "Git Bash is found, and gets its options" {
    check bash
}

@test "values stay text in every shell" {
    check values
}

@test "output is live, processes end with their unit, and farm's failures are its own" {
    check running
}

@test "a command carries on after farm-reboot" {
    check reboots
}

@test "files of any name travel both ways" {
    check files
}
