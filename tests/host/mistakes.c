// What the user is told of a plugin's mistakes and gaps.
#include "host/helpers.h"

#include <stdlib.h>

static void start(void) {
  start_observed(STRINGS(BUNDLED("reference")), NULL);
}

TestSuite(mistakes, .init = start, .fini = stop_clean);

static tn_status returned;
static int runs;

static tn_status return_as_told(const tn_call *call) {
  (void)call;
  runs++;
  return returned;
}

static tn_status call_abs(tn_tensor *x) {
  return tn_call_by_name(context, "Abs", &x, 1, NO_ATTRS, TENSORS(NULL));
}

static void load_careless(void) {
  static const tn_kernel_def kernels[] = {
      TN_KERNEL(.op = "Abs", .backend = "reference", .priority = 9, .run = return_as_told)};
  assert_ok(LOAD_INLINE("careless", TN_KERNELS(kernels)));
}

Test(mistakes, a_failure_without_a_message_names_the_plugin_and_takes_no_older_message) {
  tn_tensor *x = filled(1, 0);
  load_careless();
  returned = TN_FAILED;
  for (int warmth = 0; warmth < 3; warmth++) {
    cr_assert_neq(tn_call_by_name(context, "Nothing", &x, 1, NO_ATTRS, TENSORS(NULL)), TN_OK);
    assert_fails(call_abs(x), TN_FAILED,
                 "(careless/Abs): it returned the status 'failed' without a message");
  }
}

Test(mistakes, a_status_that_does_not_exist_is_named_and_the_kernel_runs_once) {
  tn_tensor *x = filled(1, 0);
  load_careless();
  assert_ok(call_abs(x));
  returned = -1;
  assert_fails(call_abs(x), TN_FAILED, "(careless/Abs): it returned -1, which is no status");
  cr_assert_eq(runs, 2);
}

static tn_status call_itself(const tn_call *call) {
  tn_tensor *y = NULL;
  return tn_tensors(call->host)
      ->call(call, NULL, call->op, &call->inputs[0]->tensor, 1, NO_ATTRS, &y, 1);
}

Test(mistakes, the_cause_survives_however_long_the_way_to_it) {
  char name[400] = "";
  memset(name, 'k', sizeof name - 1);
  const tn_kernel_def kernel =
      TN_KERNEL(.op = "Abs", .backend = "reference", .name = name, .run = call_itself);
  assert_ok(tn_register_kernel(runtime, &kernel, NULL, NULL));
  assert_fails(call_abs(filled(1, 0)), TN_WRONG_STATE, "calls nest at most 16 deep");
  assert_contains(tn_last_error(), "((application)/kkk");
}

static tn_status allocate(const tn_backend_call *call, uint64_t bytes, void **out_handle) {
  *out_handle = tn_calloc(call->host, 1, bytes);
  return *out_handle ? TN_OK : TN_OUT_OF_MEMORY;
}

static void free_memory(const tn_backend_call *call, void *handle, uint64_t bytes) {
  (void)bytes;
  tn_free(call->host, handle);
}

static tn_status upload(const tn_backend_call *call, void *handle, uint64_t offset,
                        const void *source, uint64_t bytes) {
  (void)call;
  memcpy((char *)handle + offset, source, bytes);
  return TN_OK;
}

static tn_status download(const tn_backend_call *call, void *target, void *handle, uint64_t offset,
                          uint64_t bytes) {
  (void)call;
  memcpy(target, (char *)handle + offset, bytes);
  return TN_OK;
}

Test(mistakes, a_copy_that_a_device_cannot_make_counts_as_a_fallback) {
  static const tn_device_def device = {.size = sizeof device,
                                       .allocate = allocate,
                                       .free = free_memory,
                                       .upload = upload,
                                       .download = download};
  static const tn_backend_def backends[] = {TN_BACKEND(.name = "bare", .device = &device)};
  static const tn_kernel_def kernels[] = {
      TN_KERNEL(.op = "Abs", .backend = "bare", .run = return_as_told)};
  assert_ok(LOAD_INLINE("bare", TN_BACKENDS(backends), TN_KERNELS(kernels)));
  assert_ok(tn_context_set_backend(context, "bare"));
  assert_ok(tn_context_set_fallback(context, 0));
  for (uint64_t round = 1; round <= 2; round++) {
    tn_tensor *on_device = call_op("Abs", TENSORS(floats(SHAPE(2, 3), NULL)), NO_ATTRS);
    assert_ok(call_abs(call_op("Transpose", &on_device, 1, NO_ATTRS)));
    cr_assert_eq(counters().fallbacks, round);
  }
  cr_assert_eq(times_logged("bare:0 has no `copy` function"), 1);
}
