cmake_minimum_required(VERSION 3.22)
set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type")
project(matmul LANGUAGES C)

find_package(Tenon 1.0 REQUIRED)

tenon_add_plugin(matmul plugin.c)

enable_testing()
tenon_check_plugin(matmul)
