# farm's own tests. `./dev test` runs the same ones without farm, and installs what they need.
x-built: &built
  setup: cmake -G Ninja -B build && ninja -C build
  timeout: 15m

jobs:
  unit:
    <<: *built
    files: tests/unit/*_test.c
    run: '"build/tests/$(basename "$1" .c)"'
    env: {CMOCKA_MESSAGE_OUTPUT: xml, CMOCKA_XML_FILE: $FARM_OUT/%g.xml}
    format: junit
  e2e:
    <<: *built
    files: tests/e2e/*.bats
    run: bats --tap --print-output-on-failure "$1"
    format: tap
