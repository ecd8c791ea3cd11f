# Compiles the kernel library into a plugin.

# SOURCE_VARIANT is kernels/SOURCE.cl, for one stored type. With _sg, it uses sub-groups.
set(GPU_MODULES attention_f32 attention_f16 blocks_f32 blocks_f16 product_f32 product_f16 rows_f32
  rows_f16)
list(TRANSFORM GPU_MODULES APPEND _sg OUTPUT_VARIABLE with_sub_groups)
list(APPEND GPU_MODULES ${with_sub_groups} bytes_any cast_f32 cast_f64 elementwise_f32
  elementwise_f16 elementwise_f64 integer_any movement_any pool_f32 pool_f16 quantize_any)
set(GPU_KERNELS ${CMAKE_CURRENT_LIST_DIR}/kernels)

# tenon_add_gpu_library(TARGET BACKEND [SPIRV FOLDER]) gives the target the kernels of that backend.
# It embeds them as OpenCL C, or as the files MODULE.spv in FOLDER.
function(tenon_add_gpu_library target backend)
  cmake_parse_arguments(PARSE_ARGV 2 gpu "" "SPIRV" "")
  set(here ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  if(gpu_SPIRV)
    set(form -DFOLDER=${gpu_SPIRV})
    list(TRANSFORM GPU_MODULES REPLACE ".+" "${gpu_SPIRV}/\\0.spv" OUTPUT_VARIABLE inputs)
  else()
    set(form -DFOLDER=${GPU_KERNELS} -DAS_TEXT=ON)
    file(GLOB inputs CONFIGURE_DEPENDS ${GPU_KERNELS}/*)
  endif()
  add_custom_command(OUTPUT embedded.c
    COMMAND ${CMAKE_COMMAND} "-DNAMES=${GPU_MODULES}" ${form} -DOUTPUT=embedded.c -P ${here}/Embed.cmake
    DEPENDS ${inputs} ${here}/Embed.cmake
    VERBATIM)
  file(GLOB sources CONFIGURE_DEPENDS ${here}/*.c ${here}/ops/*.c)
  target_sources(${target} PRIVATE ${sources} ${CMAKE_CURRENT_BINARY_DIR}/embedded.c)
  target_compile_options(${target} PRIVATE "SHELL:-iquote \"${here}\"")
  target_compile_definitions(${target} PRIVATE GPU_BACKEND="${backend}")
  find_package(Threads REQUIRED)
  target_link_libraries(${target} PRIVATE Threads::Threads ${CMAKE_DL_LIBS} m)
endfunction()
