# shellcheck shell=bash
# The work `coverage` of bench/run: merging shards of 200 files of 300 lines, in each format.
# shellcheck disable=SC2154 # bench/run sets $bench and $scratch

# Each file has five functions of 60 lines. Shard N calls one of the first four.
write_sources() {
    mkdir -p lib
    awk 'BEGIN {
        for (file = 0; file < 200; file++) {
            path = "lib/part" file ".sh"
            for (line = 0; line < 300; line++)
                print (line % 60 == 0 ? "step" int(line / 60) "() {" : line % 60 == 59 ? "}" : \
                    "    value" file "=" line) >path
            close(path)
        }
    }'
    # shellcheck disable=SC2016
    printf '%s\n' '#!/bin/bash' 'for part in lib/*.sh; do . "$part"; "step$1"; done' >suite.sh
    chmod +x suite.sh
}

# For each format: write_FORMAT N FOLDER writes a shard, merge_FORMAT merges shards/* with the
# tool itself and prints "COVERED EXECUTABLE", and counts_FORMAT prints every count in the shards.

write_kcov() {
    kcov --include-path="$PWD/lib" "$2" ./suite.sh "$1"
    find "$2" -type l -delete # it would lead each copy back to this one
}

merge_kcov() {
    kcov --merge merged shards/*
    jq -r '"\(.covered_lines) \(.total_lines)"' merged/kcov-merged/coverage.json
}

counts_kcov() {
    cat shards/*/suite.sh.*/cobertura.xml | awk -F'"' '/<line / { print $4 }'
}

# Laid out as bashcov writes it.
write_simplecov() {
    jq -n --arg root "$PWD" --argjson shard "$1" '{("suite \($shard)"): {coverage: [
        range(200) | {key: "\($root)/lib/part\(.).sh", value: [range(300) |
            if . % 60 == 0 or . % 60 == 59 then null elif (. / 60 | floor) == $shard then . % 13 + 1
            else 0 end]}] | from_entries, timestamp: now | floor}}' >"$2/.resultset.json"
}

merge_simplecov() {
    ruby -rsimplecov -e '
        SimpleCov.collate(Dir["shards/*/.resultset.json"]) do
            coverage_dir "merged"
            formatter Class.new { def format(all) = puts("#{all.covered_lines} #{all.total_lines}") }
        end'
}

counts_simplecov() {
    cat shards/*/.resultset.json | awk '/^ *[0-9]+,?$/ { print $1 + 0 }'
}

# With the functions, and a two-way branch on every tenth line.
write_lcov() {
    awk -v root="$PWD" -v shard="$1" 'BEGIN {
        for (file = 0; file < 200; file++) {
            print "TN:\nSF:" root "/lib/part" file ".sh"
            for (step = 0; step < 5; step++)
                print "FN:" step * 60 + 1 ",step" step "\nFNDA:" (step == shard) ",step" step
            for (line = 1; line <= 300; line++) {
                hits = int((line - 1) / 60) == shard ? line % 13 + 1 : 0
                print "DA:" line "," hits
                if (line % 10 == 0)
                    print "BRDA:" line ",0,0," (hits ? hits : "-") "\nBRDA:" line ",0,1," (hits ? 0 : "-")
            }
            print "end_of_record"
        }
    }' >"$2/lcov.info"
}

merge_lcov() {
    local shard options=()
    for shard in shards/*; do options+=(-a "$shard/lcov.info"); done
    mkdir merged
    lcov --rc lcov_branch_coverage=1 "${options[@]}" -o merged/lcov.info |
        sed -n 's/^ *lines.*(\([0-9]*\) of \([0-9]*\) lines)/\1 \2/p'
}

counts_lcov() {
    cat shards/*/lcov.info | awk -F, '/^DA:/ { print $2 }'
}

# copy_shards FIRST LAST, from the four that were written. kcov's pages and the like are only linked.
copy_shards() {
    local shard file
    for shard in $(seq "$1" "$2"); do
        cp -al "written/$((shard % 4))" "shards/$shard"
        for file in "shards/$shard"/{.resultset.json,lcov.info,suite.sh.*/cobertura.xml}; do
            [[ ! -e $file ]] || cp --remove-destination "written/$((shard % 4))/${file#shards/*/}" "$file"
        done
    done
}

merge_with_farm() {
    command time -o "$scratch/peak" -f %M farm merge shards --root "$PWD" --json "$@" >farm.json
}

# check_figures FORMAT TIMES: against the tool's own totals, and the counts of the first 32 shards.
check_figures() {
    local expected actual
    expected="true $(<totals) $(($(<counts) * $2))"
    actual=$(jq -r --arg tool "$1" '.complete as $complete | .tools[$tool] |
        "\($complete) \(.covered) \(.executable) \([.files[].lines[]] | add)"' farm.json)
    [[ $actual == "$expected" ]] || { echo "$1: farm gave $actual, not $expected" && exit 2; }
}

# compare_merges FORMAT LABEL
compare_merges() {
    local shard peak
    heading "Coverage: 32 shards of 200 files of 300 lines, against $2"
    rm -rf written shards
    mkdir -p written/{0..3} shards
    for shard in 0 1 2 3; do "write_$1" "$shard" "written/$shard"; done
    copy_shards 1 32
    "counts_$1" | awk '{ sum += $1 } END { print sum }' >counts
    for _ in {1..5}; do
        rm -rf merged out
        timed "$1" "merge_$1"
        tail -n 1 "$scratch/output" >totals
        timed "$1-out" merge_with_farm --out out
        timed "$1-farm" merge_with_farm
        check_figures "$1" 1
    done
    figure "$2" "$(median "$1")" s
    ratio "farm merge --json" "$1-farm" "$(median "$1")" 0.2
    ratio "with --out too" "$1-out" "$(median "$1")"

    peak=$(<"$scratch/peak")
    figure "peak memory" "$(calculate "$peak / 1024")" MiB 32
    copy_shards 33 320
    timed "$1-many" merge_with_farm
    check_figures "$1" 10
    figure "peak memory at 320 shards" "$(calculate "$(<"$scratch/peak") / $peak")" x 1.1
}

coverage() {
    PATH=$("$bench/../tests/tools/kcov-prepare"):$PATH
    mkdir "$scratch/coverage"
    cd "$scratch/coverage" || exit 2
    write_sources
    compare_merges kcov "kcov --merge"
    compare_merges simplecov "SimpleCov.collate"
    compare_merges lcov "lcov -a"
    cd "$scratch/project" || exit 2
    rm -rf "$scratch/coverage"
}
