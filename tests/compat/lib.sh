# shellcheck shell=bash
# What the compatibility tests share. Each starts in an empty folder, with today's headers in include/.
set -euo pipefail
# shellcheck source=scripts/lib/abi.sh
source "$TENON_SOURCE_DIR/scripts/lib/abi.sh"

built=$TENON_BUILD_DIR
future=$built/tests/compat/future
model=("$root/examples/model/shapes.onnx" "$root/examples/model/sample.npy")
read -ra flags <<<"${TENON_C_FLAGS:-}"

umask 022
scratch=$(mktemp -d "$built/tests/scratch-XXXXXX")
trap 'rm -rf "$scratch"' EXIT
cd "$scratch" || exit
unset TENON_PLUGIN_PATH LD_LIBRARY_PATH
copy_headers include
today=$(abi_version include)
next=$(abi_version "$future/include")
export today next

# build_programs RELEASE INCLUDE_FOLDER OUT: that release's plugins and application, from those headers.
build_programs() {
  local source sources=$root/tests/compat/$1 options=(-O1 "${flags[@]}" -I"$2")
  mkdir -p "$3/plugins"
  for source in "$sources"/plugins/*; do
    local compiler=(cc -std=c11) name=${source##*/}
    [[ $source != *.cpp ]] || compiler=(c++ -std=c++11)
    "${compiler[@]}" "${options[@]}" -shared -fPIC -fvisibility=hidden "$source" \
      -Wl,--version-script="$root/abi/plugin.map" -o "$3/plugins/${name%.*}.so"
  done
  cc -std=c11 "${options[@]}" "$sources/application.c" -o "$3/application" \
    -L"$built/lib" -ltenon -ltenon-onnx
}

# run_programs APPLICATION_FROM PLUGINS_FROM LIBRARY_PATH ABI: they must work, in a host of that ABI.
run_programs() {
  prints "^all is well on ABI $4\$" \
    env LD_LIBRARY_PATH="$3" "$1/application" "$PWD/$2/plugins" "${model[@]}"
}

# shellcheck source=tests/support/expect.sh
source "$root/tests/support/expect.sh"
