cmake_minimum_required(VERSION 3.22)
set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type")
project(softmax_cpp LANGUAGES CXX)

find_package(Tenon 1.0 REQUIRED)

tenon_add_plugin(softmax_cpp plugin.cpp)

enable_testing()
tenon_check_plugin(softmax_cpp)
