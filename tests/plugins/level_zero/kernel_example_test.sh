#!/usr/bin/env bash
# The example's kernel takes over its node of a running model, moves no data, and conforms.
set -euo pipefail
# shellcheck source=tests/support/expect.sh
source "$TENON_SOURCE_DIR/tests/support/expect.sh"

"$TENON_SOURCE_DIR/examples/level_zero_kernel/show" "$TENON_BUILD_DIR" | diff - <(
  cat <<'END'
loop: Softmax on level_zero, by level_zero; 0 transfers; class 2 scores 1.0000
$ install my_softmax.so FOLDER
  the watcher has loaded 'my_softmax'
loop: Softmax on level_zero, by my_softmax; 0 transfers; class 2 scores 1.0000
$ rm FOLDER/my_softmax.so
  the watcher has unloaded 'my_softmax'
loop: Softmax on level_zero, by level_zero; 0 transfers; class 2 scores 1.0000
END
)
prints '^[1-9][0-9]* passed, 0 failed' "$TENON_BUILD_DIR/bin/tenon" check --timeout 120 \
  --plugin "$TENON_BUILD_DIR/examples/level_zero_kernel/my_softmax.so"
