// Each broken plugin is caught, with a message that points at its mistake. Each has a sound twin.
#include "checking.h"

TestSuite(passes, .init = enter_scratch, .fini = leave_command);
TestSuite(catches, .init = enter_scratch, .fini = leave_command);

#define CATCHES(mistake, only, text)                                                               \
  Test(catches, mistake) {                                                                         \
    tenon(1, PLUGIN(#mistake) " --case-count 24 --case " only);                                    \
    assert_says(text);                                                                             \
  }

Test(passes, the_sound_kernel) {
  tenon(0, PLUGIN("sound") " --json");
  cr_assert_eq(count_of("passed"), 64 + 13); // the ordinary cases, and the long ones
}

Test(passes, a_kernel_whose_freed_blocks_fill_mallocs_cache) {
  tenon(0, PLUGIN("fills_mallocs_cache") " --case LeakyRelu/0");
}

Test(passes, a_kernel_whose_own_cache_stops_growing) {
  tenon(0, PLUGIN("fills_its_own_cache") " --case LeakyRelu/0");
}

CATCHES(writes_past_the_end, "LeakyRelu/0", "wrote past the end of output 0")
CATCHES(writes_before_the_start, "LeakyRelu/0", "wrote before the start of output 0")
CATCHES(overruns_scratch, "LeakyRelu/5", "such as its scratch memory")
CATCHES(skips_the_last, "LeakyRelu/0", "the last, was never written")
CATCHES(reads_strided_as_dense, "LeakyRelu", "misreads their strides")
CATCHES(ignores_an_attribute, "LeakyRelu", "ignores its attribute 'alpha'")
CATCHES(changes_its_input, "LeakyRelu/0", "changed byte 0 of input 0")
CATCHES(leaks_host_memory, "LeakyRelu/0", "from the host's allocator each time")
CATCHES(leaks_once, "start_and_stop", "remain after it has stopped")
CATCHES(trusts_the_allocator, "LeakyRelu/0", "with an allocation from the host that fails")
CATCHES(scratch_in_state, "LeakyRelu", "must not write to its prepared state")
CATCHES(caches_its_input, "LeakyRelu/0", "keeps an input that is not constant")
CATCHES(wrong_in_place, "LeakyRelu/0", "TN_KERNEL_IN_PLACE")
CATCHES(loses_nan, "LeakyRelu", "is 0, but should be nan")
CATCHES(imprecise, "LeakyRelu/0", "but should be")
CATCHES(overrides_reference, "reference/LeakyRelu/0", "but should be")
CATCHES(exits, "LeakyRelu/5", "ended the process with status 0 while running")

// A sanitizer replaces malloc, and its blocks are then not in the C library's count.
#if !defined(SANITIZED)
CATCHES(leaks_with_malloc, "LeakyRelu/0", "from malloc each time")
#endif

Test(catches, a_crash_and_goes_on) {
  tenon(1, PLUGIN("crashes") " --case-count 8 --json");
  assert_says("crashed (");
  assert_says("while running");
  cr_assert_geq(count_of("passed"), 5);
  cr_assert_eq(count_of("passed") + count_of("failed"), 8);
}

Test(catches, a_hang_and_goes_on) {
  tenon(1, PLUGIN("hangs") " --case-count 8 --timeout 2 --json");
  assert_says("hung for 2 s while running");
  cr_assert_geq(count_of("passed"), 5);
  cr_assert_eq(count_of("passed") + count_of("failed"), 8);
}

Test(passes, the_sound_fusion_which_has_no_kernels) {
  tenon(0, PLUGIN("sound_fusion") " --case graph --json");
  cr_assert_geq(count_of("passed"), 20);
  assert_says("not claimed");
}

CATCHES(drops_the_relu, "residual_block", ", the Relu")
CATCHES(forgets_an_inner_output, "residual_block", "was never written")

Test(passes, the_sound_device) {
  tenon(0, PLUGIN("sound_device") " --case-count 8");
  assert_says("copier/device/events");
}

CATCHES(signals_early, "events/0", "signals before its work is done")
CATCHES(ignores_waits, "streams", "did not wait for the upload's event")
CATCHES(is_always_done, "signals/0", "`event_done` said that an event was complete")
CATCHES(takes_any_queue, "signals/3", "takes a queue of a kind that it cannot know")
CATCHES(fails_without_waiting, "signals/5", "`record_event` failed and returned")
CATCHES(drops_the_tail, "round_trips/1", "byte 6 of 7 went to the device")
CATCHES(leaks_events, "leaks/0", "from the host's allocator each time")
CATCHES(writes_its_input, "Dropout", "of input 0")

CATCHES(exports_a_helper, "file", "stray_helper")
CATCHES(links_the_host, "file", "links libtenon.so")
CATCHES(absolute_run_path, "file", "absolute run path /opt/acme/lib")

Test(catches, a_glibc_that_is_too_new) {
  tenon(0, PLUGIN("sound") " --case file --glibc 9.0");
  assert_says("needs glibc 2.");
  tenon(1, PLUGIN("sound") " --case file --glibc 2.1");
  assert_says("which is newer than 2.1");
  tenon_fails(PLUGIN("sound") " --case file --glibc GLIBC_2.1", "not a version of glibc");
  tenon_fails(PLUGIN("sound") " --case file --glibc 231", "not a version of glibc");
}
