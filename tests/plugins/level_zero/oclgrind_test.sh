#!/bin/sh
# Runs the suites that are given on Oclgrind, with the plugin's own launches. It must find no race,
# overrun or divergent barrier, and must have run every kernel of every module.
set -eu
unset CRITERION_VERBOSITY_LEVEL # any line that is not expected counts as a complaint
modules=$TENON_BUILD_DIR/plugins/level_zero/modules
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

fail() {
  echo "$*" >&2
  exit 1
}

# simulate MODULES SUITE [OPTION]...
simulate() {
  sources=$1
  shift
  ZE_TEST_SOURCES="$sources/*.spv" oclgrind --data-races --uniform-writes --max-errors 5 "$@" --jobs 1
}

for suite in "$@"; do
  simulate "$modules" "$suite" >>"$scratch/log" 2>&1 || echo "$suite failed" >>"$scratch/log"
done
if grep -v -e '^level_zero_driver: simulating' -e 'Synthesis: ' -e '^$' "$scratch/log" >&2; then
  fail "Oclgrind has complaints"
fi

for module in "$modules"/*.spv; do
  case $module in *_sg.spv) continue ;; esac # Oclgrind has no sub-groups: see opencl_new_driver
  for kernel in $(spirv-dis "$module" | sed -n 's/.*OpEntryPoint Kernel[^"]*"\([^"]*\)".*/\1/p'); do
    grep -qxF "level_zero_driver: simulating ${module%.spv}.cl $kernel" "$scratch/log" ||
      fail "no test runs $kernel of $module"
  done
done

# The same check must notice when the barriers are taken out.
cp "$modules"/product_* "$modules"/movement_* "$scratch"
sed -i '/^ *barrier(/d' "$scratch/product_f32.cl"
simulate "$scratch" "$1" --filter kernels/convolutions >"$scratch/log" 2>&1 || true
grep -q 'data race' "$scratch/log" || fail "Oclgrind misses a race that was planted"
