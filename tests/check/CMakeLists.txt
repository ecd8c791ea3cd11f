if(NOT TARGET tenon_cli)
  return()
endif()

tenon_add_test(check card_test.c folders_test.c kit_test.c mistakes_test.c
  LIBRARIES tenon_test_command)
tenon_add_test(check_backends backends_test.c LIBRARIES tenon_test_command LABELS thorough)
tenon_add_fixture(check_own_op own_op.c)
tenon_add_fixture(check_only_pieces own_op.c DEFINITIONS FACTOR=2 KERNEL_COUNT=0)
tenon_add_fixture(check_wrong_pieces own_op.c DEFINITIONS FACTOR=3)
add_dependencies(test_check
  tenon_plugin_reference fixture_check_own_op fixture_check_only_pieces fixture_check_wrong_pieces
  fixture_elder_backend fixture_elder_kernel)
add_dependencies(test_check_backends tenon_plugin_reference fixture_core)

function(add_broken_plugins sources)
  foreach(mistake ${ARGN})
    tenon_add_fixture(check_${mistake} ${sources} DEFINITIONS MISTAKE=${mistake})
    add_dependencies(test_check fixture_check_${mistake})
  endforeach()
endfunction()

add_broken_plugins(broken_kernel.c
  sound writes_past_the_end writes_before_the_start overruns_scratch skips_the_last
  reads_strided_as_dense ignores_an_attribute changes_its_input leaks_host_memory leaks_with_malloc
  leaks_once scratch_in_state caches_its_input wrong_in_place loses_nan imprecise
  declares_imprecision declines_everything crashes exits hangs overrides_reference
  exports_a_helper links_the_host absolute_run_path fills_mallocs_cache fills_its_own_cache
  trusts_the_allocator)
add_broken_plugins(broken_fusion.c sound_fusion drops_the_relu forgets_an_inner_output)
add_broken_plugins(broken_device.c
  sound_device signals_early ignores_waits drops_the_tail leaks_events writes_its_input
  is_always_done takes_any_queue fails_without_waiting)
add_broken_plugins("card_device.c;card_kernels.c;card_ops.c"
  sound_card upload_ignores_the_offset download_ignores_the_offset download_rounds_up
  copy_ignores_the_source_offset copy_ignores_the_target_offset copy_ignores_the_source_strides
  copy_ignores_the_target_strides import_adds_the_offset export_replaces_the_offset
  export_forgets_its_own_offset wrong_beyond_m wrong_beyond_k wrong_beyond_n wrong_beyond_batch
  wrong_when_all_are_large clamps_indices trusts_indices narrows_indices changes_an_operand
  caches_by_a_prefix
  kernel_ignores_the_factor kernel_differs_from_pieces pieces_differ_from_kernel
  writes_the_wrong_sum misreads_hinted_indices has_a_bad_hint has_an_untested_op
  has_a_kernel_that_always_declines)

# Three files that work, but should not be shipped.
target_compile_definitions(fixture_check_exports_a_helper PRIVATE STRAY=stray_helper)
set_target_properties(fixture_check_exports_a_helper PROPERTIES LINK_OPTIONS "")
target_link_libraries(fixture_check_links_the_host PRIVATE -Wl,--no-as-needed Tenon::tenon)
set_target_properties(fixture_check_absolute_run_path PROPERTIES INSTALL_RPATH /opt/acme/lib)

if(CMAKE_C_FLAGS MATCHES "-fsanitize")
  target_compile_definitions(test_check PRIVATE SANITIZED)
  target_compile_definitions(test_check_backends PRIVATE SANITIZED)
endif()
