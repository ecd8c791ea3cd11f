cmake_minimum_required(VERSION 3.22)
if(NOT TARGET Tenon::sdk) # on its own, against an installed Tenon
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type")
  project(linalg LANGUAGES C)
  find_package(Tenon 1.1 REQUIRED)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(lapacke REQUIRED lapacke)
endif()

pkg_check_modules(lapacke IMPORTED_TARGET lapacke)
if(NOT lapacke_FOUND)
  tenon_drop("the linalg example" liblapacke-dev)
  return()
endif()

tenon_add_plugin(example_linalg linalg.c OUTPUT_NAME linalg)
target_link_libraries(example_linalg PRIVATE PkgConfig::lapacke)
set_target_properties(example_linalg PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples/plugins)
tenon_add_plugin_cases(example_linalg cases.c)
