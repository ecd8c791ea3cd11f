// Devices, streams, the pool, the tracker hook and the flags.
#include "gpu.h"

#include <pthread.h>

TestSuite(device, .fini = stop_gpu);

static tn_tensor *negated(tn_tensor *x) {
  return call_op("Neg", TENSORS(x), NO_ATTRS);
}

static void assert_declined(const char *op, tn_tensor *x, const char *reason) {
  tn_tensor *y = NULL;
  cr_assert_neq(tn_call_by_name(context, op, TENSORS(x), NO_ATTRS, &y, 1), TN_OK);
  assert_contains(tn_last_error(), reason);
}

static void assert_flag(const char *name, const char *value, const char *origin) {
  tn_list *flags = NULL;
  assert_ok(tn_list_flags(runtime, &flags));
  size_t i = 0;
  const tn_flag_info *flag = NULL;
  while ((flag = tn_list_at(flags, i++)) && strcmp(flag->name, name) != 0) {
  }
  cr_assert_str_eq(flag ? flag->value : "missing", value);
  cr_assert_str_eq(flag ? flag->origin : "missing", origin);
  tn_list_release(flags);
}

// Ops whose work-groups cooperate, at sizes that would take the largest.
static void assert_cooperating_kernels_agree(void) {
  assert_agrees("MatMul", TENSORS(noise(TN_FLOAT32, 200, 21), noise(TN_FLOAT32, 21, 190)),
                NO_ATTRS);
  assert_agrees("Conv", TENSORS(noise(TN_FLOAT32, 1, 3, 30, 30), noise(TN_FLOAT32, 70, 3, 3, 3)),
                NO_ATTRS);
  assert_agrees("Softmax", TENSORS(noise(TN_FLOAT32, 3, 1500)), NO_ATTRS);
  for (int64_t queries = 1; queries <= 70; queries += 69) {
    tn_tensor *keys = noise(TN_FLOAT32, 1, 1, 90, 64);
    assert_agrees("Attention", TENSORS(noise(TN_FLOAT32, 1, 2, queries, 64), keys, keys), NO_ATTRS);
  }
  assert_agrees("ReduceMax", TENSORS(noise(TN_FLOAT32, 300, 50), int64s(0)), NO_ATTRS);
}

Test(device, a_gpu_is_the_default_backend) {
  const char *backend = NULL;
  start_with(PLUGINS, NULL);
  assert_ok(tn_context_get_backend(context, &backend));
  assert_contains(backend, "level_zero");
}

Test(device, two_gpus_exchange_tensors_and_other_devices_are_not_counted) {
  driver()->vpus = 1;
  start_gpu_with("level_zero:0", NULL);
  tn_tensor *x = negated(floats(SHAPE(2), VALUES(1, 2)));
  use_gpu("level_zero:1");
  assert_floats(call_op("Add", TENSORS(x, x), NO_ATTRS), -2, -4);
  assert_fails(tn_context_set_backend(context, "level_zero:2"), TN_UNAVAILABLE,
               "the number of GPUs is 2");
}

Test(device, the_host_waits_only_for_a_result) {
  start_gpu();
  tn_tensor *x = floats(SHAPE(2), VALUES(1, 2));
  for (int i = 0; i < 101; i++) {
    x = negated(x);
  }
  cr_assert_eq(COUNTED.waits, 0);
  assert_floats(x, -1, -2);
  cr_assert(COUNTED.waits == 1 && COUNTED.uploads == 1 && COUNTED.downloads == 1);
}

Test(device, an_input_may_be_overwritten_as_soon_as_the_call_returns) {
  start_gpu();
  tn_tensor *x = floats(SHAPE(2), VALUES(1, 2));
  tn_tensor *y = negated(x);
  assert_ok(tn_tensor_write(x, VALUES(3, 4), 2 * sizeof(float)));
  assert_floats(negated(x), -3, -4);
  assert_floats(y, -1, -2);
}

Test(device, an_upload_may_be_larger_than_a_staging_block) {
  start_gpu();
  assert_agrees("Neg", TENSORS(noise(TN_FLOAT32, 5000001)), NO_ATTRS);
}

Test(device, freed_memory_is_reused_and_levels_off) {
  start_gpu_with("level_zero", STRINGS("level_zero.pool_bytes=100000"));
  uint64_t warm = 0;
  for (int64_t round = 0; round < 60; round++) {
    assert_ok(tn_scope_begin(context));
    assert_ok(tn_tensor_wait(negated(noise(TN_FLOAT32, round < 20 ? 1000 - round : 100 * round))));
    assert_ok(tn_scope_end(context));
    warm = round == 0 ? COUNTED.allocations : warm;
    cr_assert(round >= 20 || COUNTED.allocations == warm);
    cr_assert_leq(gpu_stats("level_zero").pooled_bytes, 100000);
  }
}

