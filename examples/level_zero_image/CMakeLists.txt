find_library(LEVEL_ZERO_LOADER ze_loader)
if(NOT TARGET tenon_plugin_level_zero OR NOT TARGET tenon_onnx OR NOT LEVEL_ZERO_LOADER)
  return()
endif()

add_executable(level_zero_image main.c pipeline.c)
target_link_libraries(level_zero_image PRIVATE
  Tenon::onnx tenon_level_zero_headers ${LEVEL_ZERO_LOADER} m)
add_dependencies(level_zero_image tenon_plugin_level_zero tenon_plugin_reference)
