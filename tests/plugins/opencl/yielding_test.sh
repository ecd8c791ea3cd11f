#!/usr/bin/env bash
# The bundled plugin and backend give way to a vendor's of that name, whichever is loaded first.
set -euo pipefail
# shellcheck source=tests/support/expect.sh
source "$TENON_SOURCE_DIR/tests/support/expect.sh"

tenon=$TENON_BUILD_DIR/bin/tenon
ours=$TENON_BUILD_DIR/lib/tenon/plugins/opencl.so
for name in opencl acme; do
  theirs=$TENON_BUILD_DIR/tests/fixtures/vendors_$name.so
  for order in "$theirs:$ours" "$ours:$theirs"; do
    call=("$tenon" call Exp float32:1 --plugin "${order%:*}" --plugin "${order#*:}" --backend opencl)
    prints '\b7$' "${call[@]}" --flag opencl.loader=4
    [[ -z $("${call[@]}" 2>&1 >/dev/null) ]] || fail "it warns with $order"
  done
done
