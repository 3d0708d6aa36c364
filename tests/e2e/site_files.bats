#!/usr/bin/env bats
# The files that `farm report --html` writes. tests/heavy/site.bats looks at them in a browser.
# shellcheck disable=SC2154 # bats sets $stderr
load helpers

# report STATUS [OPTION...]: runs the job file on standard input, and writes its site.
report() {
    job_file
    exits "$1" farm run "${@:2}"
    exits 0 farm report last --html ../site
}

# Every item of the site, through a jq filter.
items() {
    sed '/^farmData(/d; /^\]);$/d; s/,$//' ../site/data/items-*.js | jq -cs "$1"
}

@test "a site replaces the one before it, and nothing else" {
    printf 'GIF89a' >shot.gif
    report 1 <<'YAML'
jobs:
  shot: {run: 'cp shot.gif "$FARM_OUT"; false'}
  measured: {run: 'false', coverage: true}
YAML
    [[ -s ../site/coverage/index.html && -s ../site/pictures/1.gif ]]
    echo mine | tee ../site/CNAME >../site/data/notes.js

    report 0 <<<'jobs: {plain: {run: "true"}}'
    assert_equal "$(cd ../site && echo *)" 'CNAME data farm-files.txt farm.css farm.js index.html'
    assert_equal "$(cat ../site/CNAME ../site/data/notes.js)" $'mine\nmine'
    assert_contains "$(<../site/index.html)" '<p>pass; 1 unit: 1 passed</p>'

    echo mine >index.html
    refused 'index.html is in the way' farm report last --html .
    assert_equal "$(echo *; cat index.html)" $'farm.yaml index.html shot.gif\nmine'
    refused 'cannot make the folder index.html' farm report last --html index.html
}

@test "equal output is kept once, and a failure keeps more of its log" {
    report 1 <<<'jobs: {talk: {units: [a, b, c], run: "seq 100000; [ $1 != c ]"}}'
    assert_equal "$(items 'map(select(.head) | [.head, .tail | length / 1024 | round])')" '[[16,48],[64,192]]'
    assert_equal "$(items 'map(select(.head) | (.head + .tail | length) + .cut) | unique')" \
        "[$(seq 100000 | wc -c)]"
}

@test "only real pictures of a bounded size and number become files" {
    report 0 <<'YAML'
jobs:
  leave:
    run: |
      cd "$FARM_OUT"
      printf '\211PNG\r\n\032\n' > a.PNG; printf '\377\330\377' > b.jpeg; printf RIFF1234WEBP > c.webp
      printf '<script>' | tee d.html d.svg > d.png
      printf GIF87a > e-huge.gif; truncate -s 9M e-huge.gif
      for i in $(seq 30); do echo GIF87a $i > f$i.gif; done
      touch $(seq -f g%g 300)
YAML
    assert_equal "$(printf '%s\n' ../site/pictures/* | sed 's/.*\.//' | sort | uniq -c | xargs)" \
        '20 gif 1 jpg 1 png 1 webp'
    assert_equal "$(items 'map(select(.files) | [(.files | length), .more])')" '[[224,113]]'
    assert_equal "$(find ../site -size +1M; grep -rl '<script>' ../site)" ''
}

@test "failed cases are kept however many passed before them" {
    report 1 <<'YAML'
jobs:
  cases: {format: result-lines, run: "seq -f 'RESULT c%g PASS' 3000; echo RESULT last FAIL"}
YAML
    assert_equal "$(items '.[].rows | values | [length, last[2]]')" '[2001,"last"]'
}

@test "a log that the coordinator has lost is named, and the rest is written" {
    job_file <<<'jobs: {talk: {units: [long, short], run: "[ $1 = short ] || seq 100000; echo end"}}'
    exits 0 farm run
    local digest
    digest=$({ seq 100000; echo end; } | sha256sum | cut -c3-64)
    find "$FARM_HOME" -name "*$digest*" -delete
    exits 0 farm report last --html ../site
    assert_contains "$(items '.[].absence | values')" 'has lost blob'
    assert_equal "$(items '.[].head | values')" '"end\n"'
}
