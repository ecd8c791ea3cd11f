cmake_minimum_required(VERSION 3.22)
set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type")
project(@NAME@ VERSION 0.1.0 LANGUAGES C DESCRIPTION "A device backend for Tenon")

find_package(Tenon 1.1 REQUIRED)
find_package(Threads REQUIRED)

tenon_add_plugin(plugin plugin.c device.c kernels.c driver.c OUTPUT_NAME @NAME@)
target_link_libraries(plugin PRIVATE Threads::Threads m) # FILL IN: your driver, in place of driver.c

enable_testing()
tenon_check_plugin(plugin)
tenon_install_plugin(plugin)
include(Package.cmake)
