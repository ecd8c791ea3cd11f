# The Python package. The build tree has a copy that runs with PYTHONPATH=BUILD/python, and a wheel
# build (pyproject.toml) installs it with all the rest of Tenon.

find_package(Python 3.11 COMPONENTS Interpreter Development.Module)

# pip hides what the build prints unless it fails, so a wheel may lack none of these.
if(SKBUILD)
  set(TENON_REQUIRE_ALL ON)
  if(NOT TARGET Tenon::cli)
    tenon_drop("a wheel"
      "libjansson-dev libzip-dev libonnx-dev libprotobuf-c-dev protobuf-c-compiler")
  elseif(TENON_BUILD_BACKENDS AND NOT TARGET tenon_plugin_onednn)
    tenon_drop("a wheel" "libdnnl-dev, 2.6 or later")
  endif()
endif()
if(NOT Python_FOUND)
  tenon_drop("the Python package" "python3-dev, 3.11 or later")
  return()
elseif(NOT TARGET Tenon::onnx)
  return()
endif()

set(packages ${PROJECT_BINARY_DIR}/python)
add_library(tenon_python MODULE
  src/attrs.c src/build.c src/call.c src/cancel.c src/decompose.c src/describe.c src/export.c
  src/graph.c src/import.c src/kernel.c src/lists.c src/load.c src/mailbox.c src/memory.c
  src/module.c src/native.c src/runtime.c src/schema.c src/tensor.c src/threads.c src/trial.c
  src/values.c src/variables.c src/watch.c)
target_compile_definitions(tenon_python PRIVATE Py_LIMITED_API=0x030B0000)
target_link_libraries(tenon_python PRIVATE Python::Module Tenon::onnx tenon_common tenon_dlpack Threads::Threads)
set_target_properties(tenon_python PROPERTIES
  PREFIX "" OUTPUT_NAME _core SUFFIX .abi3.so
  LIBRARY_OUTPUT_DIRECTORY ${packages}/tenon
  INSTALL_RPATH "$ORIGIN/../tenon_tree/${CMAKE_INSTALL_LIBDIR}")
add_dependencies(tenon_python tenon_worker tenon_plugin_reference)

if(SKBUILD)
  include(wheel/Wheel.cmake)
  return()
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  tenon/*.py tenon/*.pyi tenon/py.typed tenon_tree/*.py)
foreach(source IN LISTS sources)
  cmake_path(GET source PARENT_PATH package)
  file(MAKE_DIRECTORY ${packages}/${package})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${packages}/${source} SYMBOLIC)
endforeach()
foreach(folder bin lib)
  file(CREATE_LINK ${PROJECT_BINARY_DIR}/${folder} ${packages}/tenon_tree/${folder} SYMBOLIC)
endforeach()
