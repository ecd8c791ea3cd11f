// Limits, lack of memory, lost devices and bad input give errors, and leave nothing behind.
#include "gpu.h"

#include <pthread.h>

TestSuite(faults, .fini = stop_gpu, .timeout = 120);

// Calls an op and reads its float32 result, and is the first failure.
static tn_status compute(const char *op, tn_tensor *const *inputs, uint32_t count,
                         float *out_first) {
  tn_tensor *y = NULL;
  void *values = NULL;
  TN_TRY(tn_call_by_name(context, op, inputs, count, NO_ATTRS, &y, 1));
  TN_TRY(tn_tensor_map(y, TN_ACCESS_READ, &values));
  *out_first = *(float *)values;
  return TN_OK;
}

static tn_tensor *repeated(int64_t rows, int64_t columns) {
  tn_tensor *view = NULL;
  assert_ok(tn_tensor_view(context, floats(SHAPE(1), VALUES(1)), SHAPE(rows, columns),
                           (int64_t[]){0, 0}, 0, &view));
  return view;
}

static float first;

static void assert_works(void) {
  assert_floats(call_op("Neg", TENSORS(floats(SHAPE(2), VALUES(1, 2))), NO_ATTRS), -1, -2);
}

Test(faults, a_buffer_over_the_devices_limit_is_refused_with_the_limit) {
  driver()->max_allocation = 1000000;
  start_gpu();
  assert_ok(compute("Neg", TENSORS(repeated(250000, 1)), &first));
  assert_fails(compute("Neg", TENSORS(repeated(250001, 1)), &first), TN_UNSUPPORTED,
               "1000004 bytes is over the limit of 1000000");
  assert_works();
}

Test(faults, a_buffer_over_4_gib_is_refused_though_the_device_could_hold_it) {
  driver()->max_allocation = driver()->memory = (uint64_t)16 << 30;
  start_gpu();
  assert_fails(compute("Neg", TENSORS(repeated((1 << 30) + 1, 1)), &first), TN_UNSUPPORTED,
               "4 GiB");
  cr_assert_neq(compute("ReduceSum", TENSORS(repeated(65536, 65537)), &first), TN_OK);
  assert_contains(tn_last_error(), "limit of 2147483647 elements");
}

Test(faults, the_application_may_have_started_level_zero_with_other_flags) {
  ZE(zeInit(ZE_INIT_FLAG_GPU_ONLY));
  start_gpu();
  assert_works();
}

Test(faults, a_full_device_gives_an_error_and_recovers) {
  driver()->memory = 1 << 20;
  start_gpu();
  assert_fails(compute("Neg", TENSORS(repeated(300000, 1)), &first), TN_OUT_OF_MEMORY,
               "out of device memory");
  // Neither fits beside what the one before it leaves in the pool.
  for (int64_t count = 140000; count < 260000; count += 40000) {
    assert_ok(tn_scope_begin(context));
    assert_ok(compute("Neg", TENSORS(repeated(count, 1)), &first));
    assert_ok(tn_scope_end(context));
  }
}

// From the backend's start to a result, through uploads, an alarm, a fused region's kernel and a
// download.
static tn_status gather_and_multiply(void) {
  tn_tensor *rows = NULL;
  TN_TRY(tn_context_set_backend(context, "level_zero"));
  TN_TRY(tn_call_by_name(context, "Gather",
                         TENSORS(floats(SHAPE(2, 2), VALUES(1, 2, 3, 4)), int64s(1)), NO_ATTRS,
                         &rows, 1));
  return compute("MatMul", TENSORS(rows, floats(SHAPE(2), VALUES(10, 1))), &first);
}

