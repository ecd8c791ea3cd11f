cmake_minimum_required(VERSION 3.22)
set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type")
project(@NAME@ VERSION 0.1.0 LANGUAGES C DESCRIPTION "A backend for Tenon, on OpenCL")

find_package(Tenon 1.1 REQUIRED)
find_path(OPENCL_INCLUDE_DIR CL/cl.h REQUIRED) # Debian's opencl-c-headers
include(gpu/Gpu.cmake)

tenon_add_plugin(plugin copy.c discover.c driver.c loader.c memory.c plugin.c recorder.c stream.c
  OUTPUT_NAME @NAME@)
tenon_add_gpu_library(plugin @NAME@)
target_compile_definitions(plugin PRIVATE _GNU_SOURCE PLUGIN_VERSION="${PROJECT_VERSION}")
target_include_directories(plugin BEFORE PRIVATE include)
target_include_directories(plugin SYSTEM PRIVATE ${OPENCL_INCLUDE_DIR})

enable_testing()
tenon_check_plugin(plugin --timeout 120) # a case may wait for the driver's compiler
tenon_install_plugin(plugin)
include(Package.cmake)
