# Installs what other builds find Tenon by (the CMake package, the pkg-config files), and the manual.
# Each component installs its own files, as one of: runtime, onnx, onnxruntime, cli, sdk, or a backend's name.

include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/Tenon)
set(generated ${PROJECT_BINARY_DIR}/package)

# The interface only grows, so any later release will do.
write_basic_package_version_file(${generated}/TenonConfigVersion.cmake
  COMPATIBILITY AnyNewerVersion)
install(EXPORT Tenon NAMESPACE Tenon:: FILE TenonTargets.cmake
  DESTINATION ${package_dir} COMPONENT sdk)
set(package_files
  ${generated}/TenonConfigVersion.cmake
  ${PROJECT_SOURCE_DIR}/sdk/cmake/TenonConfig.cmake
  ${PROJECT_SOURCE_DIR}/sdk/cmake/TenonPlugin.cmake
  ${PROJECT_SOURCE_DIR}/abi/plugin.map)
install(FILES ${package_files} DESTINATION ${package_dir} COMPONENT sdk)

# The built tree gets the package too, so that its `tenon new` makes projects that build.
set(built_package_dir ${PROJECT_BINARY_DIR}/lib/cmake/Tenon)
file(MAKE_DIRECTORY ${built_package_dir})
export(EXPORT Tenon NAMESPACE Tenon:: FILE ${built_package_dir}/TenonTargets.cmake)
foreach(file IN LISTS package_files)
  configure_file(${file} ${built_package_dir} COPYONLY)
endforeach()

file(RELATIVE_PATH pc_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
string(REGEX REPLACE "/$" "" pc_to_prefix ${pc_to_prefix})
file(RELATIVE_PATH prefix_to_lib ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH prefix_to_include ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set(pc_modules tenon tenon-sdk)
if(TARGET Tenon::onnx)
  list(APPEND pc_modules tenon-onnx)
endif()
foreach(module IN LISTS pc_modules)
  configure_file(${PROJECT_SOURCE_DIR}/sdk/pkgconfig/${module}.pc.in ${generated}/${module}.pc @ONLY)
  install(FILES ${generated}/${module}.pc
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT sdk)
endforeach()

# The manual and the examples that it links to, for those who have no copy of the source.
set(doc_dir ${CMAKE_INSTALL_DATAROOTDIR}/doc/tenon)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE ${PROJECT_SOURCE_DIR}/CHANGELOG.md
  DESTINATION ${doc_dir} COMPONENT runtime)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs ${PROJECT_SOURCE_DIR}/examples
  DESTINATION ${doc_dir} COMPONENT sdk
  PATTERN build EXCLUDE PATTERN __pycache__ EXCLUDE
  REGEX "/examples/(run|CMakeLists\\.txt)$" EXCLUDE)
