cmake_minimum_required(VERSION 3.22)
set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type")
project(@NAME@ VERSION 0.1.0 LANGUAGES C DESCRIPTION "New ops for Tenon")

find_package(Tenon 1.1 REQUIRED)

tenon_add_plugin(plugin plugin.c OUTPUT_NAME @NAME@)
target_link_libraries(plugin PRIVATE m)
tenon_add_plugin_cases(plugin cases.c)

enable_testing()
tenon_check_plugin(plugin)
tenon_install_plugin(plugin)
include(Package.cmake)
