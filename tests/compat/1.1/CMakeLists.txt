# The plugins and the application of 1.1, as a project that finds Tenon by that release's names.
cmake_minimum_required(VERSION 3.22)
project(frozen LANGUAGES C)
find_package(Tenon 1.1 REQUIRED COMPONENTS sdk onnx cli)
enable_testing()

set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/plugins)
foreach(name device ops relu)
  tenon_add_plugin(frozen_${name} plugins/${name}.c OUTPUT_NAME ${name})
endforeach()
foreach(name device relu)
  tenon_check_plugin(frozen_${name} --fail-fast)
endforeach()

add_executable(application application.c)
target_link_libraries(application PRIVATE Tenon::tenon Tenon::onnx)
