cmake_minimum_required(VERSION 3.22)
if(NOT TARGET Tenon::sdk) # on its own, against an installed Tenon
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type")
  project(level_zero_kernel LANGUAGES C)
  find_package(Tenon 1.1 REQUIRED COMPONENTS onnx)
  find_package(Threads REQUIRED)
  find_path(LEVEL_ZERO_INCLUDE_DIR level_zero/ze_api.h REQUIRED)
  find_library(LEVEL_ZERO_LOADER ze_loader REQUIRED)
  include_directories(SYSTEM ${LEVEL_ZERO_INCLUDE_DIR})
  # The compiler and the translator must be of one version of LLVM.
  find_program(LLVM_SPIRV NAMES llvm-spirv-15 llvm-spirv-17 llvm-spirv-18 llvm-spirv-19 llvm-spirv
    REQUIRED)
  string(REGEX MATCH "-[0-9]+$" version ${LLVM_SPIRV})
  find_program(OPENCL_CLANG clang${version} REQUIRED)
else()
  find_library(LEVEL_ZERO_LOADER ze_loader)
  if(NOT TARGET tenon_plugin_level_zero OR NOT TARGET tenon_onnx OR NOT LEVEL_ZERO_LOADER)
    return()
  endif()
endif()

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples/level_zero_kernel)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples/level_zero_kernel)

# LLVM's own passes make code that the translator rejects; the driver optimises anyway.
set(spirv ${CMAKE_CURRENT_BINARY_DIR}/softmax.spv)
add_custom_command(OUTPUT ${spirv}
  BYPRODUCTS softmax.bc
  COMMAND ${OPENCL_CLANG} -c -target spir64 -cl-std=CL1.2 -O2 -Xclang -disable-llvm-passes
          -emit-llvm ${CMAKE_CURRENT_SOURCE_DIR}/softmax.cl -o softmax.bc
  COMMAND ${LLVM_SPIRV} --spirv-max-version=1.2 softmax.bc -o ${spirv}
          --preserve-ocl-kernel-arg-type-metadata-through-string
  DEPENDS softmax.cl
  VERBATIM)

tenon_add_plugin(example_gpu_softmax plugin.c OUTPUT_NAME my_softmax)
set_source_files_properties(plugin.c PROPERTIES OBJECT_DEPENDS ${spirv})
target_compile_definitions(example_gpu_softmax PRIVATE SPIRV_FILE="${spirv}")
target_link_libraries(example_gpu_softmax PRIVATE ${LEVEL_ZERO_LOADER} Threads::Threads)

add_executable(example_gpu_loop loop.c)
target_link_libraries(example_gpu_loop PRIVATE Tenon::tenon Tenon::onnx)
set_target_properties(example_gpu_loop PROPERTIES OUTPUT_NAME loop)

if(TARGET tenon_plugin_level_zero)
  target_link_libraries(example_gpu_softmax PRIVATE tenon_level_zero_headers)
  add_dependencies(example_gpu_loop tenon_plugin_level_zero tenon_plugin_reference)
endif()
