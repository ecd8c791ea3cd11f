cmake_minimum_required(VERSION 3.22)
if(NOT TARGET Tenon::sdk) # on its own, against an installed Tenon
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type")
  project(hot LANGUAGES C)
  find_package(Tenon 1.1 REQUIRED)
endif()

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples/hot)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples/hot)

add_executable(example_loop loop.c)
target_link_libraries(example_loop PRIVATE Tenon::tenon)
set_target_properties(example_loop PROPERTIES OUTPUT_NAME loop)

tenon_add_plugin(example_median_slow median.c OUTPUT_NAME median_slow)
tenon_add_plugin(example_median_fast median.c OUTPUT_NAME median_fast)
target_compile_definitions(example_median_fast PRIVATE FAST)
tenon_add_plugin(example_median_hasty median.c OUTPUT_NAME median_hasty)
target_compile_definitions(example_median_hasty PRIVATE FAST HASTY)
