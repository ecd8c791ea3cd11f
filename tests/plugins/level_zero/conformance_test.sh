#!/bin/sh
# `tenon check` passes with these options, and so does every ONNX node case that the backend takes.
#
#   conformance_test.sh NODE_CASES_THAT_IT_TAKES OPTION...
set -eu
taken=$1
shift
tenon=$TENON_BUILD_DIR/bin/tenon
nodes=/usr/share/libonnx-testdata/data/node

# A case may have to wait for PoCL's compiler on a busy machine.
"$tenon" check --timeout 120 "$@"

if [ ! -d $nodes ]; then
  echo "Skipped: install libonnx-testdata." >&2
  exit 77
fi
"$tenon" check --timeout 120 "$@" --onnx $nodes --json |
  jq -e --argjson taken "$taken" '.passed as $passed |
         [.cases[] | select(.outcome == "failed")] | ., $passed, . == [] and $passed >= $taken'
