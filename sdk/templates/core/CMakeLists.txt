cmake_minimum_required(VERSION 3.22)
set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type")
project(@NAME@ VERSION 0.1.0 LANGUAGES C DESCRIPTION "A backend for Tenon, of the core ops alone")

find_package(Tenon 1.1 REQUIRED)

tenon_add_plugin(plugin plugin.c elementwise.c sums.c movement.c OUTPUT_NAME @NAME@)
target_link_libraries(plugin PRIVATE m)

enable_testing()
tenon_check_plugin(plugin)
tenon_install_plugin(plugin)
include(Package.cmake)
