# These compare the command with ONNX Runtime, so they need Python packages and published models.
if(NOT TARGET tenon_cli OR NOT TARGET tenon_plugin_onednn)
  return()
endif()

function(add_model_test name)
  tenon_add_script_test(models_${name} ${CMAKE_CURRENT_SOURCE_DIR}/run ${ARGN} LABELS slow)
  set_tests_properties(models_${name} PROPERTIES RESOURCE_LOCK python_environment)
endfunction()

add_model_test(spellings spellings)
add_model_test(control_flow control_flow)
add_model_test(precision precision)
add_model_test(minilm minilm)
add_model_test(resnet18 resnet18)
add_model_test(resnet18_dynamo resnet18 --exporter dynamo)
add_model_test(resnet50 resnet50)
add_model_test(distilgpt2 distilgpt2)
add_model_test(vit vit)
