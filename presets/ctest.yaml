x-about: The tests of a CMake project
x-detect: |
  test -f CMakeLists.txt && cat CMakeLists.txt cmake/*.cmake |
    grep -qiE '^[^#]*(enable_testing *\(|include *\( *CTest *\))'
x-init: |
  # Many projects build their tests only when asked.
  options=$(grep -si '^[[:space:]]*option *(' CMakeLists.txt | sed 's/[^(]*( *\([[:alnum:]_]*\).*/\1/' |
    grep -iE '(^|_)(BUILD|ENABLE|WITH)_?(UNIT_?)?TEST(S|ING)?$|^[[:alnum:]]+_TESTS?$' |
    grep -viE '(^|_)(NO|NOT|DONT|SKIP|OMIT|DISABLE|EXCLUDE|WITHOUT)_' |
    sed 's/.*/-D&=ON/' | paste -sd ' ' -)
  cat <<END
  ctest:
    preset: ctest
    env:
      CMAKE_OPTIONS: "$options" # such as -G Ninja -DCMAKE_BUILD_TYPE=Debug
  END

jobs:
  ctest:
    env:
      PREPARE: ""
      CMAKE_OPTIONS: ""
      CMAKE_BUILD_OPTIONS: ""
      CTEST_OPTIONS: ""
    shell: sh -efc
    keep: farm-build
    batch: 100
    format: junit
    exit_codes: {2: error}

    setup: |
      sh -ec "$PREPARE"
      # CMake would remember an option that is no longer given, and tests that are no longer enabled.
      if [ "$(cat farm-build/farm-options 2>/dev/null)" != "$CMAKE_OPTIONS" ]; then rm -rf farm-build; fi
      rm -f farm-build/CTestTestfile.cmake
      mkdir -p farm-build
      printf %s "$CMAKE_OPTIONS" >farm-build/farm-options
      cmake -S . -B farm-build $CMAKE_OPTIONS
      cmake --build farm-build --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" $CMAKE_BUILD_OPTIONS
      : >.farm-built

    # One host lists the tests, so a test that only another has would never run.
    revision: |
      ctest --test-dir farm-build $CTEST_OPTIONS -N | sed -n 's/^ *Test *#[0-9]*: //p' | LC_ALL=C sort | cksum

    # A unit is a test, or the tests that DEPENDS ties together. ctest itself adds their fixtures.
    list: |
      ctest --test-dir farm-build $CTEST_OPTIONS --show-only=json-v1 >"$FARM_OUT/tests.json"
      awk '
        function text() { sub(/^ *("name" : )?"/, ""); sub(/",? *$/, ""); return $0 }
        function first(t) { while (t in tied) t = tied[t]; return t }
        function tie(a, b) {
          a = first(a); b = first(b)
          if (place[a] < place[b]) tied[b] = a; else if (a != b) tied[a] = b
        }
        function serves(a, b,    i) {
          for (i = count[a, "PROVIDES"]; i > 0; i--)
            if ((b, value[a, "PROVIDES", i]) in has_fixture) return 1
        }
        /^      "name" : /     { t = text(); if (!(t in place)) { place[t] = ++n; test[n] = t } }
        /^          "name" : / { key = text(); sub(/^FIXTURES_(SETUP|CLEANUP)$/, "PROVIDES", key)
                                 has[t, key] = 1 }
        /^            "/       { value[t, key, ++count[t, key]] = text()
                                 if (key ~ /^(PROVIDES|FIXTURES_REQUIRED)$/) has_fixture[t, $0] = 1 }
        END {
          for (i = 1; i <= n; i++)
            for (j = has[test[i], "DISABLED"] ? 0 : count[test[i], "FIXTURES_REQUIRED"]; j > 0; j--)
              required[value[test[i], "FIXTURES_REQUIRED", j]] = 1
          for (i = 1; i <= n; i++)
            for (j = count[test[i], "PROVIDES"]; j > 0; j--)
              if (value[test[i], "PROVIDES", j] in required) is_added[test[i]] = 1
          # If a fixture is ordered against a test outside it, all that use fixtures stay together.
          for (pass = 1; pass <= 2; pass++)
            for (i = 1; i <= n; i++)
              for (j = count[a = test[i], "DEPENDS"]; j > 0; j--) {
                b = value[a, "DEPENDS", j]
                if (!(b in place) || (!tangled && (serves(a, b) || serves(b, a)))) continue
                if ((a in is_added) || (b in is_added)) tangled = 1
                tie(a, b)
              }
          for (i = 1; i <= n; i++) {
            t = test[i]; a = first(t)
            if (a != t) others[a] = others[a] t "\\n"
            if (has[t, "RESOURCE_LOCK"] || has[t, "RUN_SERIAL"]) is_serial[a] = 1
          }
          for (i = 1; i <= n; i++) {
            t = test[i]
            if ((t in tied) || ((t in is_added) && !(t in others))) continue
            printf "{\"name\": \"%s\"%s%s}\n", t, (t in is_serial) ? ", \"group\": \"serial\"" : "",
              (t in others) ? ", \"env\": {\"CTEST_TIED\": \"" others[t] "\"}" : ""
          }
        }' "$FARM_OUT/tests.json"

    run: |
      # The kept build may be of other sources.
      [ -e .farm-built ] || { echo 'nothing was built: use PREPARE in place of `setup`' && exit 2; }
      exactly=$(printf '%s\n' "$@" "${CTEST_TIED-}" |
        sed '/^$/d; s/[][\\.*+?^$()|]/\\&/g; s/.*/^&$/' | paste -sd '|' -)
      report=$FARM_OUT/ctest.xml
      ctest --test-dir farm-build $CTEST_OPTIONS -R "$exactly" --no-tests=ignore \
        --output-on-failure --output-junit "$report" && exit 0
      # 8 means that tests failed, but also that ctest could not read them.
      [ $? = 8 ] && grep -qsE '<testcase .* status="(fail|notrun)"' "$report" && exit 1
      exit 2