Test(faults, every_request_to_the_driver_may_run_out_of_memory) {
  int failures = 0;
  bool reached = true;
  for (uint64_t request = 1; reached; request++) {
    start_with(PLUGINS, NULL);
    assert_ok(tn_context_set_fallback(context, 0));
    driver()->fail_at = request;
    const tn_status status = gather_and_multiply();
    reached = driver()->fail_at == 0;
    driver()->fail_at = 0;
    if (status != TN_OK) {
      failures++;
      assert_fails(status, TN_OUT_OF_MEMORY, "memory");
      (void)tn_context_wait(context);
      assert_ok(gather_and_multiply());
    }
    cr_assert_eq(first, 34, "with request %d failing", (int)request);
    stop();
    cr_assert_eq(COUNTED.live_objects, 0, "with request %d failing", (int)request);
  }
  cr_assert_geq(failures, 20);
}

typedef struct waiter {
  pthread_t thread;
  tn_tensor *tensor;
  tn_status status;
} waiter;

static void *read_tensor(void *data) {
  waiter *own = data;
  own->status = tn_tensor_read(own->tensor, (float[2]){0}, 2 * sizeof(float));
  return NULL;
}

static void lose_the_device(void) {
  start_gpu();
  waiter waiters[3];
  tn_tensor *x = floats(SHAPE(2), VALUES(1, 2));
  for (int i = 0; i < 3; i++) {
    waiters[i].tensor = call_op("Neg", TENSORS(i ? waiters[i - 1].tensor : x), NO_ATTRS);
  }
  driver()->lose_at = 1;
  for (int i = 0; i < 3; i++) {
    pthread_create(&waiters[i].thread, NULL, read_tensor, &waiters[i]);
  }
  for (int i = 0; i < 3; i++) {
    pthread_join(waiters[i].thread, NULL);
    cr_expect_eq(waiters[i].status, TN_DEVICE_LOST);
  }
  assert_fails(tn_context_wait(context), TN_DEVICE_LOST, "the device is lost");
  assert_fails(compute("Abs", TENSORS(x), &first), TN_DEVICE_LOST, "the device is lost");
  for (const char *const *other = STRINGS("reference", "level_zero:1"); *other; other++) {
    use_gpu(*other);
    assert_floats(call_op("Neg", TENSORS(x), NO_ATTRS), -1, -2);
  }
}

Test(faults, a_lost_device_fails_every_waiter_and_other_backends_go_on) {
  lose_the_device();
}

Test(faults, no_waiter_hangs_when_the_drivers_waits_never_end) {
  driver()->lose_quietly = 1;
  lose_the_device();
}

Test(faults, a_bad_index_fails_what_follows_from_it_but_nothing_before_or_after) {
  start_gpu();
  tn_tensor *table = floats(SHAPE(2), VALUES(1, 2));
  tn_tensor *good = call_op("Gather", TENSORS(table, int64s(-1)), NO_ATTRS);
  tn_tensor *bad = call_op("Gather", TENSORS(table, int64s(0, (int64_t)1 << 32)), NO_ATTRS);
  assert_fails(compute("Neg", TENSORS(bad), &first), TN_INVALID_ARGUMENT,
               "index that is out of range");
  assert_floats(good, 2);
  assert_fails(tn_context_wait(context), TN_INVALID_ARGUMENT, "out of range");
  assert_floats(call_op("Gather", TENSORS(table, int64s(0)), NO_ATTRS), 1);
}

Test(faults, an_integer_division_by_zero_is_an_error) {
  start_gpu();
  assert_fails(tn_tensor_wait(call_op("Div", TENSORS(int64s(1, 2), int64s(1, 0)), NO_ATTRS)),
               TN_INVALID_ARGUMENT, "division by zero");
}

Test(faults, a_queue_that_is_given_as_the_backends_native_is_refused_with_the_cure) {
  start_with(PLUGINS, NULL);
  assert_ok(tn_backend_set_native(runtime, "level_zero", TN_ZE_COMMAND_QUEUE, &first));
  cr_assert_neq(tn_backend_start(runtime, "level_zero"), TN_OK);
  assert_contains(tn_last_error(), "tn_context_bind_stream");
}
