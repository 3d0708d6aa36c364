#!/bin/sh
# shellcheck source=check
. tests/check

check empty words '' 0
check spaces-and-tabs words '  a \t b\n\nc ' 3
