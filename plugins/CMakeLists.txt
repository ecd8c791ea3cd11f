# The bundled plugins. Each is built as a stranger's would be, with the SDK alone. common/ has the
# headers that several share, which follow today's exporters and so are no stable interface.
add_subdirectory(reference)
if(NOT PROJECT_IS_TOP_LEVEL)
  # A project that builds only what its program links still needs the standard ops.
  add_dependencies(tenon tenon_plugin_reference)
endif()

if(NOT TENON_BUILD_BACKENDS)
  return()
endif()
add_subdirectory(onednn)
add_subdirectory(level_zero)
add_subdirectory(opencl)
