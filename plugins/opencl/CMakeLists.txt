# The opencl plugin. `tenon new --kind opencl` copies these sources, and the kernel library.
find_path(TENON_OPENCL_INCLUDE_DIR CL/cl.h)
if(NOT TENON_OPENCL_INCLUDE_DIR)
  tenon_drop("the opencl plugin" opencl-c-headers)
  return()
endif()

# What applications include.
add_library(tenon_opencl_headers INTERFACE)
target_include_directories(tenon_opencl_headers INTERFACE include)
target_include_directories(tenon_opencl_headers SYSTEM INTERFACE ${TENON_OPENCL_INCLUDE_DIR})
install(DIRECTORY include/tenon DESTINATION ${CMAKE_INSTALL_INCLUDEDIR} COMPONENT opencl)

include(${PROJECT_SOURCE_DIR}/sdk/gpu/Gpu.cmake)
tenon_add_bundled_plugin(opencl opencl copy.c discover.c driver.c loader.c memory.c plugin.c recorder.c stream.c)
tenon_add_gpu_library(tenon_plugin_opencl opencl)
# A vendor may have had this name since 1.0. A copy from `tenon new` has its own, and does not yield.
target_compile_definitions(tenon_plugin_opencl PRIVATE PLUGIN_VERSION="${PROJECT_VERSION}"
  TN_YIELDS="1" BACKEND_TRAITS=TN_BACKEND_TRAIT_YIELDS)
target_link_libraries(tenon_plugin_opencl PRIVATE tenon_opencl_headers)
