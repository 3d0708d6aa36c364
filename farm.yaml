# farm's own tests. `./dev test` runs the same ones without farm, and installs what they need.
x-test: &test
  after: build
  timeout: 15m

jobs:
  build:
    run: cmake -G Ninja -B build && ninja -C build
    keep: build
    artifacts: [build/bin, build/tests/*_test]
  unit:
    <<: *test
    files: tests/unit/*_test.c
    run: '"$FARM_IN/build/build/tests/$(basename "$1" .c)"'
    env: {CMOCKA_MESSAGE_OUTPUT: xml, CMOCKA_XML_FILE: $FARM_OUT/%g.xml}
    format: junit
  e2e:
    <<: *test
    files: tests/e2e/*.bats
    run: bats --tap --print-output-on-failure "$1"
    env: {TEST_BUILD: $FARM_IN/build/build}
    format: tap
  coverage:
    default: false
    timeout: 15m
    setup: |
      export CFLAGS='--coverage -fprofile-update=atomic'
      cmake -G Ninja -B build -DCMAKE_BUILD_TYPE=None && ninja -C build simulator test_support
    keep: build
    files: tests/unit/*_test.c
    run: |
      set -e
      program=$(basename "$1" .c)
      ninja -C build "$program"
      find build -name '*.gcda' -delete
      "build/tests/$program"
      mkdir "$FARM_OUT/coverage"
      lcov -q --rc lcov_branch_coverage=1 -c -d build -o "$FARM_OUT/coverage/lcov.info"
    env: {CMOCKA_MESSAGE_OUTPUT: xml, CMOCKA_XML_FILE: $FARM_OUT/%g.xml}
    format: junit
    coverage: {exclude: [tests, build]}
