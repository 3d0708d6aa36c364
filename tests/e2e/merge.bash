# Inputs for the tests of farm merge, as if measured in a checkout at /ci.

# trace PATH LINE,COUNT...: an lcov section on standard output.
trace() {
    printf 'SF:/ci/%s\n' "$1"
    printf 'DA:%s\n' "${@:2}"
    echo end_of_record
}

# Writes shards/, with each tool's format, functions, branches, and names that need escaping.
every_format() {
    mkdir -p shards
    {
        printf '%s\n' SF:/ci/src/a.c FN:1,main FN:7,idle FNDA:2,main FNDA:0,idle \
            BRDA:2,0,0,2 BRDA:2,0,1,0 BRDA:8,0,0,- BRDA:8,0,1,- DA:1,2 DA:2,2 DA:8,0 end_of_record
        trace 'src/<é & "x">.c' 1,5000000000 3,0
    } >shards/lcov.info
    cat >shards/.resultset.json <<'EOF'
{"unit": {"timestamp": 1, "coverage": {"/ci/lib/s.rb": {"lines": [1, 3, null, null, 0], "branches": {
  "[:if, 0, 2, 2, 6, 5]": {"[:then, 1, 3, 4, 3, 6]": 3, "[:else, 2, 5, 4, 5, 6]": 0}}}}}}
EOF
    cat >shards/coverage.xml <<'EOF'
<coverage version="6.5.0"><sources><source>/ci</source></sources><packages><package><classes>
<class filename="p.py"><lines><line number="1" hits="1"/><line number="4" hits="0"/>
<line number="2" hits="1" branch="true" condition-coverage="50% (1/2)" missing-branches="4"/>
</lines></class></classes></package></packages></coverage>
EOF
}
