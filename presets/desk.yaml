x-about: The scenarios of desk, each on each of its images
x-detect: grep -Eqs '^[[:space:]]*image[[:space:]]*=' test/desk/*.toml
x-init: |
  cat <<'EOF'
  # Each host that runs these, this one too, needs the config that `farm preset show desk` starts with.
  desk:
    preset: desk
    env: {DESK_SCENARIOS: test/desk/*.toml}
  EOF

# For ~/.config/desk-agent/config.yaml on each host that has desk:
#
#   libvirt: qemu:///session
#   slots: 2
#   labels:
#     tool: desk
#     desk-image:
#       command: list=$(desk image list) && echo "$list" | awk '$2 == "warm" || $2 == "base" {print $1}'
#     desk-warm:
#       command: list=$(desk image list) && echo "$list" | awk '$2 == "warm" && !/warm state / {print $1}'

# desk runs a scenario's [build] at the top of its git repository.
snapshot: {git: true}

jobs:
  desk:
    env:
      DESK_SCENARIOS: test/desk/*.toml
      # A libvirt daemon that a scenario started would end with it, and take other VMs along.
      LIBVIRT_AUTOSTART: 0
    needs: {tool: desk}
    format: desk
    results: $FARM_OUT/log.jsonl
    exit_codes: {2: error}
    # On SIGINT desk collects the guest's logs, encodes its video and destroys the VM.
    stop: {signal: INT, grace: 10m}

    # With desk's own Python.
    list: |
      /usr/bin/python3 -I - <<'EOF'
      import glob, json, os, tomllib

      def units(path):
          try:
              with open(path, "rb") as file:
                  scenario = tomllib.load(file)
              images = [scenario["image"]] + scenario.get("images", [])
              browser = [scenario["browser"]] if "browser" in scenario else []
              if not all(isinstance(name, str) and name for name in images + browser):
                  raise ValueError
          except (OSError, ValueError, KeyError, TypeError):
              # desk will say what is wrong with it, and the others still run.
              yield {"name": path, "env": {"DESK_SCENARIO": path, "DESK_IMAGE": ""}}
              return
          for image in images:
              yield {
                  "name": f"{path}@{image}",
                  "env": {"DESK_SCENARIO": path, "DESK_IMAGE": image},
                  "needs": {"desk-image": [image] + browser},
                  "prefers": {"desk-warm": [image] + browser},
              }

      for path in sorted(glob.glob(os.environ["DESK_SCENARIOS"], recursive=True)):
          for unit in units(path):
              print(json.dumps(unit))
      EOF

    run: |
      # SIGINT is for desk alone: this shell stays to fetch the report.
      trap '' INT
      unset DESK_RUN
      said=$(git rev-parse --git-dir) && said=$(mktemp "$said/farm-desk.XXXXXX") || exit 2
      case $DESK_SCENARIO in -*) DESK_SCENARIO=./$DESK_SCENARIO ;; esac
      # Not through a pipe, which a server that [build] starts would hold open.
      env --default-signal=INT desk scenario run "$DESK_SCENARIO" ${DESK_IMAGE:+"--image=$DESK_IMAGE"} >>"$said" 2>&1 &
      tail -n +1 -f -s 0.1 --pid=$! "$said"
      wait $!
      status=$?

      # Without a report desk was cut short, and may have left its VMs. The browser's goes first.
      if grep -aq '^report: ' "$said"; then
          trap 'rm "$said"' EXIT
      else
          grep -aoE 'run [0-9a-f]{6} \([^ ]+\)$' "$said" | tac | while read -r _ id _; do
              desk down --keep "$id" 2>&1 </dev/null | tee -a "$said"
          done
      fi
      report=$(LC_ALL=C sed -n 's|^report: \(.*\)/report\.md$|\1|p' "$said" | tail -n 1)
      [ -z "$report" ] || cp -R "$report/." "$FARM_OUT" || status=2
      # Python exits 1 too, if desk cannot even start.
      [ "$status" = 0 ] || { [ "$status" = 1 ] && grep -aqx 'scenario FAILED' "$said"; } || status=2
      exit "$status"

    # For the VMs of a scenario that was killed when its grace ran out.
    teardown: |
      grep -ahosE 'run [0-9a-f]{6} \([^ ]+\)$' "$(git rev-parse --git-dir)"/farm-desk.* | while read -r _ id _; do
          answer=$(desk down --keep "$id" 2>&1 </dev/null) && continue
          case $answer in "desk: no run "*) ;; *) echo "$answer" && exit 1 ;; esac
      done
