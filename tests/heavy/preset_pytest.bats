#!/usr/bin/env bats
# The preset pytest, against the real pytest.
source "$BATS_TEST_DIRNAME/runners.bash"

setup() {
    enter_scratch
    needs pytest
    export PYTEST_DISABLE_PLUGIN_AUTOLOAD=1
}

@test "one batch tells its files apart, under the project's own options and after its Makefile step" {
    write pyproject.toml '[tool.pytest.ini_options]' 'testpaths = ["tests", "more/tests"]' \
        "addopts = \"-q -x -m 'not slow' --import-mode=importlib\"" 'markers = ["slow"]'
    write Makefile 'test: rate' $'\tpytest' 'rate:' $'\techo RATE = 2 >src/rate.py'
    write src/shop.py 'from rate import RATE'
    write tests/test_cart.py 'import pytest, shop' 'def test_wrong(): assert shop.RATE == 3' \
        '@pytest.mark.parametrize("x", ["two words", "a::b[c]"])' 'def test_id(x): pass'
    write more/tests/test_cart.py 'def test_right(): pass'
    # pytest would read this if it were given only the file above.
    write more/pytest.ini '[pytest]' 'python_functions = nothing'
    write "tests/test_it's [a] \$file.py" 'def test_odd(): pass'
    write tests/test_skipped.py 'import pytest' 'def test_later(): pytest.skip("later")'
    write tests/test_optional.py 'import pytest' 'pytest.importorskip("absent")'
    write tests/test_slow.py 'import pytest' '@pytest.mark.slow' 'def test_slow(): pass'
    write tests/test_empty.py ''
    farm init
    exits 1 farm run -j1 --json
    assert_units '[.verdict, .cases[].verdict] | join(" ")' \
        'more/tests/test_cart.py: pass pass' 'tests/test_cart.py: fail fail pass pass' \
        "tests/test_it's [a] \$file.py: pass pass" 'tests/test_optional.py: skip skip' \
        'tests/test_skipped.py: skip skip'
    assert_each_ran_once
    assert_contains "$output" 'tests.test_cart.test_id[two words]'

    # pytest always collects a file that is on its command line.
    exits 0 farm run -j1 --json --only 'more/*' \
        --env "PYTEST_ARGS=-c pyproject.toml tests/test_cart.py 'more/tests'"
    assert_units .verdict 'more/tests/test_cart.py: pass'
}

@test "a file that ends early or cannot be imported is an error, and hides no other" {
    write test_exit.py 'import os' 'def test_a(): pass' 'def test_b(): os._exit(0)'
    write test_good.py 'def test_a(): pass'
    write test_import.py 'import absent'
    write test_quit.py 'import pytest' 'def test_a(): pass' \
        'def test_b(): pytest.exit("enough", returncode=0)' 'def test_c(): assert False'
    write test_both.py 'import pytest' 'def test_a(): assert False' \
        'def test_b(): pytest.exit("enough", returncode=0)'
    write test_optional.py 'import pytest' 'pytest.importorskip("absent")'
    farm init
    exits 1 farm run -j1 --json
    assert_units .verdict 'test_both.py: fail' 'test_exit.py: error' 'test_good.py: pass' \
        'test_import.py: error' 'test_optional.py: skip' 'test_quit.py: error'
    assert_json '.units[] | select(.name == "test_import.py").attempts' 1
}

@test "a run that could test nothing is an error" {
    write tests/test_a.py 'def test_a(): pass'
    farm init
    exits 2 farm run -j1 --json --env 'PYTEST_ARGS=-k mistyped'
    assert_nothing_listed
    assert_unchecked "no-pytest: not found" --env PYTEST_COMMAND=no-pytest
    assert_unchecked "unrecognized arguments" --env PYTEST_ARGS=--mistyped
    write tests/test_b.py 'import os' 'os._exit(0)'
    assert_unchecked "units: No such file"
}

@test "init follows uv, and leaves other Python alone" {
    write tests/test_tool.py 'print("a script")'
    refused "no tests that farm knows" farm init
    touch pytest.ini uv.lock
    exits 0 farm init --print
    assert_contains "$output" "PYTEST_COMMAND: uv run pytest"
}
