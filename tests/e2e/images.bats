#!/usr/bin/env bats
# What becomes of a job's image before any VM starts. No host here can run one.
source "$BATS_TEST_DIRNAME/helpers.bash"

is_stored() {
    [[ -n $(find "$FARM_HOME/blobs" -name "*$(sha256sum <"$1" | cut -c5-64)*") ]]
}

@test "an image's files travel once, apart from the snapshot, and serve a rerun" {
    job_file <<'END'
images:
  mine: {disk: {path: "out/[$n].img"}, kernel: {path: ~/kernel}}
  spare: {disk: {path: link.img}}
jobs:
  vm: {matrix: {n: [1, 2, 3], again: [a, b]}, image: mine, run: "true"}
  look: {run: "find . -type f -o -type l | sort | xargs"}
END
    mkdir out
    echo one | tee 'out/[1].img' >'out/[2].img'
    echo three >'out/[3].img'
    echo spare >spare.img
    echo kept >out/1.img
    ln -s spare.img link.img
    echo kernel >"$SCRATCH/kernel"
    start_coordinator --host-wait 0
    exits 2 env HOME="$SCRATCH" farm submit vm --set n=1,2 --json
    assert_contains "$stderr" "2 files, 4 sent"
    is_stored 'out/[1].img'
    is_stored "$SCRATCH/kernel"
    run ! is_stored 'out/[3].img'
    exits 2 env HOME="$SCRATCH" farm submit vm --set n=1,2
    assert_contains "$stderr" "0 sent"

    exits 0 farm run look
    exits 0 farm logs last look
    assert_equal "$output" "./farm.yaml ./out/1.img"

    digest=$(sha256sum <'out/[1].img' | cut -c5-64)
    rm -r out
    exits 2 farm rerun 1 --failed --json
    assert_contains "$(jq -r '.units[0].reason' <<<"$output")" "an emulator for x86_64 guests"
    find "$FARM_HOME/blobs" -name "*$digest*" -delete
    refused "image 'mine': the coordinator does not have its disk, out/[1].img" farm rerun 1
}

@test "a file that cannot be sent is a mistake with its line, for chosen cells alone" {
    mkdir ci
    printf 'images:\n  i:\n    disk:\n      path: d.img\njobs:\n  vm: {image: i, run: x}\n  plain: {run: "true"}\n' >ci/jobs.yaml
    exits 0 farm run -f ci/jobs.yaml plain
    exits 2 farm run -f ci/jobs.yaml
    assert_equal "$stderr" \
        "ci/jobs.yaml:4: the disk of image 'i': cannot read $(pwd -P)/ci/d.img: No such file or directory"
    mkfifo ci/d.img
    refused "is not a plain file" farm run -f ci/jobs.yaml --dry-run
    rm ci/d.img && touch ci/d.img
    refused "is empty" farm run -f ci/jobs.yaml
    echo disk >ci/d.img && chmod 0 ci/d.img
    refused "Permission denied" "${UNPRIVILEGED[@]}" farm run -f ci/jobs.yaml
}

@test "a large file shows its progress, and is hashed once" {
    job_file <<<'{images: {i: {disk: {path: d.img}}}, jobs: {vm: {matrix: {n: [1, 2]}, image: i, run: x}}}'
    truncate -s 64M d.img
    start_coordinator
    exits 0 farm submit --detach
    assert_equal "$(grep -c 'Hashing d.img: 0% of 64 MiB' <<<"$stderr")" 1
    assert_contains "$stderr" "Sending d.img"
}

@test "a job that builds an image runs first, and its failure is named" {
    job_file <<'END'
images: {fresh: {disk: {job: build, artifact: disk.img}}}
jobs:
  vm: {image: fresh, run: "true"}
  build: {default: false, run: "false"}
END
    exits 1 farm run --json
    assert_verdicts "build=fail vm=error"
    assert_json '.units[1].reason' '"build, which it comes after, did not pass"'
}

@test "a dry run shows the image, and an unknown name gets a hint" {
    job_file <<'END'
images: {debian: {disk: {path: d.img}, arch: arm64, memory: 4T, cpus: 2}}
jobs:
  vast: {image: debian, isolate: unit, run: "true"}
  slip: {image: debain, run: "true"}
END
    echo disk >d.img
    exits 2 farm run --dry-run
    assert_contains "$output" "image  debian: linux on aarch64, 4 TiB, 2 cpus; a VM for each unit"
    assert_contains "$output" "defines no image 'debain' (did you mean 'debian'?)"
    exits 2 farm run --dry-run --json
    assert_json '.cells | map([.image.name, .image.owned, .isolate, .hosts])' \
        '[["debian",false,"unit",[]],["debain",true,"shard",[]]]'
    exits 2 farm run slip --json
    assert_contains "$(jq -r '.units[0].reason' <<<"$output")" "did you mean 'debian'?"
}

# Protobuf merges messages that are joined, so a stored record can be given what only a host with
# VMs would report. It is stored with no checksum, as in version 1. amend TABLE NEW_BODY CONDITION
amend() {
    sqlite3 "$FARM_HOME/farm.db" "UPDATE $1 SET body = CAST(${2//body/substr(body, 6)} AS BLOB) WHERE $3"
}

@test "what a guest that never came up has left goes to its units, or else to its cell" {
    needs sqlite3
    job_file <<'END'
jobs:
  console: {run: 'mkdir "$FARM_OUT/guest" && echo panic >"$FARM_OUT/guest/console.log"'}
  known: {units: [a, b], setup: "false", run: "true"}
  listed: {list: echo c, setup: "false", run: "true"}
END
    exits 2 farm run -j1
    wait_until no_process_is_left
    amend tasks '(SELECT body FROM tasks WHERE unit = 1) || body' 'cell > 1 AND id = shard'
    # recipe {image {name: "i"}}
    amend cells "body || x'1a06aa02030a0169'" 'position > 1'

    exits 0 farm show 1
    assert_contains "$output" "guest farm artifacts 1 a --job known --out artifacts-1"
    assert_contains "$output" "guest farm artifacts 1 --job listed --out artifacts-1"
    exits 0 farm artifacts 1 a --job known --out one
    assert_equal "$(<one/guest/console.log)" panic
    exits 0 farm artifacts 1 --out all
    assert_equal "$(cd all && find known listed -type f | sort | sed 's,%setup/[^/]*,%setup/HOST,' | xargs)" \
        "known/a/guest/console.log known/b/guest/console.log listed/%setup/HOST/guest/console.log"
}

@test "hosts show their emulators, their memory and their images" {
    needs sqlite3
    start_coordinator
    start_agent one
    stop agent-one
    stop coordinator
    # emulators {arch: "z", accel: "kvm"}, memory_mib: 2048, stock {owned {name: "win", is_warm: true},
    # warm {name: "deb"}}
    amend hosts "body || x'4a080a017a12036b766d' || x'508010' || x'5a100a070a0377696e280112050a03646562'" 1
    start_coordinator
    exits 0 farm hosts
    [[ $output =~ z/kvm\ +2\ GiB\ +win\ +win\ deb ]]
    exits 0 farm hosts --json
    assert_json '.[0] | [.emulators[-1], .vm_memory_mib, .owned_images[0].warm, .warm_images[0].name]' \
        '[{"arch":"z","accel":"kvm"},2048,true,"deb"]'
}
