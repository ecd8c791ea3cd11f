if(NOT TARGET Tenon::onnx)
  return()
endif()

# Writes models in Protocol Buffers' text form, which protoc-c then encodes.
add_library(tenon_test_models STATIC builder.c scratch.c)
target_link_libraries(tenon_test_models PUBLIC tenon_test_support Tenon::onnx)
cmake_path(GET TENON_ONNX_PROTO PARENT_PATH proto_folder)
target_compile_definitions(tenon_test_models PRIVATE
  ENCODER="'${TENON_PROTOC_C}' '--proto_path=${proto_folder}' '${TENON_ONNX_PROTO}'")

tenon_add_test(onnx bad_models.c control.c counted.c decoder.c exhaustion.c given_weights.c
  limits.c narrow.c npy.c opsets.c rewrites.c saving.c sequences.c size_inputs.c structure.c unusual.c weights.c
  LIBRARIES tenon_test_models)
