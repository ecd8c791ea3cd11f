// A warm call or plan allocates nothing and takes no lock, by count.
#include "host/helpers.h"

#include <dlfcn.h>
#include <pthread.h>

static _Thread_local long locks;

// The program's definition is the one that libtenon finds.
__attribute__((visibility("default"))) int pthread_mutex_lock(pthread_mutex_t *mutex) {
  static int (*real)(pthread_mutex_t *);
  if (!real) {
    void *found = dlsym(RTLD_NEXT, "pthread_mutex_lock");
    memcpy(&real, &found, sizeof real);
  }
  locks++;
  return real(mutex);
}

static tn_tensor *x, *y, *shape;
static const tn_op *add;
static tn_prepared *prepared;
static tn_graph *graph;

static tn_status call_every_way(void) {
  tn_tensor *made[5] = {NULL};
  TN_TRY(tn_call_by_name(context, "Add", TENSORS(x, x), NO_ATTRS, &y, 1));
  TN_TRY(tn_call_by_handle(context, add, TENSORS(x, x), NO_ATTRS, &made[0], 1));
  TN_TRY(tn_prepared_run(context, prepared, (tn_tensor *[]){x, x}, &y));
  TN_TRY(tn_call_by_name(context, "Softmax", &x, 1, ATTRS(TN_INT_ATTR("axis", 0)), &made[1], 1));
  TN_TRY(tn_call_by_name(context, "Reshape", TENSORS(x, shape), NO_ATTRS, &made[2], 1));
  TN_TRY(tn_graph_run(context, graph, &x, 1, &made[3], 1));
  TN_TRY(tn_graph_run(context, graph, &x, 1, &y, 1));
  for (size_t i = 0; i < TN_COUNT(made); i++) {
    tn_tensor_release(made[i]);
  }
  return TN_OK;
}

Test(warm, calls_and_plans_neither_allocate_nor_lock, .fini = stop_clean) {
  // The toy has a hook, which must cost nothing to what never goes near its device.
  start_observed(STRINGS(BUNDLED("reference"), TOY), STRINGS("cpu.threads=1"));
  assert_ok(tn_context_set_backend(context, "reference"));
  x = floats(SHAPE(2, 2), VALUES(1, 2, 3, 4));
  y = floats(SHAPE(2, 2), NULL);
  shape = tensor_of(TN_INT64, SHAPE(1), (int64_t[]){4});
  graph = new_graph();
  const tn_value_id product = add_node(
      graph, "MatMul",
      IDS(add_input(graph, "x"), add_constant(graph, floats(SHAPE(2, 2), VALUES(1, 0, 0, 1)))));
  add_output(graph, add_node(graph, "Neg",
                             IDS(add_node(graph, "Flatten",
                                          IDS(add_node(graph, "Transpose", IDS(product)))))));
  assert_ok(tn_op_find(runtime, "Add", &add));
  assert_ok(tn_prepared_create(context, add, TENSORS(x, x), NO_ATTRS, 1, &prepared));
  tn_tensor *const kept[] = {x, y, shape};
  for (size_t i = 0; i < TN_COUNT(kept); i++) {
    assert_ok(tn_scope_keep(context, kept[i]));
  }
  assert_ok(tn_scope_end(context));

  long locked = locks;
  long allocated = allocations;
  tn_status status = call_every_way();
  status = status != TN_OK ? status : call_every_way();
  cr_assert(locks > locked && allocations > allocated, "the counting does not work");
  locked = locks;
  allocated = allocations;
  for (int round = 0; status == TN_OK && round < 100; round++) {
    status = call_every_way();
  }
  locked = locks - locked;
  cr_assert(status == TN_OK && locked == 0 && allocations == allocated,
            "%ld locks, %ld allocations", locked, allocations - allocated);
  assert_floats(y, -1, -3, -2, -4);
  for (size_t i = 0; i < TN_COUNT(kept); i++) {
    tn_tensor_release(kept[i]);
  }
  tn_prepared_release(prepared);
  tn_graph_release(graph);
}
