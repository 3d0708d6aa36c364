#!/bin/sh
# farm's tools in a Linux guest, for any POSIX shell with GNU's or BusyBox's programs.
# Usage: sh tools FOLDER TOOL [ARGUMENT...]
# They use builtins where they can: under emulation, each program takes tens of milliseconds.
folder=$1 tool=$2
shift 2
# A control group keeps hold of a command's processes, whatever they do.
groups=/run/farm-cgroup/farm
for programs in /usr/local/sbin /usr/local/bin /usr/sbin /usr/bin /sbin /bin; do
    case :$PATH: in *:$programs:*) ;; *) PATH=${PATH:+$PATH:}$programs ;; esac
done

fail() {
    echo "$*" >&2
    exit 1
}

# Every clone has the same random numbers, and would go on with them for up to a minute.
wake() {
    "$folder/waker" >/dev/urandom
    # Either the kernel is too old to need reseeding (22), or it has no seed yet to replace (61).
    case $? in
    0 | 22 | 61) ;;
    126) fail "no program can run in $folder; give the image another \`folder\`" ;;
    *) fail "cannot set its clock and reseed its random numbers" ;;
    esac
}

find_transfer_disk() {
    for disk in /sys/block/vd*; do
        serial=
        [ ! -e "$disk/serial" ] || read -r serial <"$disk/serial"
        [ "$serial" != farm-transfer ] || { disk=/dev/${disk##*/} && return; }
    done
    fail "it does not see farm's virtio disk; it needs the virtio_blk driver and /sys"
}

# All mounts of cgroup2 share their options, so a new one would undo the guest's own.
mount_groups() {
    mkdir -p "$1" || return
    while read -r _ place type _; do
        [ "$type" != cgroup2 ] || { mount -o bind "$place" "$1" && return; }
    done </proc/mounts
    mount -t cgroup2 farm "$1"
}

tool_install() {
    for program in cat chmod chown dd find mkdir mount rm sleep stat sync tar; do
        command -v $program >/dev/null || fail "it lacks the program $program"
    done
    find_transfer_disk
    chmod 755 "$folder" "$folder/bin" "$folder/bin/farm-reboot" "$folder/waker" || exit
    wake
    # This also loads tar into the memory of the warm state.
    case $(tar --version 2>&1) in *"GNU tar"*) : >"$folder/has-gnu-tar" ;; *) rm -f "$folder/has-gnu-tar" ;; esac
    [ -d $groups ] || mount_groups "${groups%/*}" || fail "its kernel lacks cgroup2"
    mkdir -p $groups/wrappers $groups/unit $groups/setup $groups/provision
}

