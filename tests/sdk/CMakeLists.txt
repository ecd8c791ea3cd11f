# The helpers, and then the SDK as a vendor meets it: installed, and away from the source tree.
tenon_add_test(sdk_disk_cache disk_cache.c)
tenon_add_test(sdk_pool pool.c LABELS threads)

if(NOT TARGET tenon_cli)
  return()
endif()

set(templates ${PROJECT_SOURCE_DIR}/sdk/templates)
set(examples ${PROJECT_SOURCE_DIR}/examples)

# The scripts build these as projects of their own. Here they meet our warnings and the linter.
add_library(tenon_sdk_samples OBJECT
  ${templates}/kernel/plugin.c ${templates}/ops/plugin.c ${templates}/ops/cases.c
  ${templates}/backend/device.c ${templates}/backend/driver.c ${templates}/backend/kernels.c
  ${templates}/backend/plugin.c ${examples}/classify/main.c ${examples}/gelu/plugin.c every_attribute.c)
target_link_libraries(tenon_sdk_samples PRIVATE Tenon::sdk Tenon::onnx)
tenon_add_fixture(sdk_matmul ${examples}/matmul/plugin.c)
tenon_add_fixture(sdk_accel ${examples}/accelerator/plugin.c ${examples}/accelerator/program.c)

# A sanitized libtenon cannot serve the scripts' own builds, so there the examples are checked here.
if(CMAKE_C_FLAGS MATCHES "-fsanitize")
  tenon_check_plugin(fixture_sdk_matmul)
  tenon_check_plugin(fixture_sdk_accel --case quantized_dense
    --flag accel.cache_dir=${CMAKE_CURRENT_BINARY_DIR}/cache)
endif()

function(add_sdk_test name)
  tenon_add_script_test(sdk_${name} ${CMAKE_CURRENT_SOURCE_DIR}/${ARGN})
  set_property(TEST sdk_${name} APPEND PROPERTY LABELS unsanitized)
  set_property(TEST sdk_${name} APPEND PROPERTY ENVIRONMENT
    TENON_LIBDIR=${CMAKE_INSTALL_LIBDIR} TENON_ONNX_PROTO=${TENON_ONNX_PROTO})
  set_property(TEST sdk_${name} PROPERTY FIXTURES_REQUIRED installed)
endfunction()

add_sdk_test(install prefix install)
add_sdk_test(uninstall prefix remove)
set_tests_properties(sdk_install PROPERTIES FIXTURES_REQUIRED "" FIXTURES_SETUP installed)
set_tests_properties(sdk_uninstall PROPERTIES FIXTURES_REQUIRED "" FIXTURES_CLEANUP installed)

foreach(name accelerator applications cases command debian examples headers languages readme)
  add_sdk_test(${name} ${name})
endforeach()
add_sdk_test(guide guide LABELS thorough)
add_sdk_test(templates_gcc templates gcc LABELS thorough)
add_sdk_test(templates_clang templates clang)
add_sdk_test(fetch_content fetch_content LABELS slow)
add_sdk_test(minilm minilm LABELS slow)
add_sdk_test(workbench workbench LABELS slow)
set_tests_properties(sdk_minilm sdk_workbench PROPERTIES RESOURCE_LOCK python_environment)
