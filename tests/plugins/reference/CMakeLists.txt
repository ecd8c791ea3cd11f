tenon_add_test(reference values.c arithmetic_test.c layers_test.c movement_test.c hostile_test.c
  random_test.c)
add_dependencies(test_reference tenon_plugin_reference)

# The target `op_reference` rewrites docs/ops.md, and the test fails if that is overdue.
add_executable(write_op_reference write_op_reference.c)
target_link_libraries(write_op_reference PRIVATE Tenon::tenon tenon_reference_static)
set(page ${PROJECT_SOURCE_DIR}/docs/ops.md)
add_custom_target(op_reference COMMAND write_op_reference > ${page})
tenon_add_script_test(op_reference_is_current
  sh -c "\"$0\" | diff -u \"$1\" -" $<TARGET_FILE:write_op_reference> ${page})
