# libtenon-onnx. Its folders, lowest first: base/ (a hash table, and errno), files/ (bytes into tensors
# and messages), import/ (a model into a graph), export/ (a graph into a model).

pkg_check_modules(protobuf_c IMPORTED_TARGET libprotobuf-c)
find_program(TENON_PROTOC_C protoc-c)
find_file(TENON_ONNX_PROTO onnx.proto PATH_SUFFIXES onnx)
if(NOT protobuf_c_FOUND OR NOT TENON_PROTOC_C OR NOT TENON_ONNX_PROTO)
  tenon_drop("libtenon-onnx" "libonnx-dev libprotobuf-c-dev protobuf-c-compiler")
  return()
endif()

set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
cmake_path(GET TENON_ONNX_PROTO PARENT_PATH proto_folder)
add_custom_command(
  OUTPUT ${generated}/onnx.pb-c.c ${generated}/onnx.pb-c.h
  COMMAND ${TENON_PROTOC_C} --proto_path=${proto_folder} --c_out=${generated} ${TENON_ONNX_PROTO}
  DEPENDS ${TENON_ONNX_PROTO})

# ONNX's messages and types, which the provider for ONNX Runtime needs too. Each links a hidden copy.
add_library(tenon_onnx_format STATIC ${generated}/onnx.pb-c.c base/map.c files/types.c)
target_include_directories(tenon_onnx_format PUBLIC .)
target_include_directories(tenon_onnx_format SYSTEM PUBLIC ${generated})
target_link_libraries(tenon_onnx_format PUBLIC Tenon::tenon tenon_common PkgConfig::protobuf_c)

add_library(tenon_onnx SHARED
  base/system_error.c base/text.c
  export/attributes.c export/domains.c export/files.c export/graph.c export/infer.c
  export/message.c export/names.c export/nodes.c export/pairs.c export/save.c export/survey.c
  files/external.c files/formats.c files/npy_read.c files/npy_write.c files/output.c
  files/reader.c files/skeleton.c files/source.c files/sparse.c files/stored.c files/tensor_file.c
  files/wire.c
  import/adapt.c import/attributes.c import/batched_scan.c import/bodies.c import/control.c
  import/decode.c import/emit.c import/facts.c import/gelu.c import/layer_norm.c import/load.c
  import/match.c import/metadata.c import/model.c import/nibbles.c import/notes.c import/order.c
  import/ports.c import/quirks.c import/refusals.c import/resize.c import/revised.c import/rotary.c
  import/schemas.c import/scope.c import/sequences.c import/size_inputs.c import/sizes.c
  import/versions.c import/weights.c import/writes.c
  import/cache/attention.c import/cache/fixed.c import/cache/inputs.c import/cache/lengths.c
  import/cache/masks.c import/cache/proof.c import/cache/variables.c)
add_library(Tenon::onnx ALIAS tenon_onnx)
target_include_directories(tenon_onnx PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(tenon_onnx PUBLIC Tenon::tenon PRIVATE tenon_onnx_format m)

set(version_script ${PROJECT_SOURCE_DIR}/abi/libtenon-onnx.map)
target_link_options(tenon_onnx PRIVATE LINKER:--version-script=${version_script})
set_target_properties(tenon_onnx PROPERTIES
  OUTPUT_NAME tenon-onnx EXPORT_NAME onnx SOVERSION 1 LINK_DEPENDS ${version_script})

install(TARGETS tenon_onnx EXPORT Tenon LIBRARY COMPONENT onnx NAMELINK_COMPONENT sdk)
install(DIRECTORY include/tenon DESTINATION ${CMAKE_INSTALL_INCLUDEDIR} COMPONENT sdk)
