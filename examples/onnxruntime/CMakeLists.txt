# Give -DCMAKE_PREFIX_PATH=DIR if ONNX Runtime is not in the system's folders.
cmake_minimum_required(VERSION 3.22)
set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type")
project(session LANGUAGES C)

find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_c_api.h REQUIRED
  PATH_SUFFIXES onnxruntime onnxruntime/core/session)
find_library(ONNXRUNTIME_LIBRARY onnxruntime REQUIRED)

add_executable(session main.c)
target_include_directories(session SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
target_link_libraries(session PRIVATE ${ONNXRUNTIME_LIBRARY})
