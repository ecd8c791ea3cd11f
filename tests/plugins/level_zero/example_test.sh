#!/bin/sh
# The image example gets every frame right, and more frames cost no transfer and no wait.
set -eu
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

for frames in 1 12; do
  ZE_TEST_REPORT=1 "$1" "$TENON_SOURCE_DIR/examples/model/shapes.onnx" $frames \
    >"$scratch/frames" 2>"$scratch/report" || { cat "$scratch"/* >&2 && exit 1; }
  test "$(grep -c '^frame' "$scratch/frames")" = $frames
  grep -E ' (uploads|downloads|waits) ' "$scratch/report" >"$scratch/$frames"
done
diff "$scratch/1" "$scratch/12"
# The application's own, at the very end.
grep -x 'level_zero_driver: downloads 1' "$scratch/12"
