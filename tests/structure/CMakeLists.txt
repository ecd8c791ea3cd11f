# The rules that the source and the built files keep.
foreach(test layers arm binaries debugger)
  tenon_add_script_test(structure_${test} ${CMAKE_CURRENT_SOURCE_DIR}/${test} LABELS unsanitized)
endforeach()
