# The Python package, under pytest.
if(NOT TARGET tenon_python OR NOT TARGET tenon_plugin_onednn OR NOT TARGET tenon_cli)
  return()
endif()

tenon_add_fixture(python_scale_2 scale.c DEFINITIONS FACTOR=2)
tenon_add_fixture(python_scale_3 scale.c DEFINITIONS FACTOR=3)
tenon_add_fixture(python_farewell farewell.c)
tenon_add_fixture(python_matmul ${PROJECT_SOURCE_DIR}/examples/matmul/plugin.c)
target_compile_options(fixture_python_matmul PRIVATE -O3)
tenon_add_fixture(python_gelu ${PROJECT_SOURCE_DIR}/examples/gelu/plugin.c)
target_link_libraries(fixture_python_gelu PRIVATE m)
# These two see no header but those of 1.0.
foreach(source old.c ../compat/1.0/plugins/ops.c)
  cmake_path(GET source STEM name)
  add_library(python_1_0_${name} MODULE ${source})
  target_include_directories(python_1_0_${name} PRIVATE ../compat/1.0/include)
  target_compile_options(python_1_0_${name} PRIVATE -O3)
  set_target_properties(python_1_0_${name} PROPERTIES
    PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${TENON_FIXTURE_DIR})
endforeach()
add_library(python_user MODULE user.c)
target_link_libraries(python_user PRIVATE Tenon::tenon)
set_target_properties(python_user PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${TENON_FIXTURE_DIR}
  BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN")

function(add_python_test part)
  tenon_add_script_test(python_${part} ${CMAKE_CURRENT_SOURCE_DIR}/run ${part} LABELS ${ARGN})
  set_tests_properties(python_${part} PROPERTIES RESOURCE_LOCK python_environment)
endfunction()

add_python_test(package)
add_python_test(peers slow unsanitized)
add_python_test(pytorch slow unsanitized)
add_python_test(wheels slow unsanitized)
if(TARGET level_zero_application)
  tenon_add_driver_test(python_level_zero ${CMAKE_CURRENT_SOURCE_DIR}/run level_zero
    LABELS unsanitized)
  tenon_add_driver_test(python_pytorch_level_zero ${CMAKE_CURRENT_SOURCE_DIR}/run pytorch_level_zero
    LABELS slow unsanitized)
  set_tests_properties(python_level_zero python_pytorch_level_zero PROPERTIES
    RESOURCE_LOCK python_environment)
endif()
