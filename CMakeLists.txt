cmake_minimum_required(VERSION 3.22)
project(Tenon VERSION 1.1.0 LANGUAGES C
  DESCRIPTION "Runs tensor kernels on backends that ship as plugins")

option(TENON_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(TENON_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(TENON_BUILD_BACKENDS "Build the bundled plugins besides reference" ON)
option(TENON_BUILD_PYTHON "Build the Python package" ${TENON_BUILD_TESTS})
option(TENON_ASSERTIONS "Check internal invariants, and abort if one is broken" OFF)
option(TENON_WERROR "Treat warnings as errors" OFF)
option(TENON_REQUIRE_ALL "Fail, rather than drop a component, when a dependency is missing" OFF)

list(PREPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(Settings)

add_subdirectory(abi)
add_subdirectory(sdk)
add_subdirectory(host)
add_subdirectory(plugins)
include(Install)
if(PROJECT_IS_TOP_LEVEL)
  include(Package)
endif()

if(TENON_BUILD_PYTHON)
  add_subdirectory(host/python)
endif()

if(TENON_BUILD_EXAMPLES OR TENON_BUILD_TESTS)
  add_subdirectory(examples)
endif()

if(TENON_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
