cmake_minimum_required(VERSION 3.22)
set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type")
project(accel LANGUAGES C)

find_package(Tenon 1.0 REQUIRED)

tenon_add_plugin(accel plugin.c program.c)

enable_testing()
tenon_check_plugin(accel --flag accel.cache_dir=${PROJECT_BINARY_DIR}/cache)
