# The execution provider, inside real copies of ONNX Runtime.
if(NOT TARGET tenon_python OR NOT TARGET tenon_plugin_onednn OR NOT TARGET example_toy)
  return()
endif()

# The frozen plugins of 1.0, on its own headers.
foreach(name device fuser ops)
  add_library(frozen_${name} MODULE ../compat/1.0/plugins/${name}.c)
  target_include_directories(frozen_${name} PRIVATE ../compat/1.0/include)
  set_target_properties(frozen_${name} PROPERTIES
    PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${TENON_FIXTURE_DIR} EXPORT_COMPILE_COMMANDS OFF)
endforeach()
tenon_add_fixture(onnxruntime_spy spy.c)

set(run ${CMAKE_CURRENT_SOURCE_DIR}/run)
tenon_add_script_test(onnxruntime_provider ${run} provider)
foreach(part node_cases backend versions clients)
  tenon_add_script_test(onnxruntime_${part} ${run} ${part} LABELS slow unsanitized)
endforeach()
if(TARGET level_zero_application)
  tenon_add_driver_test(onnxruntime_level_zero ${run} level_zero LABELS unsanitized)
endif()
get_property(tests DIRECTORY PROPERTY TESTS)
set_tests_properties(${tests} PROPERTIES RESOURCE_LOCK python_environment)
