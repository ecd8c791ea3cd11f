# The bundled plugins. Each is built with the SDK alone, as a stranger's would be.
add_subdirectory(reference)
add_subdirectory(onednn)
