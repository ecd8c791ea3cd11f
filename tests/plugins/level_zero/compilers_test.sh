#!/bin/sh
# Every module is valid SPIR-V, calls nothing undefined, and compiles for three generations of
# Intel GPU without a warning, which is how ocloc reports a register spill.
set -eu
modules=$TENON_BUILD_DIR/plugins/level_zero/modules
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

fail() {
  echo "$*" >&2
  exit 1
}

# Prints what ocloc says besides its usual lines.
complaints() {
  { ocloc compile -spirv_input -file "$1" -device "$2" -options -cl-fp32-correctly-rounded-divide-sqrt 2>&1 || echo "ocloc failed"; } |
    grep -v -e '^Compilation from IR' -e '^Build succeeded' -e '^$' || true
}

complaints "$1" tgllp | grep -q spill || fail "ocloc does not report the spill in $1"

set -- "$modules"/*.spv
example=$TENON_BUILD_DIR/examples/level_zero_kernel/softmax.spv
[ ! -e "$example" ] || set -- "$@" "$example" # it is left out with the ONNX importer

for module; do
  spirv-val --target-env opencl2.2 "$module"
  spirv-dis "$module" >text
  if grep 'LinkageAttributes.*Import' text | grep -v __spirv_BuiltIn; then
    fail "$module calls a function that it does not define"
  fi
  for device in tgllp dg2 pvc; do
    said=$(
      # These two have no float64, and get such modules only where the driver emulates it.
      if [ $device != pvc ] && grep -q 'OpCapability Float64' text; then
        case $module in
        *_f64.spv) export IGC_EnableDPEmulation=1 OverrideDefaultFP64Settings=1 ;;
        esac
      fi
      complaints "$module" $device
    )
    [ -z "$said" ] || fail "$module for $device: $said"
  done
done
