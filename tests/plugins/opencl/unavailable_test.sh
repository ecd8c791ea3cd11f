#!/bin/sh
# With no library or no driver, `tenon list` gives that reason. A run that does not name the backend
# never opens the library.
set -eu
tenon=$TENON_BUILD_DIR/bin/tenon
model=$TENON_SOURCE_DIR/examples/model

# expect REASON VARIABLE=VALUE
expect() {
  env "$2" "$tenon" list --json | jq -e --arg reason "$1" '
    .backends[] | select(.name == "opencl") | (.available | not) and (.reason | contains($reason))'
}

expect "no OpenCL library" TENON_OPENCL_LOADER=libabsent.so.1
expect "it lacks cl" TENON_OPENCL_LOADER=libc.so.6
expect "no OpenCL driver" OCL_ICD_VENDORS=/nonexistent

# Other plugins may link the real library, so this looks for one of another name.
looks_for_opencl() {
  TENON_OPENCL_LOADER=libabsent.so.1 LD_DEBUG=files "$tenon" run "$model/shapes.onnx" \
    -i "$model/sample.npy" --backend "$1" 2>&1 | grep -c 'file=libabsent'
}

looks_for_opencl opencl
if looks_for_opencl reference; then
  echo "OpenCL is opened for a run that does not use it" >&2
  exit 1
fi
