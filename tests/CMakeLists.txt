pkg_check_modules(criterion IMPORTED_TARGET criterion)
if(NOT criterion_FOUND)
  tenon_drop("the tests" libcriterion-dev)
  return()
endif()

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bin)
set(TENON_FIXTURE_DIR ${CMAKE_CURRENT_BINARY_DIR}/fixtures)
include(Testing)

add_subdirectory(onnx)
add_subdirectory(cli)
add_subdirectory(models)
