# The level_zero plugin's tests. All but the compilers' run over the test driver.
if(NOT TARGET level_zero_application)
  return()
endif()

add_library(level_zero_test_support STATIC gpu.c)
target_link_libraries(level_zero_test_support PUBLIC level_zero_application)
add_dependencies(level_zero_test_support tenon_plugin_level_zero tenon_plugin_reference)

foreach(suite cache fusion intel interop kernels runs)
  tenon_add_driver_suite(level_zero_${suite} ${suite}_test.c LIBRARIES level_zero_test_support)
endforeach()
add_library(level_zero_compiler SHARED compiler.c)
set_target_properties(level_zero_compiler PROPERTIES
  OUTPUT_NAME igc SOVERSION 2 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(test_level_zero_cache PRIVATE COMPILER="$<TARGET_FILE:level_zero_compiler>")
add_dependencies(test_level_zero_cache level_zero_compiler)
foreach(suite device faults timestamps)
  tenon_add_driver_suite(level_zero_${suite} ${suite}_test.c LIBRARIES level_zero_test_support
    LABELS threads)
endforeach()
tenon_add_test(level_zero_clock clock_test.c ${PROJECT_SOURCE_DIR}/plugins/level_zero/clock.c)
target_include_directories(test_level_zero_clock PRIVATE ${PROJECT_SOURCE_DIR}/plugins)

if(TARGET tenon_cli)
  tenon_add_driver_suite(level_zero_profile profile_test.c LIBRARIES tenon_test_command)
  add_dependencies(test_level_zero_profile tenon_plugin_level_zero)
  tenon_add_driver_test(level_zero_unavailable ${CMAKE_CURRENT_SOURCE_DIR}/unavailable_test.sh)
  tenon_add_driver_test(level_zero_command ${CMAKE_CURRENT_SOURCE_DIR}/command_test.sh)
  set(conformance ${CMAKE_CURRENT_SOURCE_DIR}/conformance_test.sh)
  # A sanitized build runs only the first cases of each group.
  if(CMAKE_C_FLAGS MATCHES "-fsanitize")
    set(case_count --case-count 12)
  endif()
  tenon_add_driver_test(level_zero_conformance ${conformance} 483 --backend level_zero ${case_count}
    LABELS thorough)
  # It declines the float64 cases.
  tenon_add_driver_test(level_zero_conformance_of_the_lesser_gpu ${conformance} 468
    --backend level_zero:1 --seed 2 --case-count 24 LABELS slow)
  tenon_add_driver_test(level_zero_example ${CMAKE_CURRENT_SOURCE_DIR}/example_test.sh
    $<TARGET_FILE:level_zero_image>)
  tenon_add_driver_test(level_zero_kernel_example
    ${CMAKE_CURRENT_SOURCE_DIR}/kernel_example_test.sh)
  tenon_add_driver_test(level_zero_misplaced ${PROJECT_SOURCE_DIR}/tests/examples/misplaced level_zero)

  tenon_add_driver_suite(level_zero_native native_test.c LIBRARIES level_zero_test_support
    LABELS threads)
  target_compile_definitions(test_level_zero_native PRIVATE
    EXAMPLE="$<TARGET_FILE:example_gpu_softmax>"
    TWICE="${PROJECT_BINARY_DIR}/tests/level_zero_driver/twice.spv")
  add_dependencies(test_level_zero_native example_gpu_softmax level_zero_twice)

  tenon_add_driver_suite(level_zero_embedded_model embedded_test.c
    LIBRARIES level_zero_test_support Tenon::onnx)
  add_executable(test_level_zero_published published_test.c)
  target_link_libraries(test_level_zero_published PRIVATE level_zero_test_support Tenon::onnx)
  tenon_add_driver_test(level_zero_published_models ${CMAKE_CURRENT_SOURCE_DIR}/published_test.sh
    $<TARGET_FILE:test_level_zero_published> LABELS slow)
  set_tests_properties(level_zero_published_models PROPERTIES ${TENON_EARLY_IN_PYTHON})
endif()

find_program(SPIRV_VAL spirv-val)
find_program(OCLOC ocloc)
find_program(OCLGRIND oclgrind)
if(NOT SPIRV_VAL OR NOT OCLOC OR NOT OCLGRIND)
  tenon_drop("the checks of the Level Zero kernels" "spirv-tools intel-opencl-icd oclgrind")
  return()
endif()

tenon_add_spirv(${CMAKE_CURRENT_BINARY_DIR}/spills ${CMAKE_CURRENT_SOURCE_DIR}/spills.cl)
add_custom_target(level_zero_spills ALL DEPENDS spills.spv)
# Neither learns anything from a sanitized build, and Oclgrind has to be loaded before a sanitizer.
tenon_add_script_test(level_zero_compilers ${CMAKE_CURRENT_SOURCE_DIR}/compilers_test.sh
  ${CMAKE_CURRENT_BINARY_DIR}/spills.spv LABELS thorough unsanitized)
tenon_add_driver_test(level_zero_oclgrind ${CMAKE_CURRENT_SOURCE_DIR}/oclgrind_test.sh
  $<TARGET_FILE:test_level_zero_kernels> $<TARGET_FILE:test_level_zero_fusion> LABELS unsanitized)
if(TARGET tenon_cli)
  tenon_add_script_test(level_zero_real_driver ${CMAKE_CURRENT_SOURCE_DIR}/real_driver_test.sh
    LABELS slow unsanitized)
  set_tests_properties(level_zero_real_driver PROPERTIES ${TENON_EARLY_IN_PYTHON})
endif()
