# shellcheck shell=bash
# Assertions for the tests that are scripts.

fail() {
  printf 'FAILED: %s\n' "$*" >&2
  exit 1
}

# needs PROGRAM...: skips the test if one is missing.
needs() {
  local program
  for program; do
    command -v "$program" >/dev/null || { echo "Skipped: $program is missing." && exit 77; }
  done
}

# prints PATTERN COMMAND...: it must succeed, and print a line that matches.
prints() {
  local output
  output=$("${@:2}") || fail "${*:2}: $output"
  grep -qE -- "$1" <<<"$output" || fail "no line matches '$1' in what ${*:2} printed: $output"
}

# refuses STATUS PATTERN COMMAND...: it must exit with that status, and say why.
refuses() {
  local output status=0
  output=$("${@:3}" 2>&1) || status=$?
  ((status == $1)) || fail "${*:3} exited with $status, not $1: $output"
  grep -qE -- "$2" <<<"$output" || fail "no line matches '$2' in what ${*:3} printed: $output"
}
