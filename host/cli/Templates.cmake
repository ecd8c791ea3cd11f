# Adds to `rows` each file under a folder whose name matches, with a prefix before its path.
function(tenon_add_template_rows folder prefix pattern)
  file(GLOB_RECURSE paths CONFIGURE_DEPENDS RELATIVE ${folder} ${folder}/${pattern})
  foreach(path IN LISTS paths)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${folder}/${path})
    file(READ ${folder}/${path} hex HEX)
    string(REGEX REPLACE ".." "\\\\x\\0" text "${hex}")
    string(APPEND rows "    {\"${prefix}${path}\", \"${text}\"},\n")
  endforeach()
  set(rows "${rows}" PARENT_SCOPE)
endfunction()

# Compiles the templates into a target, as the table that templates.h declares.
function(tenon_embed_templates target)
  set(rows "")
  tenon_add_template_rows(${PROJECT_SOURCE_DIR}/sdk/templates "" *)
  tenon_add_template_rows(${PROJECT_SOURCE_DIR}/plugins/opencl opencl/ *.[ch])
  tenon_add_template_rows(${PROJECT_SOURCE_DIR}/plugins/common opencl/include/ attention_pattern.h)
  tenon_add_template_rows(${PROJECT_SOURCE_DIR}/sdk/gpu opencl/gpu/ *)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/templates.c)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT
    "#include \"templates.h\"\nconst template_file template_files[] = {\n@rows@    {0, 0}};\n")
  target_sources(${target} PRIVATE ${source})
endfunction()
