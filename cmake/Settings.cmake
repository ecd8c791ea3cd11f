# Compiler settings, the layout of the built and installed trees, and helpers for the components.

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_definitions(_GNU_SOURCE)
# A library never aborts, so no build type brings assertions: only the option does.
add_compile_options($<IF:$<BOOL:${TENON_ASSERTIONS}>,-UNDEBUG,-DNDEBUG>)
add_compile_options(-Wall -Wextra -Wshadow $<$<BOOL:${TENON_WERROR}>:-Werror>)

include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

# The built tree has the installed tree's layout, so libtenon finds its plugins the same way in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(TENON_PLUGIN_BUILD_DIR ${PROJECT_BINARY_DIR}/lib/tenon/plugins)
set(TENON_PLUGIN_INSTALL_DIR ${CMAKE_INSTALL_LIBDIR}/tenon/plugins)
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set(CMAKE_INSTALL_RPATH "$ORIGIN;$ORIGIN/${bin_to_lib}")

# Says that a component is left out, and which Debian package would bring it back.
function(tenon_drop component packages)
  if(TENON_REQUIRE_ALL)
    message(FATAL_ERROR "Tenon: cannot build ${component}: install ${packages}")
  endif()
  message(STATUS "Tenon: leaving out ${component}: install ${packages}")
endfunction()

# Builds the target tenon_plugin_NAME into the bundled folder, as NAME.so.
function(tenon_add_bundled_plugin name component)
  tenon_add_plugin(tenon_plugin_${name} ${ARGN} OUTPUT_NAME ${name})
  target_compile_definitions(tenon_plugin_${name} PRIVATE TENON_VERSION="${PROJECT_VERSION}")
  target_include_directories(tenon_plugin_${name} PRIVATE ${PROJECT_SOURCE_DIR}/plugins/common)
  set_target_properties(tenon_plugin_${name} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${TENON_PLUGIN_BUILD_DIR})
  install(TARGETS tenon_plugin_${name} DESTINATION ${TENON_PLUGIN_INSTALL_DIR} COMPONENT ${component})
endfunction()
