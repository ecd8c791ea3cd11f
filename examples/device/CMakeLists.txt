tenon_add_plugin(example_toy device.c driver.c kernels.c plugin.c OUTPUT_NAME toy)
target_link_libraries(example_toy PRIVATE Threads::Threads m)
set_target_properties(example_toy PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples/plugins)
