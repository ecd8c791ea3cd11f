// What Intel's drivers do, old and new, beyond what the specification says.
#include "gpu.h"

#include <dirent.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

TestSuite(intel, .fini = stop_gpu);

#define UNCACHED "level_zero.cache_bytes=0"

static tn_status negate(tn_tensor **out_result) {
  TN_TRY(tn_call_by_name(context, "Neg", TENSORS(floats(SHAPE(2), VALUES(1, 2))), NO_ATTRS,
                         out_result, 1));
  return tn_tensor_wait(*out_result);
}

static int count_descriptors(void) {
  int count = 0;
  DIR *folder = opendir("/proc/self/fd");
  while (readdir(folder)) {
    count++;
  }
  closedir(folder);
  return count;
}

static void import_and_release_a_dma_buf(void) {
  start_gpu();
  const int descriptor = memfd_create("frame", 0);
  cr_assert_eq(ftruncate(descriptor, 16), 0);
  const int before = count_descriptors();
  const tn_memory memory = {.size = sizeof memory,
                            .kind = TN_ZE_DMA_BUF,
                            .handle = (void *)(intptr_t)descriptor,
                            .bytes = 16};
  const tn_import source = {.size = sizeof source,
                            .backend = "level_zero",
                            .memory = &memory,
                            .dtype = TN_FLOAT32,
                            .rank = 1,
                            .shape = (int64_t[]){4}};
  tn_tensor *tensor = NULL;
  assert_ok(tn_scope_begin(context));
  assert_ok(tn_tensor_import(context, &source, &tensor));
  const int bystander = dup(descriptor); // takes the number of any that the driver has closed
  assert_ok(tn_scope_end(context));
  assert_ok(tn_context_wait(context));
  cr_assert_eq(close(bystander), 0);
  cr_assert_eq(count_descriptors(), before);
  cr_assert_eq(close(descriptor), 0);
}

Test(intel, a_dma_bufs_descriptor_stays_the_callers_if_the_driver_closes_what_it_gets) {
  driver()->closes_descriptors = 1;
  import_and_release_a_dma_buf();
}

Test(intel, no_descriptor_leaks_if_it_does_not) {
  import_and_release_a_dma_buf();
}

Test(intel, a_failed_build_gives_its_log_with_one_driver) {
  tn_tensor *y = NULL;
  driver()->builds_fail = 1;
  start_gpu_with("level_zero", STRINGS(UNCACHED));
  assert_fails(negate(&y), TN_FAILED, "elementwise_f32: bad SPIR-V");
}

Test(intel, that_log_is_left_alone_with_two_drivers) {
  tn_tensor *y = NULL;
  driver()->builds_fail = 1;
  driver()->drivers = 2;
  start_gpu_with("level_zero", STRINGS(UNCACHED));
  assert_fails(negate(&y), TN_FAILED, "a module does not build");
}

Test(intel, a_hang_is_seen_though_only_a_long_wait_shows_it) {
  tn_tensor *y = NULL;
  driver()->slow_to_see_hangs = 1;
  start_gpu();
  driver()->lose_at = 1;
  assert_fails(negate(&y), TN_DEVICE_LOST, "the device is lost");
}

Test(intel, modules_are_built_to_divide_exactly) {
  tn_tensor *y = NULL;
  start_gpu_with("level_zero", STRINGS(UNCACHED));
  assert_ok(negate(&y));
  cr_assert(COUNTED.spirv_builds == 1 && COUNTED.inexact_builds == 0);
}

Test(intel, streams_take_the_engines_in_turn) {
  tn_context *other = NULL;
  tn_tensor *y = NULL;
  start_gpu();
  tn_tensor *x = call_op("Neg", TENSORS(floats(SHAPE(1), VALUES(1))), NO_ATTRS);
  assert_ok(tn_context_create(runtime, &other));
  assert_ok(tn_context_set_backend(other, "level_zero"));
  assert_ok(tn_call_by_name(other, "Neg", &x, 1, NO_ATTRS, &y, 1));
  cr_assert_eq(COUNTED.engines_used, 3);
  assert_floats(y, 1);
  tn_tensor_release(y);
  tn_context_release(other);
}

Test(intel, an_allocation_must_fit_one_tile) {
  driver()->tile_max_allocation = 4096;
  start_gpu();
  assert_fails(tn_tensor_prefetch(context, floats(SHAPE(2000), NULL), "level_zero"), TN_UNSUPPORTED,
               "over the limit of 4096");
}

static char folder[] = "/tmp/tenon-tested-XXXXXX";

static void begin(void) {
  cr_assert_not_null(mkdtemp(folder));
}

static void end(void) {
  char command[64];
  (void)snprintf(command, sizeof command, "rm -r %s", folder);
  cr_assert_eq(system(command), 0);
}

TestSuite(self_test, .init = begin, .fini = end);

// Starts a runtime, and says which backend it chooses, and how many kernels that took.
static uint64_t launches_to_choose(const char *wanted) {
  const char *chosen = NULL;
  const uint64_t before = COUNTED.launches;
  start_with(PLUGINS, NULL);
  assert_ok(tn_flag_set(runtime, "level_zero.cache_folder", folder));
  assert_ok(tn_context_get_backend(context, &chosen));
  cr_assert_str_eq(chosen, wanted);
  const uint64_t launches = COUNTED.launches - before;
  assert_floats(call_op("Neg", TENSORS(floats(SHAPE(1), VALUES(3))), NO_ATTRS), -3);
  assert_ok(tn_context_set_backend(context, "level_zero"));
  stop_gpu();
  return launches;
}

Test(self_test, runs_once_for_each_version_of_the_driver) {
  cr_assert_eq(launches_to_choose("level_zero"), 1);
  cr_assert_eq(launches_to_choose("level_zero"), 0);
  driver()->version++;
  cr_assert_eq(launches_to_choose("level_zero"), 1);
}

Test(self_test, a_device_that_builds_nothing_is_not_the_default) {
  driver()->builds_fail = 1;
  cr_assert_eq(launches_to_choose("reference"), 0);
}

Test(self_test, nor_is_one_that_computes_wrongly_and_that_is_remembered) {
  driver()->kernels_idle = 1;
  cr_assert_eq(launches_to_choose("reference"), 1);
  cr_assert_eq(launches_to_choose("reference"), 0);
}
