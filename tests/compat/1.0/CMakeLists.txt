# The plugins and the application of 1.0, as a project that finds Tenon by that release's names.
cmake_minimum_required(VERSION 3.22)
project(frozen LANGUAGES C CXX)
find_package(Tenon 1.0 REQUIRED COMPONENTS sdk onnx cli)
enable_testing()

set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/plugins)
foreach(source device.c fuser.c neg.cpp ops.c relu.c)
  cmake_path(GET source STEM name)
  tenon_add_plugin(frozen_${name} plugins/${source} OUTPUT_NAME ${name})
  tenon_install_plugin(frozen_${name})
endforeach()
foreach(name device fuser neg relu)
  tenon_check_plugin(frozen_${name})
endforeach()

add_executable(application application.c)
target_link_libraries(application PRIVATE Tenon::tenon Tenon::onnx)
