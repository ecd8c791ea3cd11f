#!/usr/bin/env bash
# Gets the published models, and runs the suite that is given on them.
set -euo pipefail
# shellcheck source=scripts/lib/python.sh
source "$(dirname "$0")/../../../scripts/lib/python.sh"

for model in minilm resnet18; do
  status=0
  get_model $model || status=$?
  if ((status == unavailable)); then
    echo "Skipped: a Python package or the model cannot be downloaded." >&2
    exit 77
  fi
  ((status == 0)) || exit $status
done
MODEL_FOLDER=$model_cache exec "$1" --jobs 1
