# A small shell tool, tested under two shells.
jobs:
  suite:
    matrix: {shell: [sh, bash]}
    files: tests/*.sh
    run: '"$shell" "$1"'
    format: result-lines
    timeout: 1m

  large-input:
    setup: seq 300000 > numbers.txt
    units: [lines, words]
    run: |
      bin/tally "$1" < numbers.txt | tee "$FARM_OUT/count.txt"
      grep -qx 300000 "$FARM_OUT/count.txt"
