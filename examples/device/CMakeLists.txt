cmake_minimum_required(VERSION 3.22)
if(NOT TARGET Tenon::sdk) # on its own, against an installed Tenon
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type")
  project(toy LANGUAGES C)
  find_package(Tenon 1.1 REQUIRED)
  find_package(Threads REQUIRED)
  enable_testing()
endif()

tenon_add_plugin(example_toy device.c driver.c kernels.c plugin.c OUTPUT_NAME toy)
target_link_libraries(example_toy PRIVATE Threads::Threads m)
set_target_properties(example_toy PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples/plugins)
tenon_add_plugin_cases(example_toy cases.c)
if(PROJECT_NAME STREQUAL "toy")
  tenon_check_plugin(example_toy)
endif()
