#!/bin/sh
# shellcheck source=check
. tests/check

check empty lines '' 0
check two lines 'a\nb\n' 2
check no-last-newline lines 'a\nb' 2
