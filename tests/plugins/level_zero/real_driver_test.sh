#!/usr/bin/env bash
# Runs whole models through Intel's real driver and compiler, for three generations of GPU. The
# driver writes its commands to a file in place of a device, so it computes no values.
set -euo pipefail
# shellcheck source=scripts/lib/python.sh
source "$TENON_SOURCE_DIR/scripts/lib/python.sh"
# shellcheck source=tests/support/expect.sh
source "$root/tests/support/expect.sh"

tenon=$TENON_BUILD_DIR/bin/tenon
driver=$(cc -print-file-name=libze_intel_gpu.so.1)
[[ -f $driver ]] || { echo "Skipped: install intel-opencl-icd." && exit 77; }
for model in minilm resnet18; do
  get_model $model >/dev/null || { (($? == unavailable)) && exit 77 || exit 1; }
done
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# Only 1 writes a file. Higher values connect to a simulator over the network.
export SetCommandStreamReceiver=1
export NEOReadDebugKeys=1 UseAubStream=0 AUBDumpCaptureFileName=/dev/null
export ZE_ENABLE_ALT_DRIVERS=$driver TENON_LEVEL_ZERO_CACHE_FOLDER=$scratch/modules

run() {
  prints '"level_zero"' "$tenon" run "$@" --backend level_zero --no-fallback --json
}

for platform in tgllp dg2 pvc; do
  export ProductFamilyOverride=$platform
  [[ $platform == tgllp ]] || export HardwareInfoOverride=8x4x16
  rm -rf modules
  run "$model_cache/resnet18.onnx" -i "$model_cache/resnet18.image.npy"
  inputs=()
  for name in input_ids attention_mask token_type_ids; do
    inputs+=(-i "$name=$model_cache/minilm.$name.npy")
  done
  run "$model_cache/minilm.onnx" "${inputs[@]}"

  # The driver takes its own binaries back, and nothing is compiled again.
  before=$(stat -c '%n %i' modules/*)
  run "$model_cache/minilm.onnx" "${inputs[@]}"
  [[ $(stat -c '%n %i' modules/*) == "$before" ]] || fail "$platform compiles a cached module"

  # From the fourth run on, it is given command lists that it has already executed.
  prints '"level_zero"' "$tenon" bench "$model_cache/minilm.onnx" "${inputs[@]}" \
    --backend level_zero --no-fallback --runs 6 --json

  # A device that computes nothing fails the self-test.
  prints '"backend": "(onednn|reference)"' "$tenon" run "$root/examples/model/shapes.onnx" \
    -i "$root/examples/model/sample.npy" --json
done
