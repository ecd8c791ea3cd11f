# The opencl plugin's tests. They run on PoCL, in the environment that the Level Zero test driver
# has for it.
if(NOT TARGET tenon_plugin_opencl OR NOT TARGET level_zero_application)
  return()
endif()

find_package(OpenCL REQUIRED)
set(cached ${CMAKE_COMMAND} -E env TENON_OPENCL_CACHE_FOLDER=${CMAKE_CURRENT_BINARY_DIR}/modules)

foreach(suite backend interop)
  add_executable(test_opencl_${suite} ${suite}_test.c)
  target_link_libraries(test_opencl_${suite} PRIVATE tenon_test_support tenon_opencl_headers)
  add_dependencies(test_opencl_${suite} tenon_plugin_opencl tenon_plugin_reference)
  tenon_add_driver_test(opencl_${suite} ${cached} $<TARGET_FILE:test_opencl_${suite}> --jobs 1)
endforeach()
target_link_libraries(test_opencl_interop PRIVATE OpenCL::OpenCL)

add_library(opencl_small_device MODULE small_device.c)
target_link_libraries(opencl_small_device PRIVATE -Wl,--no-as-needed OpenCL::OpenCL ${CMAKE_DL_LIBS})
target_compile_definitions(opencl_small_device PRIVATE _GNU_SOURCE)
target_compile_definitions(test_opencl_backend PRIVATE
  SMALL_DEVICE="$<TARGET_FILE:opencl_small_device>")
add_dependencies(test_opencl_backend opencl_small_device)

add_executable(test_opencl_sub_groups ../level_zero/kernels_test.c)
target_compile_definitions(test_opencl_sub_groups PRIVATE WITH_SUB_GROUPS)
target_link_libraries(test_opencl_sub_groups PRIVATE level_zero_test_support tenon_opencl_headers)
add_dependencies(test_opencl_sub_groups tenon_plugin_opencl)
tenon_add_driver_test(opencl_new_driver ${CMAKE_CURRENT_SOURCE_DIR}/new_driver_test.sh
  $<TARGET_FILE:test_opencl_sub_groups> $<TARGET_FILE:test_opencl_backend> LABELS slow unsanitized)

if(TARGET tenon_cli)
  foreach(name opencl acme)
    tenon_add_fixture(vendors_${name} vendors.c DEFINITIONS NAME="${name}")
    target_include_directories(fixture_vendors_${name} BEFORE PRIVATE ../../compat/1.0/include)
  endforeach()
  tenon_add_script_test(opencl_yielding ${CMAKE_CURRENT_SOURCE_DIR}/yielding_test.sh)
  tenon_add_driver_test(opencl_unavailable ${CMAKE_CURRENT_SOURCE_DIR}/unavailable_test.sh)
  # The launch plans are level_zero's too, whose conformance test is sanitized.
  tenon_add_driver_test(opencl_conformance ${cached}
    ${CMAKE_CURRENT_SOURCE_DIR}/../level_zero/conformance_test.sh 483 --backend opencl --case-count 12
    LABELS unsanitized)
endif()
