#!/usr/bin/env bats
# Whatever is wrong in the database, nothing crashes or hangs. Records of version 1 have no
# checksum, so their damage gets furthest. FLIP_SEEDS="FIRST LAST" tries other seeds.
source "$BATS_TEST_DIRNAME/../e2e/helpers.bash"
source "$BATS_TEST_DIRNAME/../homes/homes.bash"

# flip SEED FILE: a bit or a few, beside bytes that are in use.
flip() {
    python3 - "$@" <<'END'
import pathlib, random, sys
random.seed(int(sys.argv[1]))
path = pathlib.Path(sys.argv[2])
data = bytearray(path.read_bytes())
used = [at for at, byte in enumerate(data) if 0 < byte < 32]
for at in random.sample(used, random.choice([1, 2, 4, 8])):
    data[min(at + random.randrange(2), len(data) - 1)] ^= 1 << random.randrange(8)
path.write_bytes(data)
END
}

ends_by_itself() {
    local status=0
    timeout "${PATIENCE:-60}" farm "$@" >/dev/null 2>>"$SCRATCH/said" 3>&- || status=$?
    ((status <= 2 || status == 130)) || { echo "farm $* ended with $status" && false; }
}

is_up_or_gone() {
    grep -q 'listening on' "$SCRATCH/coordinator.log" || has_ended "$(<"$SCRATCH/coordinator.pid")"
}

@test "flipped bits in the database crash neither the coordinator nor a command" {
    needs python3
    # shellcheck disable=SC2086
    for seed in $(seq ${FLIP_SEEDS:-1 25}); do
        echo "seed $seed"
        copy_homes v1
        flip "$seed" "$FARM_HOME/farm.db"
        start coordinator farm coordinator --listen 127.0.0.1:0 --lease 300ms
        wait_until is_up_or_gone
        ends_by_itself runs
        if grep -q 'listening on' "$SCRATCH/coordinator.log"; then
            for command in hosts keys "show 1" "show 2 --json" "show 3" "show 6" "logs 1 passes" \
                "artifacts 2 --out out-$seed" "report 1 --junit junit.xml" "coverage 2" \
                "backup backup-$seed" "cancel 6" "gc --keep-size 1K"; do
                ends_by_itself $command
            done
        fi
        stop coordinator
        ((status == 0 || status == 2)) || { echo "the coordinator ended with $status" && false; }
    done
    grep -q 'is damaged' "$SCRATCH/said"
}
