# The execution provider for ONNX Runtime. Its folders, lowest first: binary/ (ONNX Runtime's
# interface), model/ (its graphs), claim/ (what Tenon takes), run/ (partitions), provider/ (what ONNX
# Runtime holds). It needs neither ONNX Runtime's headers nor its library.
if(NOT TARGET Tenon::onnx)
  return()
endif()

add_library(tenon_onnxruntime MODULE
  binary/fields.c binary/ort.c
  model/attributes.c model/part.c model/read.c
  claim/advice.c claim/claim.c claim/corners.c claim/islands.c claim/screen.c claim/shapes.c
  claim/stages.c claim/ties.c claim/varying.c
  run/compute.c run/engine.c run/partition.c run/places.c run/pool.c
  provider/custom_ops.c provider/device_memory.c provider/factory.c provider/options.c
  provider/session.c)
target_include_directories(tenon_onnxruntime PRIVATE .)
target_compile_definitions(tenon_onnxruntime PRIVATE TENON_VERSION="${PROJECT_VERSION}")
target_link_libraries(tenon_onnxruntime PRIVATE Tenon::onnx tenon_onnx_format Threads::Threads m)
# It cannot be unmapped: sessions and values may outlive its registration.
target_link_options(tenon_onnxruntime PRIVATE LINKER:-z,nodelete)
set_target_properties(tenon_onnxruntime PROPERTIES OUTPUT_NAME onnxruntime_providers_tenon)
add_dependencies(tenon_onnxruntime tenon_plugin_reference)
install(TARGETS tenon_onnxruntime DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT onnxruntime)
