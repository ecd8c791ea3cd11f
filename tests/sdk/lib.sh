# shellcheck shell=bash
# What the SDK's tests share. Each starts in an empty folder, with the installed Tenon on its PATH.
set -euo pipefail
# shellcheck source=tests/support/expect.sh
source "$TENON_SOURCE_DIR/tests/support/expect.sh"

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
installed=$(readlink -e "$TENON_BUILD_DIR/tests/sdk/installed") # by ./prefix
prefix=$installed/prefix
examples=$prefix/share/doc/tenon/examples
sample=("$examples/model/shapes.onnx" "$examples/model/sample.npy")

cd "$(mktemp -d "$installed/test.XXXXXX")" || exit
unset TENON_PLUGIN_PATH LD_LIBRARY_PATH CMAKE_PREFIX_PATH
export PATH=$prefix/bin:$PATH PKG_CONFIG_PATH=$prefix/$TENON_LIBDIR/pkgconfig CMAKE_GENERATOR=Ninja
umask 022

# build SOURCE BUILD [CMAKE_OPTION...], with warnings as errors.
build() {
  local warnings="-Wall -Wextra -Wshadow -Werror"
  CFLAGS="$warnings ${CFLAGS:-}" CXXFLAGS="$warnings ${CXXFLAGS:-}" cmake -S "$1" -B "$2" "${@:3}"
  cmake --build "$2"
}

# The project's own ctest, which runs `tenon check`.
passes_check() {
  ctest --test-dir "$1" --output-on-failure --no-tests=error
}

# passes_isolated FILE [OPTION]...
passes_isolated() {
  prints '^[1-9][0-9]* passed, 0 failed' tenon check --isolate "$@"
}

# sees_the_triangle PROGRAM [BACKEND]: a build of examples/classify, on the embedded model.
sees_the_triangle() {
  prints '^class 2 scores 1\.00$' "$1" "${sample[@]}" "${@:2}"
}

# encode MESSAGE: from Protocol Buffers' text form to one of ONNX's messages.
encode() {
  protoc-c --proto_path="${TENON_ONNX_PROTO%/*}" --encode="onnx.$1" "$TENON_ONNX_PROTO"
}

export here
