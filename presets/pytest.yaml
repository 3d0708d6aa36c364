x-about: Python tests, a unit for each file that pytest collects
x-detect: |
  [ -f pytest.ini ] || [ -f conftest.py ] ||
    grep -qsE '^[^#]*\[(tool[.:])?pytest[].]' pyproject.toml pytest.toml setup.cfg tox.ini ||
    grep -qsE '^(import pytest|def test_)' test_*.py test/test_*.py tests/test_*.py tests/*/test_*.py
x-init: |
  first=$(awk '/^[^\t#][^=]*:/ {sub(/^[^:]*:+[ \t]*/, ""); sub(/[ \t\r]*(#.*)?$/, ""); needs = $0}
    /^\t[^#]*pytest([ \r]|$)/ && !/install/ {if (needs ~ /^[A-Za-z0-9_.\/ -]+$/) print needs; exit}' Makefile 2>/dev/null)
  printf '%s\n' 'pytest:' '  preset: pytest' '  env:'
  if [ -f uv.lock ]; then
    echo '    PYTEST_COMMAND: uv run pytest'
  else
    [ -d src ] && code=src:. || code=.
    echo '    PYTEST_COMMAND: pytest'
    echo "    PYTHONPATH: $code  # so that the snapshot is tested, and not an installed copy"
  fi
  echo "    # PYTEST_ARGS: -m 'not slow'"
  if [ -n "$first" ]; then
    echo "    PREPARE: make $first  # as the Makefile does before pytest"
  else
    echo '    # PREPARE: make generated  # runs first, once a shard'
  fi

jobs:
  pytest:
    env:
      # Each is read as a shell reads a command line.
      PREPARE: ""
      PYTEST_COMMAND: pytest
      PYTEST_ARGS: ""
    shell: sh -ec
    keep: .venv
    setup: |
      sh -ec "$PREPARE"
      eval "$PYTEST_COMMAND --version"
      mkdir -p .farm-pytest
      cat >.farm-pytest/farm_units.py <<'PLUGIN'
      """Lists the files that have tests, or narrows a run to some. Files on the command line would
      change which configuration pytest reads, and how it collects them."""
      import json, os, pathlib, pytest

      TOP = pathlib.Path.cwd()
      BATCH = {pathlib.Path(os.path.normpath(TOP / name)) for name in os.environ["PYTEST_UNITS"].splitlines()}
      FOLDERS = {folder for path in BATCH for folder in path.parents}
      skipped, broken, interruptions = [], [], []

      def is_wanted(path):
          return not BATCH or not BATCH.isdisjoint([path, *path.parents])

      def pytest_ignore_collect(collection_path):
          leads_there = collection_path in FOLDERS or collection_path.name == "__init__.py"
          return None if leads_there or is_wanted(collection_path) else True

      @pytest.hookimpl(hookwrapper=True)
      def pytest_make_collect_report(collector):
          report = (yield).get_result()
          if report.failed:
              broken.append(collector.path)
          elif report.skipped:
              skipped.append(collector.path)

      @pytest.hookimpl(trylast=True)
      def pytest_collection_modifyitems(items):
          items[:] = [item for item in items if is_wanted(item.path)]

      @pytest.hookimpl(tryfirst=True)
      def pytest_runtestloop(session):
          if BATCH:
              return
          # What cannot be collected would stop a whole batch, and a group runs alone.
          with open(os.path.join(os.environ["FARM_OUT"], "units"), "w") as units:
              for path in dict.fromkeys([item.path for item in session.items] + skipped + broken):
                  name = os.path.relpath(path, TOP)
                  print(json.dumps({"name": name, **({"group": name} if path in broken else {})}), file=units)

      def pytest_keyboard_interrupt(excinfo):
          interruptions.append(excinfo)

      @pytest.hookimpl(trylast=True)
      def pytest_sessionfinish(session):
          if broken:
              session.exitstatus = 2
          elif interruptions:
              # After pytest.exit(), the report looks whole. 10 fails only the files with a failure.
              session.exitstatus = 10 if session.testsfailed else 2
          elif session.exitstatus == 5 and skipped:
              session.exitstatus = 0
      PLUGIN
    list: |
      export PYTHONPATH="$PWD/.farm-pytest${PYTHONPATH:+:$PYTHONPATH}" PYTEST_UNITS=
      # The list is written only if the collection came to its end.
      eval "$PYTEST_COMMAND -p farm_units $PYTEST_ARGS --maxfail=0 --collect-only -qq" >&2 ||
        [ -e "$FARM_OUT/units" ]
      cat "$FARM_OUT/units"
    run: |
      PYTEST_UNITS=$(printf '%s\n' "$@")
      export PYTHONPATH="$PWD/.farm-pytest${PYTHONPATH:+:$PYTHONPATH}" PYTEST_UNITS
      eval "$PYTEST_COMMAND -p farm_units $PYTEST_ARGS" '--maxfail=0 --junitxml="$FARM_OUT/junit.xml"'
    batch: 200
    format: junit
    exit_codes: {2: error, 3: error, 4: error, 5: error, 126: error, 127: error}
