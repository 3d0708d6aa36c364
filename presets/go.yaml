x-about: Go tests, a unit for each package
x-detect: |
  for module in go.mod ./*/go.mod; do
    [ -f "$module" ] && find "$(dirname "$module")" -name '*_test.go' | grep -q . && exit
  done
x-init: |
  first=$(awk '/^[^\t#][^=]*:/ {sub(/^[^:]*:+[ \t]*/, ""); sub(/[ \t\r]*(#.*)?$/, ""); needs = $0}
    /^\t([^#]*[ @])?go test/ {if (needs ~ /^[A-Za-z0-9_.\/ -]+$/) print needs; exit}' Makefile 2>/dev/null)
  # ./... stops at another module, so each module that has tests gets a job.
  modules=$(find . \( -name '[._]?*' -o -name testdata -o -name vendor -o -name node_modules \) -prune \
    -o -name '*_test.go' -print | sed 's|/[^/]*$||' | sort -u | while IFS= read -r folder; do
      until [ -f "$folder/go.mod" ] || [ "$folder" = . ]; do folder=${folder%/*}; done
      git -c core.fsmonitor=false check-ignore -q "$folder/go.mod" 2>/dev/null && continue
      [ ! -f "$folder/go.mod" ] || printf '%s\n' "${folder#./}"
    done | LC_ALL=C sort -u)
  printf '%s\n' "${modules:-.}" | while IFS= read -r folder; do
    [ "$folder" = . ] && job=go || job=go-$(printf %s "$folder" | tr -c 'A-Za-z0-9_.' -)
    printf '%s\n' "$job:" '  preset: go' '  env:'
    [ "$folder" = . ] || printf '%s\n' "$folder" | sed "s/['\$]/&&/g; s/.*/    GO_DIR: '&'/"
    printf '%s\n' '    GO_PACKAGES: ./...' '    # GO_ARGS: -race -tags integration'
    if [ -n "$first" ]; then
      echo "    PREPARE: make $first  # as the Makefile does before go test"
    else
      echo '    # PREPARE: go generate ./...  # runs before the build, once a shard'
    fi
  done

jobs:
  go:
    env:
      GO_DIR: .
      GO_RUN: ""  # the pattern for -run
      # Each of these is read as a shell reads a command line.
      PREPARE: ""
      GO_COMMAND: go
      GO_PACKAGES: ./...
      GO_ARGS: ""       # build flags
      GO_TEST_ARGS: ""  # flags that only go test takes
    shell: sh -ec
    setup: |
      sh -ec "$PREPARE"
      cd "./$GO_DIR"
      # Compiles the packages and their tests into Go's build cache.
      eval "$GO_COMMAND list -test -export $GO_ARGS $GO_PACKAGES" >/dev/null
    list: |
      cd "./$GO_DIR"
      # The tests are named in the main file that Go generates. go test -list would run TestMain,
      # and show no test if that exits early.
      export main='{{if eq .Name "main"}}{{.ImportPath}} {{join .GoFiles " "}}{{end}}'
      eval "$GO_COMMAND list -test -f \"\$main\" $GO_ARGS $GO_PACKAGES" >"$FARM_OUT/mains"
      # grep would read these patterns differently.
      case $GO_RUN in *[\\/]* | *'(?'*) GO_RUN= ;; esac
      while read -r package file; do
        case "$package $file" in *".test /"*) ;; *) continue ;; esac
        tests=$(awk -F'"' '/^\t\{"(Test|Example|Fuzz)/ {print $2}' "$file")
        if [ -n "$tests" ] && printf '%s\n' "$tests" | grep -qE -e "$GO_RUN"; then
          echo "${package%.test}"
        fi
      done <"$FARM_OUT/mains"
    run: |
      cd "./$GO_DIR"
      # go exits 1 for a failed test and for a failed build alike. The report tells them apart.
      eval "$GO_COMMAND test -json -count=1 \${GO_RUN:+\"-run=\$GO_RUN\"} $GO_ARGS \"\$@\" $GO_TEST_ARGS" ||
        printf '\nFAIL: go test exited with code %s\n' $?
    batch: 100
    format: go
