#!/bin/sh
# Checks that `run` builds the driver by itself, and passes on the command's output and status.
set -eu
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
mkdir -p "$copy/tests" "$copy/plugins"
cp -R "$TENON_SOURCE_DIR/tests/level_zero_driver" "$copy/tests"
cp -R "$TENON_SOURCE_DIR/plugins/level_zero" "$copy/plugins"
unset ZE_TEST_DRIVER ZE_ENABLE_ALT_DRIVERS ZE_ENABLE_VALIDATION_LAYER

status=0
# shellcheck disable=SC2016 # the inner shell expands these
output=$(echo input | "$copy/tests/level_zero_driver/run" sh -c \
  'test -f "$ZE_ENABLE_ALT_DRIVERS" && echo "$(cat) $ZE_ENABLE_VALIDATION_LAYER"; exit 3') ||
  status=$?
if [ "$status" != 3 ] || [ "$output" != "input 1" ]; then
  echo "run gave the status $status and the output '$output'" >&2
  exit 1
fi
