#!/usr/bin/env bats
# The manual's claims about tests.
source "$BATS_TEST_DIRNAME/helpers.bash"

@test "each test that the reliability page names is in the file that it links to" {
    local n_links=0 name file
    while IFS=$'\t' read -r name file; do
        grep -qF -e "@test \"$name" -e "static void $name" "$REPO/$file" ||
            { echo "$file has no test that starts with: $name" && false; }
        n_links=$((n_links + 1))
    done < <(grep -oP '\[[^]]*\]\(\.\./tests/[^)]*' "$REPO/docs/reliability.md" | sed 's,^\[,,; s,](\.\./,\t,')
    ((n_links > 0))
}