Test(device, the_hook_accounts_for_what_is_resident_on_each_device) {
  start_gpu();
  assert_ok(tn_scope_begin(context));
  tn_tensor *x = noise(TN_FLOAT32, 10);
  tn_tensor *y = negated(x);
  assert_ok(tn_tensor_prefetch(context, y, "level_zero:1"));
  cr_assert_eq(gpu_stats("level_zero").resident_storages, 2);
  cr_assert_eq(gpu_stats("level_zero").resident_bytes, 80);
  cr_assert_eq(gpu_stats("level_zero:1").resident_bytes, 40);

  assert_ok(tn_tensor_write(x, (float[10]){0}, 40));
  cr_assert_eq(gpu_stats("level_zero").resident_bytes, 40);
  assert_ok(tn_call_by_name(context, "Neg", TENSORS(y), NO_ATTRS, &x, 1));
  assert_ok(tn_call_by_name(context, "Neg", TENSORS(y), NO_ATTRS, &x, 1));
  cr_assert_eq(gpu_stats("level_zero").resident_bytes, 80);

  assert_ok(tn_scope_end(context));
  cr_assert_eq(gpu_stats("level_zero").resident_storages, 0);
  cr_assert_eq(gpu_stats("level_zero:1").resident_bytes, 0);
}

Test(device, flags_report_the_best_device_and_a_lesser_one_keeps_to_its_limits) {
  start_gpu_with("level_zero:1", NULL);
  assert_flag("level_zero.float64", "true", "detected");
  assert_flag("level_zero.work_group_size", "256", "detected");
  assert_cooperating_kernels_agree();
  cr_assert_eq(COUNTED.largest_group, 32);
  assert_declined("Neg", noise(TN_FLOAT64, 2), "the device has no float64");
  use_gpu("level_zero:0");
  assert_cooperating_kernels_agree();
  cr_assert_eq(COUNTED.largest_group, 256);
}

Test(device, kernels_adapt_to_the_smallest_work_groups) {
  for (const char *const *size = STRINGS("1", "2", "13"); *size; size++) {
    start_with(PLUGINS, NULL);
    assert_ok(tn_flag_set(runtime, "level_zero.work_group_size", *size));
    use_gpu("level_zero");
    assert_cooperating_kernels_agree();
    cr_assert_leq(COUNTED.largest_group, strtoul(*size, NULL, 10));
    stop();
  }
}

Test(device, float64_that_is_turned_off_is_declined_and_may_fall_back) {
  start_gpu_with("level_zero", STRINGS("level_zero.float64=false"));
  tn_tensor *x = noise(TN_FLOAT64, 2);
  assert_declined("Neg", x, "level_zero.float64 is off");
  assert_ok(tn_context_set_fallback(context, 1));
  negated(x);
  cr_assert(counters().fallbacks == 1 && COUNTED.launches == 0);
}

enum { THREADS = 4, ROUNDS = 50 };

static tn_tensor *shared;

// Adds the shared ones to its own number, over and over.
static void *accumulate(void *data) {
  float *total = data;
  tn_context *own = NULL;
  tn_tensor *sum = NULL;
  tn_status status = tn_context_create(runtime, &own);
  status = status ? status : tn_scope_begin(own);
  status = status ? status : tn_tensor_create(own, TN_FLOAT32, SHAPE(1), total, &sum);
  for (int i = 0; i < ROUNDS && !status; i++) {
    tn_tensor *next = NULL;
    status = tn_call_by_name(own, "Add", TENSORS(sum, shared), NO_ATTRS, &next, 1);
    sum = next;
    status = status || i % 10 != 9 ? status : tn_tensor_read(sum, total, sizeof *total);
  }
  tn_context_release(own);
  return NULL;
}

Test(device, contexts_on_several_threads_share_a_kernel_and_a_pending_tensor) {
  start_gpu();
  shared = negated(floats(SHAPE(1), VALUES(-1)));
  pthread_t threads[THREADS];
  float totals[THREADS];
  for (int i = 0; i < THREADS; i++) {
    totals[i] = 100.0F * (float)i;
    pthread_create(&threads[i], NULL, accumulate, &totals[i]);
  }
  for (int i = 0; i < THREADS; i++) {
    pthread_join(threads[i], NULL);
    cr_expect_eq(totals[i], 100.0F * (float)i + ROUNDS);
  }
}

// Here, and not among the kernels' tests, since the simulator would take too long.
Test(device, long_sums_of_like_terms_do_not_drift) {
  start_gpu();
  tn_tensor *image = ranged(TN_FLOAT32, 0.7, 0.7, SHAPE(1, 1, 512, 512));
  assert_agrees("AveragePool", TENSORS(image), ATTRS(TN_INTS_ATTR("kernel_shape", 512, 512)));
  assert_agrees("Conv", TENSORS(image, image), NO_ATTRS);
  tn_tensor *columns = ranged(TN_FLOAT32, 0.7, 0.7, SHAPE(100000, 64));
  assert_agrees("ReduceMean", TENSORS(columns, int64s(0)), NO_ATTRS);
  assert_agrees("MatMul", TENSORS(ranged(TN_FLOAT32, 1, 1, SHAPE(100000)), columns), NO_ATTRS);
  assert_agrees("Softmax", TENSORS(ranged(TN_FLOAT32, 0, 1e-6, SHAPE(100000, 64))),
                ATTRS(TN_INT_ATTR("axis", 0)));
}
