# What each release promised of the command, its JSON, the flags and the Python package.
if(NOT TARGET tenon_cli OR NOT TARGET tenon_plugin_onednn)
  return()
endif()

cmake_path(GET TENON_ONNX_PROTO PARENT_PATH proto_folder)
add_custom_command(OUTPUT decoder.onnx DEPENDS decoder.txtpb
  COMMAND ${TENON_PROTOC_C} --proto_path=${proto_folder} --encode=onnx.ModelProto ${TENON_ONNX_PROTO}
    < ${CMAKE_CURRENT_SOURCE_DIR}/decoder.txtpb > decoder.onnx)
add_custom_target(surface_decoder ALL DEPENDS decoder.onnx)

set(parts options json flags)
if(TARGET tenon_python)
  list(APPEND parts python)
endif()
foreach(part IN LISTS parts)
  tenon_add_script_test(compat_surface_${part} ${CMAKE_CURRENT_SOURCE_DIR}/run ${part}
    LABELS unsanitized)
endforeach()
if(TARGET tenon_python)
  tenon_add_script_test(compat_surface_bridges ${CMAKE_CURRENT_SOURCE_DIR}/run bridges LABELS slow)
  set_tests_properties(compat_surface_python compat_surface_bridges PROPERTIES
    RESOURCE_LOCK python_environment)
  tenon_add_script_test(compat_surface_widening ${CMAKE_CURRENT_SOURCE_DIR}/widened_test.py
    LABELS unsanitized)
endif()
