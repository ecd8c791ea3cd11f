# Calls and runs as data. The command shares the excerpts; the capture itself is part of
# libtenon-onnx, whose headers declare it.
if(NOT TARGET Tenon::onnx)
  return()
endif()

add_library(tenon_excerpts OBJECT case.c cut.c excerpt.c step.c strides.c)
target_include_directories(tenon_excerpts PUBLIC .. PRIVATE ../include ../onnx/include)
target_link_libraries(tenon_excerpts PRIVATE tenon_common tenon_abi)

target_sources(tenon_onnx PRIVATE capture.c identity.c $<TARGET_OBJECTS:tenon_excerpts>)
target_include_directories(tenon_onnx PRIVATE ${PROJECT_SOURCE_DIR}/sdk/include)
