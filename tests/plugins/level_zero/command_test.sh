#!/bin/sh
# `tenon run` waits for the device once, and reports a failure that comes while it waits.
set -eu
model=$TENON_SOURCE_DIR/examples/model
set -- "$TENON_BUILD_DIR/bin/tenon" run "$model/shapes.onnx" -i "$model/sample.npy" \
  --backend level_zero --no-fallback

# expect STATUS PATTERN COMMAND...
expect() {
  wanted=$1 pattern=$2 status=0
  shift 2
  output=$("$@" 2>&1) || status=$?
  echo "$output"
  test "$status" = "$wanted"
  echo "$output" | grep -q "$pattern"
}

expect 0 '^level_zero_driver: waits 1$' env ZE_TEST_REPORT=1 "$@"
expect 1 'the device is lost' env ZE_TEST_LOSE_AT=2 "$@"
