# The level_zero plugin. Its kernels are compiled to SPIR-V here, and embedded.
find_path(LEVEL_ZERO_INCLUDE_DIR level_zero/ze_api.h)
include(Spirv.cmake)
if(NOT LEVEL_ZERO_INCLUDE_DIR OR NOT OPENCL_CLANG OR NOT LLVM_SPIRV)
  tenon_drop("the level_zero plugin" "libze-dev clang-15 llvm-spirv-15")
  return()
endif()

include(${PROJECT_SOURCE_DIR}/sdk/gpu/Gpu.cmake)
set(folder ${CMAKE_CURRENT_BINARY_DIR}/modules)
file(MAKE_DIRECTORY ${folder})
file(GLOB headers CONFIGURE_DEPENDS ${GPU_KERNELS}/*.h)
foreach(module IN LISTS GPU_MODULES)
  string(REGEX MATCH "^([^_]+)_([^_]+)(_sg)?$" parts ${module})
  tenon_add_spirv(${folder}/${module} ${GPU_KERNELS}/${CMAKE_MATCH_1}.cl
    OPTIONS -DSTORE_${CMAKE_MATCH_2} $<$<BOOL:${CMAKE_MATCH_3}>:-DGPU_SUB_GROUPS> DEPENDS ${headers})
endforeach()

# What applications include.
add_library(tenon_level_zero_headers INTERFACE)
target_include_directories(tenon_level_zero_headers INTERFACE include)
target_include_directories(tenon_level_zero_headers SYSTEM INTERFACE ${LEVEL_ZERO_INCLUDE_DIR})
install(DIRECTORY include/tenon DESTINATION ${CMAKE_INSTALL_INCLUDEDIR} COMPONENT level_zero)

tenon_add_bundled_plugin(level_zero level_zero
  backend.c clock.c copy.c discover.c driver.c event.c loader.c memory.c plugin.c readings.c
  stream.c tracker.c)
tenon_add_gpu_library(tenon_plugin_level_zero level_zero SPIRV ${folder})
target_link_libraries(tenon_plugin_level_zero PRIVATE tenon_level_zero_headers)
