# Found by hand: oneDNN's own CMake package aborts unless OpenCL's development files are installed.
# To choose another installation, set TENON_DNNL_ROOT to its prefix.
find_path(TENON_DNNL_INCLUDE_DIR oneapi/dnnl/dnnl.h HINTS ${TENON_DNNL_ROOT}/include)
find_library(TENON_DNNL_LIBRARY dnnl HINTS ${TENON_DNNL_ROOT}/lib)
if(NOT TENON_DNNL_INCLUDE_DIR OR NOT TENON_DNNL_LIBRARY)
  tenon_drop("the onednn plugin" libdnnl-dev)
  return()
endif()

include(CheckCSourceCompiles)
set(CMAKE_REQUIRED_INCLUDES ${TENON_DNNL_INCLUDE_DIR})
check_c_source_compiles([[
  #include <oneapi/dnnl/dnnl.h>
  int main(void) { return dnnl_softmax_accurate; }]] TENON_DNNL_IS_RECENT)
if(NOT TENON_DNNL_IS_RECENT)
  tenon_drop("the onednn plugin" "libdnnl-dev 2.6 or later")
  return()
endif()

tenon_add_bundled_plugin(onednn onednn
  backend.c elementwise.c plugin.c weights.c
  compute/attention.c compute/chain.c compute/depthwise.c compute/dilated.c compute/direct.c
  compute/gemm.c compute/im2col.c compute/pack.c compute/passes.c compute/pool.c
  compute/share.c compute/sum.c compute/winograd.c
  fusion/attention.c fusion/claim.c
  program/bytes.c program/chains.c program/compiler.c program/drafts.c program/joins.c
  program/layer.c program/layer_integer.c program/layer_library.c program/layer_own.c
  program/norms.c program/pools.c program/program.c program/regions.c program/roles.c
  program/steps.c program/tensors.c
  kernels/activation.c kernels/attention.c kernels/binary.c kernels/blocks.c kernels/conv.c
  kernels/gather.c kernels/integer.c kernels/kernel.c kernels/linear.c kernels/lines.c
  kernels/lrn.c kernels/matmul.c kernels/normalize.c kernels/quantize.c kernels/reduce.c
  kernels/resize.c kernels/rotary.c kernels/unary.c
  library/compat.c library/operand.c library/parts.c library/piece.c library/primitive.c
  library/process.c library/slices.c library/stage.c library/weighted.c)
target_include_directories(tenon_plugin_onednn PRIVATE .)
target_include_directories(tenon_plugin_onednn SYSTEM PRIVATE ${TENON_DNNL_INCLUDE_DIR})
target_link_libraries(tenon_plugin_onednn PRIVATE ${TENON_DNNL_LIBRARY} ${CMAKE_DL_LIBS} m)
# Their loops over bytes and doubles are left to the compiler.
set_source_files_properties(kernels/integer.c kernels/quantize.c library/slices.c program/bytes.c
  vector/convert.c vector/sums.c PROPERTIES COMPILE_OPTIONS "-ftree-vectorize;$<$<C_COMPILER_ID:GNU>:-funswitch-loops>")

# The vector code is compiled once for each instruction set, and the backend chooses when it starts.
function(add_vector_code isa)
  add_library(tenon_onednn_${isa} OBJECT
    vector/codes.c vector/convert.c vector/copy.c vector/depthwise.c vector/elementwise.c
    vector/extremes.c vector/multiply.c vector/rows.c vector/sums.c vector/table.c
    vector/winograd.c)
  target_link_libraries(tenon_onednn_${isa} PRIVATE tenon_sdk)
  target_include_directories(tenon_onednn_${isa} PRIVATE . ../common)
  target_compile_options(tenon_onednn_${isa} PRIVATE -fno-math-errno ${ARGN})
  target_link_libraries(tenon_plugin_onednn PRIVATE tenon_onednn_${isa})
endfunction()

add_vector_code(portable -ffp-contract=fast)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_vector_code(avx2 -DVECTOR_AVX2 -mavx2 -mfma -mf16c)
  add_vector_code(avx512 -DVECTOR_AVX512 -mavx512f -mavx512dq -mavx512vl -mavx512bw -mfma)
  target_sources(tenon_plugin_onednn PRIVATE processor/x86/processor.c)
else()
  target_sources(tenon_plugin_onednn PRIVATE processor/portable.c)
endif()
