#!/usr/bin/env bash
# Checks sub-groups and command buffers, which need a newer PoCL. That goes into build/pocl.
#
#   new_driver_test.sh KERNELS_SUITE BACKEND_SUITE
set -euo pipefail
# shellcheck source=scripts/lib/common.sh
source "$TENON_SOURCE_DIR/scripts/lib/common.sh"

prefix=$root/build/pocl
icd=$prefix/etc/OpenCL/vendors/pocl.icd
if [[ ! -e $icd ]] && ! micromamba create --yes --quiet --prefix "$prefix" --override-channels \
  --channel conda-forge 'pocl-cpu=7.*'; then
  echo "Skipped: PoCL 7 cannot be installed without micromamba."
  exit 77
fi
export OCL_ICD_VENDORS=$icd POCL_CACHE_DIR=$prefix/cache TENON_OPENCL_CACHE_BYTES=0
# A sub-group is a whole work-group there, unless a kernel asks for less.
POCL_EXTRA_BUILD_FLAGS='-Dkernel=__attribute__((intel_reqd_sub_group_size(8)))__kernel' \
  "$1" --jobs 1 --filter 'kernels/@(infinities*|*one_row*|*4_bit_w*|reductions|softmax*|attention*)'
"$2" --jobs 1 --filter 'backend/a_warm_run*'
