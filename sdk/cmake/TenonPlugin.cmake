# The functions that build, check and install a plugin.

# tenon_add_plugin(NAME SOURCE...) builds NAME.so as a plugin should be built: it exports its entry
# symbol alone, leaves no symbol undefined, and finds private libraries beside itself.
# OUTPUT_NAME gives the file another name than the target's.
function(tenon_add_plugin target)
  cmake_parse_arguments(PARSE_ARGV 1 plugin "" "OUTPUT_NAME" "")
  if(NOT plugin_OUTPUT_NAME)
    set(plugin_OUTPUT_NAME ${target})
  endif()
  get_target_property(version_script Tenon::sdk TENON_VERSION_SCRIPT)
  add_library(${target} MODULE ${plugin_UNPARSED_ARGUMENTS})
  target_link_libraries(${target} PRIVATE Tenon::sdk)
  target_link_options(${target} PRIVATE "LINKER:--version-script=${version_script}")
  # clang leaves a sanitizer's runtime to the program.
  if(NOT "${CMAKE_C_FLAGS} ${CMAKE_CXX_FLAGS}" MATCHES "-fsanitize")
    target_link_options(${target} PRIVATE "LINKER:--no-undefined")
  endif()
  set_target_properties(${target} PROPERTIES
    PREFIX ""
    OUTPUT_NAME ${plugin_OUTPUT_NAME}
    C_VISIBILITY_PRESET hidden
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON
    LINK_DEPENDS ${version_script}
    BUILD_WITH_INSTALL_RPATH ON
    INSTALL_RPATH "$ORIGIN")
endfunction()

# tenon_add_plugin_cases(TARGET SOURCE...) builds a program that writes cases (see
# <tenon/sdk/cases.h>), and runs it to fill NAME.cases/ beside NAME.so, where `tenon check` looks.
function(tenon_add_plugin_cases target)
  get_target_property(name ${target} OUTPUT_NAME)
  set(folder $<TARGET_FILE_DIR:${target}>/${name}.cases)
  add_executable(${target}_case_writer ${ARGN})
  target_link_libraries(${target}_case_writer PRIVATE Tenon::sdk)
  set_target_properties(${target}_case_writer PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_custom_target(${target}_cases ALL
    COMMAND ${CMAKE_COMMAND} -E rm -rf ${folder}
    COMMAND ${target}_case_writer ${folder}
    DEPENDS ${target}
    VERBATIM)
  set_property(TARGET ${target} PROPERTY TENON_CASES ${folder})
endfunction()

# tenon_check_plugin(TARGET [OPTION...]) adds a test that runs `tenon check` with those options.
function(tenon_check_plugin target)
  if(NOT TARGET Tenon::cli)
    message(WARNING "${target} will not be checked: this Tenon was built without the tenon command")
    return()
  endif()
  get_target_property(name ${target} OUTPUT_NAME)
  add_test(NAME check_${name} COMMAND Tenon::cli check --plugin $<TARGET_FILE:${target}> ${ARGN})
endfunction()

# tenon_install_plugin(TARGET [COMPONENT NAME]) installs the plugin, and its cases, into the folder
# that a Tenon under the same prefix searches.
function(tenon_install_plugin target)
  get_target_property(folder Tenon::sdk TENON_PLUGIN_INSTALL_DIR)
  get_target_property(cases ${target} TENON_CASES)
  install(TARGETS ${target} DESTINATION ${folder} ${ARGN})
  if(cases)
    install(DIRECTORY ${cases} DESTINATION ${folder} ${ARGN})
  endif()
endfunction()
