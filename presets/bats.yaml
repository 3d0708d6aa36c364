x-about: Bash tests in .bats files
x-detect: find . -maxdepth 3 -name '*.bats' -not -path '*/.*' | grep -q .
x-init: |
  echo 'bats: {preset: bats}'

jobs:
  bats:
    files: "**/*.bats"
    run: bats --tap "./$1"
    format: tap
