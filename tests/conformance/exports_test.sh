#!/bin/sh
# usage: exports_test.sh NM AMD_LIBRARY FAKE_LIBRARY
# Fails if the fake lacks a function that AMD's library exports, or its symbol version differs.
set -eu
nm=$1
list_functions() { "$nm" -D --defined-only "$1" | awk '$2 == "T" || $2 == "W" { print $3 }'; }

amd_functions=$(list_functions "$2")
fake_functions=$(list_functions "$3")
test -n "$amd_functions"
test -n "$fake_functions"
if printf '%s\n' "$amd_functions" | grep -vxF -e "$fake_functions"; then
  echo "$3 lacks the functions above" >&2
  exit 1
fi
