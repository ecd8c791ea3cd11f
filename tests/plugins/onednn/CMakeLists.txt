tenon_add_test(sdk_match match.c)

if(NOT TARGET tenon_plugin_onednn)
  return()
endif()

tenon_add_test(onednn attention.c backend.c compare.c dense.c images.c kernels.c
  LIBRARIES ${TENON_DNNL_LIBRARY})
target_include_directories(test_onednn SYSTEM PRIVATE ${TENON_DNNL_INCLUDE_DIR})
add_dependencies(test_onednn tenon_plugin_onednn tenon_plugin_reference)

# The same on the other two sets of vector code.
foreach(isa AVX2 SSE41)
  add_test(NAME onednn_${isa} COMMAND test_onednn --jobs 1)
  set_tests_properties(onednn_${isa} PROPERTIES ENVIRONMENT DNNL_MAX_CPU_ISA=${isa} TIMEOUT 600)
endforeach()