# USER FILE
tool_environment() {
    user=${1:-root}
    entry=$(getent passwd "$user" 2>/dev/null)
    [ "$entry" ] || while IFS= read -r line; do
        [ "${line%%:*}" != "$user" ] || entry=$line
    done </etc/passwd
    [ "$entry" ] || [ ! "$1" ] || fail "the guest has no user '$user'"
    entry=${entry%:*}
    HOME=${entry##*:} USER=$user LOGNAME=$user PATH=$folder/bin:$PATH cat /proc/self/environ >"$2"
}

# USER SIZE
tool_move_in() {
    wake
    find_transfer_disk
    cd "$folder" || exit
    if [ -e has-gnu-tar ]; then
        tar -b 512 -xf "$disk"
    else
        # BusyBox's would read on to the end of the disk.
        dd if="$disk" bs=64k count=$((($2 + 65535) / 65536)) 2>/dev/null | tar -xf -
    fi || exit
    [ -e moved-in ] || fail "the archive did not arrive whole"
    [ ! "$1" ] || for tree in src in; do
        [ ! -e $tree ] || chown -Rh "$1:" $tree || exit
    done
}

# Signals the processes of a group, and returns whether there were any.
signal_group() {
    found=false
    while read -r pid; do
        kill -s "$2" "$pid" 2>/dev/null
        found=true
    done <"$groups/$1/cgroup.procs"
    $found
}

# GROUP SIGNAL
tool_signal() {
    if [ "$2" != KILL ]; then
        signal_group "$1" "$2"
        signal_group "$1" CONT
        return 0
    fi
    rounds=0
    while signal_group "$1" KILL; do
        [ $((rounds += 1)) -lt 3 ] || sleep 0.1 || sleep 1
        [ $rounds -lt 50 ] || fail "a process of the command cannot be killed"
    done
}

enter() {
    echo 0 >"$groups/$group/cgroup.procs" || exit
    # shellcheck source=/dev/null
    [ "$user" ] || . "$base.sh"
    # Or else the user could not open /dev/stdout.
    chown "$user:" /proc/self/fd/1 /proc/self/fd/2 "$out" || exit
    # BusyBox's setpriv cannot change the user, and any other su ends its child on a signal.
    if setpriv --reuid=0 true 2>/dev/null; then
        exec setpriv --reuid="$user" --regid="$(id -g "$user")" --init-groups sh "$base.sh"
    fi
    exec su -s /bin/sh "$user" "$base.sh"
}

attend() {
    # A shell gives 128+N for signal N as for that exit code, but remarks on the signal.
    exec 4>&2 2>"$base.remarks"
    (
        exec 2>&4 4>&-
        enter
    )
    code=$?
    if [ $code -gt 128 ] && [ -s "$base.remarks" ]; then
        echo "signal $((code - 128))" >&3
    else
        echo "exit $code" >&3
    fi
}

# Through a pipe, since `echo >/dev/stderr` would empty a file.
keep() {
    cat >>"$base.$1" || echo cut >&3
}

# BASE GROUP USER OUT apart|merged STALE_BASE STALE_OUT
tool_run() {
    base=$1 group=$2 user=$3 out=$4
    exec 3>>"$base.status"
    umask 022
    echo 0 >$groups/wrappers/cgroup.procs
    [ ! "$6" ] || rm -rf "$6".* ${7:+"$7"}
    mkdir -p "$out" && echo "$base" >"$folder/current" || exit
    if [ "$5" = apart ]; then
        { attend 2>&1 >&5 5>&- | keep err 5>&-; } 5>&1 | keep out
    else
        attend 2>&1 | keep out
    fi
    [ "$group" != unit ] || tool_signal unit KILL

    for file in "$out"/* "$out"/.[!.]* "$out"/..?*; do
        [ -e "$file" ] || [ -L "$file" ] || continue
        echo 'done' >&3
        return
    done
    echo 'done empty' >&3
}

# Run by the host's script for each search: PATTERN START...
list() {
    pattern=$1
    shift
    [ -e "$1" ] || [ -L "$1" ] || return 0
    # No path has two slashes in a row. Status 1 is for a loop of symlinks, or a file that vanished.
    # shellcheck disable=SC2086 # $follow is one word or none
    find $follow "$@" -path "$pattern" -exec stat $follow -c '%n//%f %d:%i %s %y' {} + \
        2>/dev/null || [ $? = 1 ] || fail "find was killed"
}

# SCRIPT FILE [-L]
tool_list() {
    follow=${3-}
    # Or else a test that sets the time zone would seem to have written every file.
    export TZ=UTC0
    # shellcheck source=/dev/null
    { . "$1" && echo //end; } | cat >"$2"
}

# SCRIPT FOLDER [-h]; the script sets the names as arguments.
tool_pack() {
    script=$1 follow=${3-}
    find_transfer_disk
    cd "$2" || exit
    # shellcheck source=/dev/null
    . "$script"
    # GNU tar's status is 1 for a file that changed as it was read, as a server's log may.
    export TAR_OPTIONS='--no-unquote --warning=no-file-changed --warning=no-file-ignored'
    # shellcheck disable=SC2086
    complaint=$(tar -c $follow -f "$disk" "$@" 2>&1)
    code=$?
    sync "$disk" || exit
    [ $code = 0 ] || { [ $code = 1 ] && [ ! "$complaint" ]; } || fail "$complaint"
}

# SCRIPT, as for pack.
tool_remove() {
    # shellcheck source=/dev/null
    . "$1" && rm -f "$@"
}

tool_reboot() {
    sync
    reboot && return
    # With no init to ask.
    echo b >/proc/sysrq-trigger
}

"tool_$tool" "$@"
