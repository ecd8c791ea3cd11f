cmake_minimum_required(VERSION 3.22)
set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type")
project(classify LANGUAGES C)

find_package(Tenon 1.0 REQUIRED COMPONENTS onnx)

add_executable(classify main.c)
target_link_libraries(classify PRIVATE Tenon::tenon Tenon::onnx)
