// The backend as a whole: its engine, its packed weights, its threads and its flag.
#include "plugins/onednn/compare.h"

#include <oneapi/dnnl/dnnl.h>
#include <pthread.h>

// From the OpenMP library that oneDNN brings.
extern int omp_get_max_threads(void) __attribute__((weak));
extern void omp_set_num_threads(int count) __attribute__((weak));

TestSuite(backend, .init = start_onednn, .fini = stop_onednn);

static void build_layers(int64_t images) {
  const tn_value_id x = input(noise(SHAPE(images, 32, 8, 8)));
  tn_value_id y = node("Conv", IDS(x, constant(noise(SHAPE(32, 32, 3, 3)))), NO_ATTRS);
  y = node("Flatten", IDS(node("Relu", IDS(y), NO_ATTRS)), NO_ATTRS);
  const tn_value_id w = node("Transpose", IDS(constant(noise(SHAPE(40, 1152)))), NO_ATTRS);
  output(node("MatMul", IDS(y, w), NO_ATTRS));
}

Test(backend, is_the_default) {
  const char *name = NULL;
  assert_ok(tn_context_get_backend(context, &name));
  cr_assert_str_eq(name, "onednn");
}

Test(backend, uses_the_applications_engine_and_leaves_it_alive) {
  dnnl_engine_t engine = NULL;
  void *found = NULL;
  cr_assert_eq(dnnl_engine_create(&engine, dnnl_cpu, 0), dnnl_success);
  assert_ok(tn_backend_set_native(runtime, "onednn", "dnnl_engine", engine));
  assert_call(ON_ONEDNN, "MatMul", TENSORS(noise(SHAPE(33, 65)), noise(SHAPE(65, 47))), NO_ATTRS);
  assert_ok(tn_backend_get_native(runtime, "onednn", "dnnl_engine", &found));
  cr_assert_eq(found, engine);
  stop_onednn();
  dnnl_engine_kind_t kind = dnnl_any_engine;
  cr_assert(dnnl_engine_get_kind(engine, &kind) == dnnl_success && kind == dnnl_cpu);
  dnnl_engine_destroy(engine);
  start_onednn();
}

Test(backend, refuses_a_native_object_of_another_kind) {
  int object = 0;
  assert_ok(tn_backend_set_native(runtime, "onednn", "cl_context", &object));
  cr_assert_neq(tn_backend_start(runtime, "onednn"), TN_OK);
  assert_contains(tn_last_error(), "takes a native 'dnnl_engine', not a 'cl_context'");
}

Test(backend, plans_for_other_shapes_and_threads_share_packed_weights) {
  build_layers(1);
  run_graph("onednn", 0);
  const uint64_t attachments = counters().attachments;
  cr_assert_geq(attachments, 2);
  graph_inputs[0] = noise(SHAPE(8, 32, 8, 8));
  assert_ok(tn_context_set_threads(context, 3));
  run_graph("onednn", 0);
  cr_assert_eq(counters().attachments, attachments);
}

Test(backend, packed_weights_go_with_their_tensor) {
  assert_ok(tn_scope_begin(context));
  call_op("Conv", TENSORS(noise(SHAPE(1, 32, 8, 8)), frozen(noise(SHAPE(32, 32, 3, 3)))), NO_ATTRS);
  cr_assert_eq(counters().attachments, 1);
  assert_ok(tn_scope_end(context));
  cr_assert_eq(counters().attachments, 0);
}

Test(backend, leaves_the_applications_thread_count_as_it_was) {
  cr_assert(omp_set_num_threads && omp_get_max_threads);
  omp_set_num_threads(5);
  assert_call(ON_ONEDNN, "MatMul", TENSORS(noise(SHAPE(33, 65)), noise(SHAPE(65, 47))), NO_ATTRS);
  cr_assert_eq(omp_get_max_threads(), 5);
}

typedef struct shared_call {
  tn_prepared *prepared;
  tn_tensor *inputs[2];
  tn_tensor *result;
  tn_status status;
} shared_call;

static void *run_often(void *data) {
  shared_call *call = data;
  tn_context *own = NULL;
  call->status = tn_context_create(runtime, &own);
  for (int i = 0; i < 50 && call->status == TN_OK; i++) {
    call->status = tn_prepared_run(own, call->prepared, call->inputs, &call->result);
  }
  tn_context_release(own);
  return NULL;
}

Test(backend, a_primitive_runs_on_several_other_threads_at_once) {
  tn_tensor *w = frozen(noise(SHAPE(16, 16, 3, 3)));
  const tn_op *op = NULL;
  tn_prepared *prepared = NULL;
  assert_ok(tn_context_set_threads(context, 1));
  assert_ok(tn_op_find(runtime, "Conv", &op));
  assert_ok(tn_prepared_create(context, op, TENSORS(noise(SHAPE(1, 16, 20, 20)), w), NO_ATTRS, 1,
                               &prepared));
  shared_call calls[3];
  pthread_t threads[3];
  for (int i = 0; i < 3; i++) {
    calls[i] = (shared_call){
        prepared, {noise(SHAPE(1, 16, 20, 20)), w}, noise(SHAPE(1, 16, 18, 18)), TN_OK};
    cr_assert_eq(pthread_create(&threads[i], NULL, run_often, &calls[i]), 0);
  }
  assert_ok(tn_context_set_backend(context, "reference"));
  for (int i = 0; i < 3; i++) {
    pthread_join(threads[i], NULL);
    cr_assert_eq(calls[i].status, TN_OK);
    cr_assert_leq(relative_error(calls[i].result, call_op("Conv", calls[i].inputs, 2, NO_ATTRS)),
                  1e-5);
  }
  tn_prepared_release(prepared);
}

// Where the CPU lacks bfloat16, the flag leaves float32 alone.
Test(backend, bfloat16_is_close_but_not_float32) {
  stop_onednn();
  start_onednn_with(STRINGS("onednn.bfloat16=true"));
  build_layers(2);
  const double error = relative_error(run_graph("onednn", 0), run_graph("reference", 0));
  const dnnl_cpu_isa_t needed = dnnl_cpu_isa_avx512_core_bf16;
  const int has_it = (dnnl_get_effective_cpu_isa() & needed) == needed;
  cr_assert(has_it ? error > 1e-4 && error < 2e-2 : error < 2e-5, "the error is %g", error);
  cr_assert_eq(count_fused(ON_ONEDNN), has_it ? 3 : 0);
}
