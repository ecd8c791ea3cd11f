# The programs that the manual walks through. Each prints what its .out file holds.
cmake_minimum_required(VERSION 3.22)
if(NOT TARGET Tenon::sdk) # on its own, against an installed Tenon
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type")
  project(tour LANGUAGES C)
  find_package(Tenon 1.0 REQUIRED)
endif()

function(add_tour name)
  add_executable(tour_${name} ${name}.c)
  target_link_libraries(tour_${name} PRIVATE Tenon::tenon Tenon::sdk ${ARGN})
  set_target_properties(tour_${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples/tour)
endfunction()

add_tour(frames)
add_tour(scopes)
add_tour(hook)
add_tour(share)
if(TARGET Tenon::onnx AND TARGET tenon_reference_static)
  add_tour(bare Tenon::onnx tenon_reference_static)
endif()
if(TARGET tenon_plugin_onednn)
  add_tour(extend ${TENON_DNNL_LIBRARY})
  target_include_directories(tour_extend SYSTEM PRIVATE ${TENON_DNNL_INCLUDE_DIR})
endif()
