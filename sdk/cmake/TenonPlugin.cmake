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
  if(NOT CMAKE_C_FLAGS MATCHES "-fsanitize")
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
