tenon_add_script_test(scripts_packages ${CMAKE_CURRENT_SOURCE_DIR}/packages LABELS unsanitized)
