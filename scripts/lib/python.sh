# shellcheck shell=bash
# Python tools, in a virtual environment under build/, and the published models that they get.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

venv=${TENON_VENV:-$root/build/venv}
python=$venv/bin/python
model_cache=${XDG_CACHE_HOME:-$HOME/.cache}/tenon/models
unavailable=4 # the status for a package or a model that cannot be had, as in get_model.py

# Its pip exists only once it is whole, so an interrupted attempt starts again.
ensure_venv() {
  [[ -x $venv/bin/pip ]] || python3 -m venv --clear "$venv"
}

# pip_install PACKAGE...: needs no network if they are there. A terminal sees what is downloaded.
pip_install() {
  local install=("$python" -m pip install --no-compile --disable-pip-version-check "$@")
  ensure_venv || return "$unavailable"
  if [[ -t 2 ]]; then
    "${install[@]}" --no-index &>/dev/null || "${install[@]}" >&2 || return "$unavailable"
  else
    "${install[@]}" --quiet >&2 || return "$unavailable"
  fi
}

# PyTorch and what exports its models. The usual wheel cannot load without its CUDA libraries, but
# it can without Triton, a compiler for GPUs that would take another gigabyte.
install_exporters() {
  local requirements
  pip_install --no-deps torch torchvision timm || return
  mapfile -t requirements < <("$python" -c '
from importlib.metadata import requires
for package in "torch", "torchvision", "timm":
    print(*requires(package), sep="\n")' | grep -vE '^(triton|torch)|extra ==')
  pip_install --no-warn-conflicts "${requirements[@]}" transformers onnx onnxscript onnxruntime \
    onnxruntime-genai requests scikit-image && install_optimum
}

ensure_exporters() {
  "$python" -m pip show --quiet torch 2>/dev/null || install_exporters
}

# Optimum needs an older Transformers than the rest, so the two have a folder of their own.
install_optimum() {
  [[ -d $venv/optimum ]] && return
  pip_install --no-deps --upgrade --target "$venv/optimum.part" 'optimum-onnx==0.1.*' \
    'optimum==2.1.*' 'transformers==4.57.*' 'tokenizers==0.22.*' 'huggingface_hub<1' &&
    mv "$venv/optimum.part" "$venv/optimum"
}

# get_model NAME [OPTION...]: scripts/get_model.py, into the cache. PyTorch is installed only if
# the script says, with status 3, that it needs it.
get_model() {
  local status=0
  pip_install numpy huggingface_hub sympy 'tokenizers<1' || return
  "$python" "$root/scripts/get_model.py" "$1" "$model_cache" "${@:2}" || status=$?
  if ((status == 3)); then
    say "Installing PyTorch and the exporters into $venv, to make $1"
    install_exporters && "$python" "$root/scripts/get_model.py" "$1" "$model_cache" "${@:2}"
  else
    return "$status"
  fi
}

# run_pytest ARGUMENT...: becomes pytest, with the sanitizer that $TENON_BUILD_DIR was built with.
run_pytest() {
  if grep -q '^CMAKE_C_FLAGS:.*-fsanitize=address' "$TENON_BUILD_DIR/CMakeCache.txt"; then
    # The interpreter has no sanitizer of its own, and frees little at exit. The C++ library must be
    # there when the sanitizer starts, or the first exception in oneDNN would stop it.
    LD_PRELOAD="$(cc -print-file-name=libasan.so) $(cc -print-file-name=libstdc++.so)"
    export LD_PRELOAD PYTHONMALLOC=malloc ASAN_OPTIONS=detect_leaks=0:${ASAN_OPTIONS:-}
    set -- --capture=sys "$@" # or its report would be lost with the process
  fi
  exec "$python" -m pytest "$@"
}
