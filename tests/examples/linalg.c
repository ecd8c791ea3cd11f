// A running program, built without the linalg plugin, gains its ops on the oneDNN backend.
#include "host/helpers.h"

#include <math.h>

static void start(void) {
  tn_watch *watch = NULL;
  start_observed(STRINGS(BUNDLED("reference"), BUNDLED("onednn")), STRINGS("call.fallback=false"));
  assert_ok(tn_context_set_backend(context, "onednn"));
  assert_ok(tn_watch_create(runtime, scratch_folder(), 0, NULL, NULL, &watch));
  assert_fails(tn_op_find(runtime, "linalg.Solve", &(const tn_op *){NULL}), TN_NOT_FOUND,
               "unknown op");
  (void)copy_file(BUILD_DIR "/examples/plugins/linalg.so", "linalg.so", -1);
  assert_ok(tn_watch_poll(watch, 0));
  tn_watch_release(watch);
}

TestSuite(linalg, .init = start, .fini = stop_clean);

static void assert_near(tn_tensor *tensor, const float *wanted) {
  float got[8];
  const size_t count = (size_t)tn_tensor_describe(tensor)->count;
  assert_ok(tn_tensor_read(tensor, got, count * sizeof *got));
  for (size_t i = 0; i < count; i++) {
    cr_assert_leq(fabsf(got[i] - wanted[i]), 1e-5F, "element %zu is %g", i, got[i]);
  }
}

Test(linalg, its_kernels_are_listed_on_onednn) {
  tn_list *list = NULL;
  int found = 0;
  assert_ok(tn_list_kernels(runtime, "onednn", &list));
  for (size_t i = 0; i < tn_list_count(list); i++) {
    const tn_kernel_info *kernel = tn_list_at(list, i);
    found += strcmp(kernel->plugin, "linalg") == 0 && kernel->generation == 3;
  }
  tn_list_release(list);
  cr_assert_eq(found, 3);
}

Test(linalg, it_factors_inverts_and_solves_batches) {
  assert_near(
      call_op("linalg.Cholesky", TENSORS(floats(SHAPE(2, 2), VALUES(4, 99, 2, 10))), NO_ATTRS),
      VALUES(2, 0, 1, 3));
  tn_tensor *a = floats(SHAPE(2, 2, 2), VALUES(1, 2, 3, 4, 0, 2, 4, 0));
  assert_near(call_op("linalg.Inverse", &a, 1, NO_ATTRS),
              VALUES(-2, 1, 1.5F, -0.5F, 0, 0.25F, 0.5F, 0));
  tn_tensor *b = floats(SHAPE(2, 3), VALUES(9, 12, 15, 19, 26, 33));
  assert_near(
      call_op("linalg.Solve", TENSORS(floats(SHAPE(2, 2), VALUES(1, 2, 3, 4)), b), NO_ATTRS),
      VALUES(1, 2, 3, 4, 5, 6));
  double inverse = 0;
  assert_ok(
      tn_tensor_read(call_op("linalg.Inverse",
                             TENSORS(tensor_of(TN_FLOAT64, SHAPE(1, 1), (double[]){8})), NO_ATTRS),
                     &inverse, 8));
  cr_assert_eq(inverse, 0.125);
}

Test(linalg, a_singular_matrix_or_a_mistyped_call_is_an_error) {
  tn_tensor *singular = floats(SHAPE(2, 2), VALUES(0.1F, 0.3F, 0.3F, 0.9F));
  tn_tensor *rounded = tensor_of(TN_FLOAT64, SHAPE(3, 3), (double[]){2, 4, 6, 1, 3, 5, 3, 7, 11});
  assert_fails(tn_call_by_name(context, "linalg.Inverse", &rounded, 1, NO_ATTRS, TENSORS(NULL)),
               TN_INVALID_ARGUMENT, "singular");
  assert_fails(tn_call_by_name(context, "linalg.Inverse", &singular, 1, NO_ATTRS, TENSORS(NULL)),
               TN_INVALID_ARGUMENT, "matrix 0 is singular");
  assert_fails(tn_call_by_name(context, "linalg.Solve", TENSORS(singular, singular), NO_ATTRS,
                               TENSORS(NULL)),
               TN_INVALID_ARGUMENT, "singular");
  assert_fails(tn_call_by_name(context, "linalg.Cholesky", &singular, 1, NO_ATTRS, TENSORS(NULL)),
               TN_INVALID_ARGUMENT, "singular");
  assert_fails(tn_call_by_name(context, "linalg.Inverse",
                               TENSORS(tensor_of(TN_INT32, SHAPE(2, 2), NULL)), NO_ATTRS,
                               TENSORS(NULL)),
               TN_INVALID_ARGUMENT, "must be float32 or float64");
  assert_fails(
      tn_call_by_name(context, "linalg.Inverse", TENSORS(filled(4, 1)), NO_ATTRS, TENSORS(NULL)),
      TN_INVALID_ARGUMENT, "square");
}
