// Wrong arguments, and calls at the wrong time, for the functions that the host gives to plugins.
#include "host/helpers.h"
#include "support/spoil.h"

static const int64_t two[] = {2};
static int callbacks;

static void keep(const tn_host *host, void *data) {
  (void)host, (void)data;
}

static void count_task(void *data, uint32_t worker) {
  (void)worker;
  ++*(atomic_uint *)data;
}

static tn_status infer(const tn_call *call) {
  const tn_host *host = call->host;
  const tn_view *view = NULL;
  SPOIL_EACH(
      host->set_output(NEEDED(call), 0, EITHER(TN_FLOAT32, 0), EITHER(1, UINT32_MAX), NEEDED(two)));
  assert_invalid(host->need_revision(NULL, 0));
  assert_invalid(host->set_view(NULL, 0, 1, two, NULL, 0));
  assert_fails(host->set_view(call, 0, 1, two, NULL, 0), TN_WRONG_STATE, "view op");
  assert_fails(host->allocate_output(call, 0, two, &view), TN_WRONG_STATE, "run function");
  callbacks++;
  return TN_OK;
}

static tn_status prepare(tn_call *call) {
  const tn_host *host = call->host;
  tn_attr flag = {.size = sizeof flag};
  assert_fails(host->need_revision(call, 0), TN_WRONG_STATE, "infer function");
  assert_invalid(host->ask_order(NULL, 0, (uint32_t[]){0}));
  assert_invalid(host->ask_order(call, 0, NULL));
  assert_invalid(host->make_dense(NULL, 0));
  host->skip_input(NULL, 0);
  host->skip_input(call, UINT32_MAX);
  host->log(host, TN_LOG_DEBUG, NULL);
  host->free(host, NULL);
  host->parallel_for(host, 2, NULL, NULL);
  cr_assert(!host->get_table(host, NULL, 1) && !host->get_table(host, TN_TENSOR_TABLE, UINT32_MAX));
  cr_assert(!host->get_env(host, NULL) && !host->allocate(host, UINT64_MAX));
  cr_assert(!host->get_native(NULL, "kind") && !host->get_native(call, NULL));
  SPOIL_EACH(host->detect_flag(NEEDED(host), NEEDED("test.level"), NEEDED("1")));
  SPOIL_EACH(host->get_flag(NEEDED(host), NEEDED("test.level"), NEEDED(&flag)));
  assert_fails(host->detect_flag(host, "cpu.threads", "1"), TN_NOT_FOUND, "own flags");
  assert_ok(host->detect_flag(host, "test.level", "5"));
  assert_ok(host->get_flag(host, "test.level", &flag));
  cr_assert_eq(flag.i, 1, "a flag changed after it was read");
  assert_invalid(host->claim_region(NULL, (uint32_t[]){0}, 1, 0));
  assert_fails(host->set_output(call, 0, TN_FLOAT32, 1, two), TN_WRONG_STATE, "infer function");
  callbacks++;
  return TN_OK;
}

static void try_tensor_table(const tn_call *call, tn_tensor *foreign) {
  const tn_tensor_table *table = tn_tensors(call->host);
  tn_tensor *x = NULL;
  tn_tensor *y = NULL;
  float values[2];
  void *data = values;
  table->retain(NULL);
  table->release(NULL);
  cr_assert_null(table->describe(NULL));
  SPOIL_EACH(table->create(NEEDED(call->host), call, EITHER(TN_FLOAT32, 0), EITHER(1, UINT32_MAX),
                           NEEDED(two), NULL, NEEDED(&x)));
  SPOIL_EACH(table->read(call, NEEDED(x), NEEDED(values), EITHER(sizeof values, UINT64_MAX)));
  SPOIL_EACH(table->freeze(NEEDED(x)));
  SPOIL_EACH(table->attach(NEEDED(call), NEEDED(EITHER(x, foreign)), NEEDED("key"),
                           EITHER(3, UINT64_MAX), NEEDED(keep), NEEDED(&data)));
  cr_assert_eq(table->find_attachment(call, x, "key", 3), values);
  cr_assert(!table->find_attachment(NULL, x, "key", 3) &&
            !table->find_attachment(call, NULL, "key", 3));
  cr_assert(!table->find_attachment(call, x, NULL, 3) &&
            !table->find_attachment(call, x, "key", UINT64_MAX));
  SPOIL_EACH(table->call(NEEDED(call), NULL, NEEDED("Neg"),
                         NEEDED((tn_tensor *[]){EITHER(x, foreign)}), EITHER(1, UINT32_MAX),
                         NO_ATTRS, NEEDED(&y), 1));
  table->release(y);
}

static void try_registry_table(const tn_host *host) {
  const tn_registry_table *table = tn_registry(host);
  const tn_op_def op = TN_OP(.name = "test.Late");
  const tn_kernel_def kernel =
      TN_KERNEL(.op = op.name, .backend = "reference", .run = fill_with_data);
  uint64_t id = 0;
  SPOIL_EACH(table->register_op(NEEDED(host), NEEDED(&op), NULL));
  SPOIL_EACH(table->register_kernel(NEEDED(host), NEEDED(&kernel), &id));
  SPOIL_EACH(table->unregister(NEEDED(host), id));
}

static tn_status run(const tn_call *call) {
  const tn_view *view = NULL;
  SPOIL_EACH(
      call->host->allocate_output(NEEDED(call), EITHER(0, UINT32_MAX), NEEDED(two), NEEDED(&view)));
  try_tensor_table(call, call->data);
  try_registry_table(call->host);
  // More than the system could give threads to.
  atomic_uint tasks = 0;
  call->host->parallel_for(call->host, 1000000, count_task, &tasks);
  cr_assert_eq(tasks, 1000000);
  callbacks++;
  return TN_OK;
}

Test(tables, wrong_arguments_give_a_status_or_do_nothing) {
  start_reference();
  tn_tensor *foreign = filled(2, 0);
  tn_tensor_retain(foreign);
  stop();
  start_reference();
  const tn_op_def ops[] = {TN_OP(.name = "test.Try", .flags = TN_OP_DYNAMIC, .infer = infer,
                                 TN_OUTPUTS(TN_PORT(.name = "Y")))};
  const tn_kernel_def kernels[] = {TN_KERNEL(.op = "test.Try", .backend = "reference",
                                             .prepare = prepare, .run = run, .data = foreign)};
  const tn_flag_def flags[] = {TN_FLAG(.name = "test.level", .type = TN_FLAG_INT, .value = "0")};
  assert_ok(LOAD_INLINE("test", TN_OPS(ops), TN_KERNELS(kernels), TN_FLAGS(flags)));
  (void)call_op("test.Try", NULL, 0, NO_ATTRS);
  cr_assert_eq(callbacks, 3);
  stop();
  tn_tensor_release(foreign);
}
