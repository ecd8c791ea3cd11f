# The examples do what the manual says.
if(NOT TARGET tenon_plugin_onednn OR NOT TARGET tenon_cli OR NOT TARGET example_linalg)
  tenon_drop("the examples' tests" "what the components above need")
  return()
endif()

tenon_add_script_test(examples_tour ${CMAKE_CURRENT_SOURCE_DIR}/tour)
tenon_add_script_test(examples_hot ${CMAKE_CURRENT_SOURCE_DIR}/hot)
tenon_add_script_test(examples_toy_conforms $<TARGET_FILE:tenon_cli> check
  --plugin $<TARGET_FILE:example_toy> LABELS unsanitized)
tenon_add_script_test(examples_misplaced ${CMAKE_CURRENT_SOURCE_DIR}/misplaced toy
  --plugin $<TARGET_FILE:example_toy>)
tenon_add_test(examples_linalg linalg.c LIBRARIES host_test_helpers)
if(NOT CMAKE_C_FLAGS MATCHES "-fsanitize") # it replaces malloc, as the sanitizers do
  tenon_add_test(examples_embedded embedded.c
    LIBRARIES host_test_helpers Tenon::onnx tenon_reference_static)
endif()
