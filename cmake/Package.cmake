# `cpack` in the build folder makes a tarball that runs wherever it is unpacked. `cpack -G DEB` makes
# a Debian package of each component, so that the runtime needs no backend's libraries.

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_NAME tenon)
set(CPACK_PACKAGE_FILE_NAME tenon-${PROJECT_VERSION}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The Tenon authors")
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
set(CPACK_COMPONENTS_ALL "")

# Declares a component's package, if TARGET is built. NEEDS lists components declared before it.
function(tenon_package component package)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "TARGET;SECTION;DESCRIPTION;RECOMMENDS" "NEEDS")
  if(NOT TARGET ${arg_TARGET})
    return()
  endif()
  set(depends "")
  foreach(needed IN LISTS arg_NEEDS)
    string(TOUPPER ${needed} key)
    if(needed IN_LIST CPACK_COMPONENTS_ALL)
      list(APPEND depends "${CPACK_DEBIAN_${key}_PACKAGE_NAME} (= ${PROJECT_VERSION})")
    endif()
  endforeach()
  list(JOIN depends ", " depends)
  string(TOUPPER ${component} key)
  set(CPACK_COMPONENTS_ALL ${CPACK_COMPONENTS_ALL} ${component} PARENT_SCOPE)
  set(CPACK_DEBIAN_${key}_PACKAGE_NAME ${package} PARENT_SCOPE)
  set(CPACK_DEBIAN_${key}_PACKAGE_SECTION ${arg_SECTION} PARENT_SCOPE)
  set(CPACK_DEBIAN_${key}_PACKAGE_DEPENDS "${depends}" PARENT_SCOPE)
  set(CPACK_DEBIAN_${key}_PACKAGE_RECOMMENDS ${arg_RECOMMENDS} PARENT_SCOPE)
  set(CPACK_DEBIAN_${key}_DESCRIPTION ${arg_DESCRIPTION} PARENT_SCOPE)
  install(FILES ${PROJECT_SOURCE_DIR}/LICENSE RENAME copyright
    DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/${package} COMPONENT ${component} EXCLUDE_FROM_ALL)
endfunction()

tenon_package(runtime libtenon1 TARGET tenon SECTION libs
  DESCRIPTION "The library, and the reference backend with the standard ops.")
tenon_package(onnx libtenon-onnx1 TARGET tenon_onnx SECTION libs NEEDS runtime
  DESCRIPTION "The library that loads ONNX models.")
tenon_package(onnxruntime tenon-onnxruntime TARGET tenon_onnxruntime SECTION libs NEEDS runtime onnx
  DESCRIPTION "The execution provider that runs Tenon's plugins inside ONNX Runtime.")
tenon_package(cli tenon TARGET tenon_cli SECTION devel NEEDS runtime onnx
  DESCRIPTION "The command that runs models, and starts and checks plugins.")
tenon_package(sdk libtenon-dev TARGET tenon_sdk SECTION libdevel NEEDS runtime onnx cli
  DESCRIPTION "Headers, build files, the manual and examples, for applications and plugins.")
tenon_package(onednn tenon-backend-onednn TARGET tenon_plugin_onednn SECTION libs NEEDS runtime
  DESCRIPTION "The onednn backend, for CPUs.")
# It opens the loader itself, and without one only reports that it is unavailable.
tenon_package(level_zero tenon-backend-level-zero TARGET tenon_plugin_level_zero SECTION libs
  NEEDS runtime RECOMMENDS libze1
  DESCRIPTION "The level_zero backend, for Intel GPUs.")
tenon_package(opencl tenon-backend-opencl TARGET tenon_plugin_opencl SECTION libs
  NEEDS runtime RECOMMENDS ocl-icd-libopencl1
  DESCRIPTION "The opencl backend, for any GPU with an OpenCL driver.")

include(CPack)
