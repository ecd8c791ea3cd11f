tenon_add_test(sdk_match match.c)

if(NOT TARGET tenon_plugin_onednn)
  return()
endif()

tenon_add_test(onednn attention.c compare.c dense.c given.c images.c kernels.c)
# Apart, since it links oneDNN itself, and so cannot test a plugin that was built for another.
tenon_add_test(onednn_backend backend.c compare.c LIBRARIES ${TENON_DNNL_LIBRARY} LABELS threads)
target_include_directories(test_onednn_backend SYSTEM PRIVATE ${TENON_DNNL_INCLUDE_DIR})
add_dependencies(test_onednn tenon_plugin_onednn tenon_plugin_reference)
add_dependencies(test_onednn_backend tenon_plugin_onednn tenon_plugin_reference)

tenon_add_test(onednn_guest guest.c compare.c ../../host/sandbox.c LABELS unsanitized)
tenon_add_test(onednn_threading threading.c)
set_target_properties(test_onednn_threading PROPERTIES ENABLE_EXPORTS ON)
target_include_directories(test_onednn_threading SYSTEM PRIVATE ${TENON_DNNL_INCLUDE_DIR})
add_dependencies(test_onednn_guest tenon_plugin_onednn tenon_plugin_reference)
add_dependencies(test_onednn_threading tenon_plugin_onednn)

find_package(OpenMP REQUIRED COMPONENTS C) # as an application may use it, beside oneDNN
add_executable(test_onednn_exact
  accuracy.c compare.c differential.c environment.c exact.c networks.c quantized.c)
target_link_libraries(test_onednn_exact PRIVATE tenon_test_support OpenMP::OpenMP_C)
add_dependencies(test_onednn_exact tenon_plugin_onednn tenon_plugin_reference)
set(exact $<TARGET_FILE:test_onednn_exact>)
if(CMAKE_C_FLAGS MATCHES "-fsanitize") # too slow to repeat on each instruction set
  tenon_add_script_test(onednn_differential ${exact} --jobs 2)
else()
  tenon_add_script_test(onednn_differential ${CMAKE_CURRENT_SOURCE_DIR}/differential)
endif()
set_tests_properties(onednn_differential PROPERTIES FAIL_REGULAR_EXPRESSION "${TENON_LATE_FAILURES}")
foreach(setting OMP_THREAD_LIMIT=1 OMP_THREAD_LIMIT=2 OMP_DYNAMIC=true OMP_MAX_ACTIVE_LEVELS=0)
  tenon_add_script_test(onednn_${setting}
    env ${setting} ${exact} --filter environment/products_are_exact)
endforeach()

# The same on the other two sets of vector code that x86 has.
if(TARGET tenon_onednn_avx2)
  foreach(isa AVX2 SSE41)
    tenon_add_script_test(onednn_${isa}
      env DNNL_MAX_CPU_ISA=${isa} $<TARGET_FILE:test_onednn> --jobs 1)
  endforeach()
endif()

if(TARGET tenon_cli)
  set(check $<TARGET_FILE:tenon_cli> check --backend onednn)
  tenon_add_script_test(onednn_check ${check})
  # Without AVX-512 that is already the check of AVX2.
  file(STRINGS /proc/cpuinfo has_avx512 REGEX avx512f LIMIT_COUNT 1)
  if(TARGET tenon_onednn_avx2 AND has_avx512)
    tenon_add_script_test(onednn_check_AVX2 env DNNL_MAX_CPU_ISA=AVX2 ${check})
  endif()
  tenon_add_script_test(onednn_version_3 ${CMAKE_CURRENT_SOURCE_DIR}/on-version-3 LABELS slow)
endif()
