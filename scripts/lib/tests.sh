# shellcheck shell=bash
# Runs a preset's tests, and shows those that were skipped.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# Prints the skips in a JUnit report of ctest's: whole tests, and single ones of a Criterion suite.
# Criterion calls a test that a filter leaves to another run disabled. None is so by itself, which
# tests/structure/layers checks.
list_skips() {
  sed -nE '/: Test is disabled$/d
           s/.*<testcase name="([^"]*)".*status="(notrun|disabled)".*/\1/p
           s/.*\[SKIP\] (.*)/\1/p' "$1"
}

# run_tests PRESET [CTEST_OPTION...]. If TENON_FORBID_SKIPS is set, a skipped test fails it.
run_tests() {
  local report=$root/build/$1/junit.xml skips
  say "Testing build/$1"
  # Criterion mentions a skip only when it is verbose, and ctest cuts long output short.
  (cd "$root" && CRITERION_VERBOSITY_LEVEL=1 ctest --preset "$@" --no-tests=error \
    --test-output-size-passed 10000000 --output-junit "$report")
  skips=$(list_skips "$report")
  if [[ -n $skips ]]; then
    say "Skipped"
    echo "$skips" >&2
    [[ -z ${TENON_FORBID_SKIPS:-} ]] || die "no test may be skipped here"
  fi
}
