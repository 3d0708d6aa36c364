# Slot-tests of a tiny distribution, on two architectures. Run ./build first.
project: distro

images:
  tiny:
    disk: {path: out/$arch/disk.qcow2}
    kernel: {path: out/$arch/vmlinuz}
    initrd: {path: out/$arch/initrd.img}
    cmdline: console=$console quiet
    arch: $arch
    memory: 256M
    # Runs once on each host, and every VM starts from the result.
    provision: mkdir -p /slots && echo 1 > /slots/a && ln -s a /slots/current

x-check: &check
  matrix: {arch: [amd64, arm64]}
  image: tiny
  run: bash "checks/$1"
  format: result-lines
  timeout: 10m
  # Each pool is a label of its hosts: `desk-agent --label pool=arm`.
  overrides:
    - {when: {arch: amd64}, needs: {pool: x86}, env: {console: ttyS0}}
    - {when: {arch: arm64}, needs: {pool: arm}, env: {console: ttyAMA0}}

jobs:
  slot-test:
    <<: *check
    list: ls checks

  isolation:
    <<: *check
    units: [first, second, third]
    run: bash isolation
    isolate: unit
