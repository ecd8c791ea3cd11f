# The test driver, and its own tests. `run` also builds the driver as a project of its own.
cmake_minimum_required(VERSION 3.22)
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  project(TenonTestDriver C)
  include(../../plugins/level_zero/Spirv.cmake)
  find_package(OpenCL REQUIRED)
  if(NOT LLVM_SPIRV)
    message(FATAL_ERROR "The test driver needs clang-15 and llvm-spirv-15")
  endif()
else()
  find_package(OpenCL QUIET)
  find_library(LEVEL_ZERO_LOADER ze_loader)
  find_file(POCL_ICD pocl.icd PATHS /etc/OpenCL/vendors)
  if(NOT TARGET tenon_plugin_level_zero OR NOT OpenCL_FOUND OR NOT LEVEL_ZERO_LOADER OR NOT POCL_ICD)
    tenon_drop("the Level Zero test driver" "the plugin's packages, ocl-icd-opencl-dev pocl-opencl-icd")
    return()
  endif()
endif()

add_library(level_zero_driver MODULE
  src/clock.c src/devices.c src/driver.c src/empty_tables.c src/events.c src/images.c src/lists.c
  src/memory.c src/modules.c src/objects.c src/opencl.c src/order.c src/queues.c)
target_compile_definitions(level_zero_driver PRIVATE _GNU_SOURCE LLVM_SPIRV="${LLVM_SPIRV}")
target_link_libraries(level_zero_driver PRIVATE OpenCL::OpenCL)
# It stays mapped when the loader closes it, to look for leaks at exit.
target_link_options(level_zero_driver PRIVATE LINKER:-z,nodelete)
set_target_properties(level_zero_driver PROPERTIES
  C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

if(NOT TARGET tenon_test_support)
  return()
endif()

add_library(level_zero_application STATIC application.c)
target_link_libraries(level_zero_application PUBLIC
  tenon_test_support tenon_level_zero_headers ${LEVEL_ZERO_LOADER} ${CMAKE_DL_LIBS})
add_dependencies(level_zero_application level_zero_driver)

# tenon_add_driver_test(NAME COMMAND... [LABELS ...]): a script test that runs over the driver.
function(tenon_add_driver_test name)
  tenon_add_script_test(${name} ${CMAKE_COMMAND} -E env
    ZE_TEST_DRIVER=$<TARGET_FILE:level_zero_driver>
    TENON_LEVEL_ZERO_CACHE_FOLDER=${PROJECT_BINARY_DIR}/tests/level_zero_modules
    ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/run ${ARGN})
  set_tests_properties(${name} PROPERTIES
    FAIL_REGULAR_EXPRESSION "level_zero_driver: fault;${TENON_LATE_FAILURES}")
endfunction()

# tenon_add_driver_suite(NAME SOURCE... [LIBRARIES ...] [LABELS ...]): as tenon_add_test, over it.
function(tenon_add_driver_suite name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "LIBRARIES;LABELS")
  add_executable(test_${name} ${test_UNPARSED_ARGUMENTS})
  target_link_libraries(test_${name} PRIVATE level_zero_application ${test_LIBRARIES})
  tenon_add_driver_test(${name} $<TARGET_FILE:test_${name}> --jobs 1 LABELS ${test_LABELS})
  tenon_watch_threads(test_${name} ${test_LABELS})
endfunction()

tenon_add_spirv(${CMAKE_CURRENT_BINARY_DIR}/twice ${CMAKE_CURRENT_SOURCE_DIR}/twice.cl)
add_custom_target(level_zero_twice DEPENDS twice.spv)
tenon_add_driver_suite(level_zero_driver_rules rules_test.c)
add_dependencies(test_level_zero_driver_rules level_zero_twice)
target_compile_definitions(test_level_zero_driver_rules PRIVATE
  TWICE="${CMAKE_CURRENT_BINARY_DIR}/twice.spv")
tenon_add_driver_test(level_zero_driver_run ${CMAKE_CURRENT_SOURCE_DIR}/run_test.sh)
