#!/bin/sh
# shellcheck source=check
. tests/check

check most-frequent top 'b a b' b
check tie-goes-by-alphabet top 'b a' a
