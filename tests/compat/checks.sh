# shellcheck shell=bash
# The checks against the baselines in abi/baseline. Each says what changed, and fails.

# shellcheck source=tests/compat/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

baselines=("$root"/abi/baseline/*/)

# Prints the rules that every struct keeps, new ones included, as C.
struct_rules() {
  local headers
  mapfile -t headers < <(cd "$1" && find tenon -name '*.h' ! -name plugin.h ! -path 'tenon/sdk/*')
  printf '#include <%s>\n' "${headers[@]}"
  (cd "$1" && grep -hoP 'struct \K\w+(?= \{)' "${headers[@]}") | while read -r name; do
    echo "_Static_assert(offsetof($name, size) == 0 && sizeof((($name *)0)->size) == 4 &&"
    echo "  sizeof($name) % 8 == 0, \"$name must start with its size, a multiple of 8\");"
  done
}

# check_headers INCLUDE_FOLDER [COMPILER]. With no padding, a new field can lie only at the end.
check_headers() {
  local baseline compile=("${2:-cc}" -std=c11 -D_GNU_SOURCE -fsyntax-only -I"$1")
  for baseline in "${baselines[@]}"; do
    "${compile[@]}" "$baseline/layout.c" "$baseline/sdk.c" || return
  done
  struct_rules "$1" | "${compile[@]}" -Werror=padded -xc -
}

# Prints NAME@NODE for each symbol that a description defines. Newer versions of abidw also list
# those that it uses.
symbols_of() {
  grep -F "is-defined='yes'" "$1" |
    sed -n "s/.*<elf-symbol name='\([^']*\)'\( version='\([^']*\)'\)\?.*/\1@\3/p" | sort
}

# check_library NAME FILE
check_library() {
  local baseline symbol nodes
  describe_library "$2" >today.abi || return
  for baseline in "${baselines[@]}"; do
    abidiff --no-default-suppression --no-added-syms --suppressions "$root/abi/baseline/foreign.supp" \
      "$baseline/$1.abi" today.abi || return
    # A program that needs a released node must find all of it in that release.
    nodes=" $(symbols_of "$baseline/$1.abi" | cut -d @ -f 2 | sort -u | paste -sd ' ') "
    # Only the worker of the same build uses the private node.
    for symbol in $(comm -13 <(symbols_of "$baseline/$1.abi") <(symbols_of today.abi) |
      grep -v '^tni_.*@TENON_PRIVATE$'); do
      if [[ $symbol != *@TENON_1.* || $nodes == *" ${symbol#*@} "* ]]; then
        echo "$symbol is new, and must be in a new version node" >&2
        return 1
      fi
    done
  done
}

# check_schemas FILE: what write_schemas printed.
check_schemas() {
  local baseline
  for baseline in "${baselines[@]}"; do
    awk 'NR == FNR { missing[$0]; if ($6 >= revision[$1]) revision[$1] = $6 + 0; next }
         $0 in missing { delete missing[$0]; next }
         $1 in revision && !($6 > revision[$1] && $7 == "optional") {
           print "not optional, or not of a new revision: " $0; failed = 1
         }
         END { for (line in missing) { print "gone or changed: " line; failed = 1 }; exit failed }' \
      "$baseline/ops.txt" "$1" >&2 || return
  done
}

write_schemas() {
  "$built/tests/bin/write_schemas" "$built/lib/tenon/plugins/reference.so"
}
