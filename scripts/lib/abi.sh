# shellcheck shell=bash
# Describes today's interface: for a new baseline, and for comparing with the old ones.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# copy_headers FOLDER: all public headers, as they are installed.
copy_headers() {
  local folder
  mkdir -p "$1"
  for folder in abi host/include host/onnx/include sdk/include plugins/{level_zero,opencl}/include; do
    cp -r "$root/$folder/tenon" "$1"
  done
}

# abi_version INCLUDE_FOLDER: prints MAJOR.MINOR.
abi_version() {
  sed -n 's/^#define TN_ABI_M\(AJ\|IN\)OR //p' "$1/tenon/abi/base.h" | paste -sd .
}

# describe_library FILE: its symbols and their functions' types, for abidiff. It needs debugging
# information. Every struct is left opaque, by naming a folder of headers that defines none: abidiff
# cannot tell a field that was appended from one that was moved, so the assertions judge those.
describe_library() {
  readelf --sections "$1" | grep -F .debug_info >/dev/null || die "$1 was built without -g"
  abidw --exported-interfaces-only --drop-undefined-syms --drop-private-types \
    --headers-dir "$root/abi/baseline" --no-architecture --no-comp-dir-path --no-corpus-path \
    --no-elf-needed --no-parameter-names --no-show-locs --short-locs "$1"
}
