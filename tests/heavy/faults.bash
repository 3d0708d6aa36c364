# What the tests of faults share. Links and mounts change only in namespaces that a test has made,
# and those go with the processes that hold them.
source "$BATS_TEST_DIRNAME/../e2e/helpers.bash"

# hold_namespaces NAME UNSHARE-OPTION...
hold_namespaces() {
    start "$1" unshare "${@:2}" sh -c 'echo ready >&2; exec sleep infinity'
    logged "$1" ready
}

# inside NAME NSENTER-OPTION: the words that run a command in that holder's namespaces.
inside() {
    echo "nsenter --target $(<"$SCRATCH/$1.pid") --user --preserve-credentials $2"
}

# A coordinator on a bridge that leads nowhere else. Commands reach it through its folder.
start_network() {
    needs ip
    unshare --map-root-user --net true || needs "a kernel with user namespaces"
    hold_namespaces hub --map-root-user --net
    HUB=$(inside hub --net) N_HOSTS=0 ADDRESS=10.77.0.1:7700
    # Left to itself a bridge takes the address of a port, and changes it when that port is cut off.
    $HUB ip -batch - <<'EOF'
link add name switch address 02:00:00:00:00:01 up type bridge
address add 10.77.0.1/24 dev switch
EOF
    UNDER=$HUB start_coordinator "$@"
}

# start_host NAME [OPTION...]: an agent in a network namespace of its own, on the bridge.
start_host() {
    if [[ ! -e $SCRATCH/host-$1.pid ]]; then
        N_HOSTS=$((N_HOSTS + 1))
        UNDER=$HUB hold_namespaces "host-$1" --net
        $HUB ip link add name "to-$1" up master switch type veth \
            peer name wire netns "$(<"$SCRATCH/host-$1.pid")"
        $(inside "host-$1" --net) ip -batch - <<EOF
address add 10.77.0.$((N_HOSTS + 1))/24 dev wire
link set dev wire up
EOF
    fi
    # Not as the namespace's root, whom libvirt would take for the real one.
    UNDER="$(inside "host-$1" --net) unshare --map-user=65534 --map-group=65534" start_agent "$@"
}

# Neither end is told: packets just vanish.
cut_off() {
    $HUB ip link set dev "to-$1" nomaster
}

reconnect() {
    $HUB ip link set dev "to-$1" master switch
}

# The processes that an agent and its units are made of.
family_of() {
    local child
    echo "$1"
    for child in $(pgrep -P "$1"); do
        family_of "$child"
    done
}

# noise SEED SIZE: bytes that cannot be packed, and are the same each time. Units can call it too.
install_noise() {
    printf '%s\n' '#!/bin/sh' \
        'head -c "$2" /dev/zero | openssl enc -aes-128-ctr -nosalt -pbkdf2 -iter 1 -k "$1"' \
        >"$SCRATCH/bin/noise"
    chmod +x "$SCRATCH/bin/noise"
}

note() {
    echo "# $*" >&3
}
