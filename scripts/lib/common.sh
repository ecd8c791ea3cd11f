# shellcheck shell=bash
# What every script shares: the project's root, messages, finding tools, and building.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)

say() {
  printf '\n== %s\n' "$*" >&2
}

die() {
  printf '%s: %s\n' "$0" "$*" >&2
  exit 1
}

has() {
  command -v "$1" >/dev/null
}

# Prints the command for a tool: its plain name, or else its newest version, as in clang-tidy-18.
find_tool() {
  if has "$1"; then
    echo "$1"
    return
  fi
  compgen -c "$1-" | grep -E "^$1-[0-9]+\$" | sort -V | tail -n 1 | grep . ||
    die "$1 is missing"
}

# build PRESET [CMAKE_OPTION...]: configures and builds into build/PRESET.
build() {
  say "Building into build/$1"
  (cd "$root" && cmake --preset "$@" && cmake --build --preset "$1")
}
