#!/bin/sh
# With no loader, no driver or no device, `tenon list` gives that reason, and all else works in
# silence.
set -eu
tenon=$TENON_BUILD_DIR/bin/tenon
model=$TENON_SOURCE_DIR/examples/model

# expect REASON COMMAND...: the command starts what follows it in a changed environment.
expect() {
  reason=$1
  shift
  "$@" "$tenon" list --json | jq -e --arg reason "$reason" '
    (.plugins[] | select(.name == "level_zero") | .state == "loaded") and
    (.backends[] | select(.name == "level_zero") | (.available | not) and (.reason | contains($reason)))' ||
    { "$@" "$tenon" list >&2 && exit 1; }
  errors=$("$@" "$tenon" run "$model/shapes.onnx" -i "$model/sample.npy" 2>&1 >/dev/null)
  [ -z "$errors" ] || { echo "$errors" >&2 && exit 1; }
}

expect "no Level Zero loader" env TENON_LEVEL_ZERO_LOADER=libze_absent.so.1
expect "it lacks zeInit" env TENON_LEVEL_ZERO_LOADER=libc.so.6
expect "no Level Zero driver" env ZE_ENABLE_ALT_DRIVERS=libze_absent.so.1
if [ ! -e /dev/dri ] && [ ! -e /dev/dxg ]; then
  expect "no /dev/dri" env -u ZE_ENABLE_ALT_DRIVERS
fi
expect "no GPU device" env ZE_TEST_GPUS=0 ZE_TEST_VPUS=1

if readelf -d "$TENON_BUILD_DIR/lib/tenon/plugins/level_zero.so" | grep libze_; then
  echo "the plugin would not load without the loader" >&2
  exit 1
fi
