// Import and export, on the host and on the toy device.
#include "host/helpers.h"

#include <dlpack/dlpack.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

static void start(void) {
  start_on_toy(NULL);
}

TestSuite(interop, .init = start, .fini = stop_clean);

static int releases;

static void count_release(void *data) {
  (void)data;
  releases++;
}

#define HOST(array, ...)                                                                           \
  (&(tn_memory){.size = sizeof(tn_memory),                                                         \
                .kind = "host",                                                                    \
                .handle = (array),                                                                 \
                .bytes = sizeof(array),                                                            \
                __VA_ARGS__})
#define IMPORT(out, memory_, ...)                                                                  \
  tn_tensor_import(context,                                                                        \
                   &(tn_import){.size = sizeof(tn_import),                                         \
                                .memory = (memory_),                                               \
                                .dtype = TN_FLOAT32,                                               \
                                .release = count_release,                                          \
                                __VA_ARGS__},                                                      \
                   out)
#define SHAPED(...)                                                                                \
  .rank = TN_COUNT(((int64_t[]){__VA_ARGS__})), .shape = ((int64_t[]){__VA_ARGS__})

static void *address_of(tn_tensor *tensor) {
  void *data = NULL;
  assert_ok(tn_tensor_map(tensor, TN_ACCESS_READ, &data));
  return data;
}

static tn_tensor *relu(tn_tensor *x) {
  return call_op("Relu", &x, 1, NO_ATTRS);
}

Test(interop, borrowed_host_memory_is_not_copied_and_is_released_once) {
  float values[] = {1, 2, 3};
  tn_tensor *x = NULL;
  assert_ok(tn_context_set_backend(context, "reference"));
  assert_ok(tn_scope_begin(context));
  assert_ok(IMPORT(&x, HOST(values, .offset = 4), SHAPED(2)));
  cr_assert_eq(address_of(x), values + 1);
  assert_ok(tn_call_by_name(context, "Neg", TENSORS(filled(2, 5)), NO_ATTRS, &x, 1));
  cr_assert(values[0] == 1 && values[1] == -5 && values[2] == -5 && releases == 0);
  assert_ok(tn_scope_end(context));
  cr_assert(releases == 1 && space("host").transfers_in + space("host").transfers_out == 0);
}

Test(interop, row_pitch_and_a_larger_physical_shape_give_the_strides) {
  float values[] = {1, 2, 0, 3, 4, 0, 0, 0, 0, 5, 6, 0, 7, 8};
  tn_tensor *x = NULL;
  assert_ok(IMPORT(&x, HOST(values, .row_pitch = 12), SHAPED(2, 2)));
  assert_floats(relu(x), 1, 2, 3, 4);
  assert_ok(IMPORT(&x, HOST(values, .row_pitch = 12), SHAPED(2, 1, 2), .row_rank = 2));
  assert_floats(x, 1, 2, 3, 4);
  assert_ok(IMPORT(&x, HOST(values, .offset = 0), SHAPED(2, 2, 2),
                   .physical_shape = (int64_t[]){2, 3, 3}));
  assert_floats(relu(x), 1, 2, 3, 4, 5, 6, 7, 8);
  assert_ok(tn_scope_end(context));
}

Test(interop, a_layout_that_does_not_fit_is_refused_and_the_memory_stays_the_callers) {
  float values[4] = {0};
  tn_tensor *x = NULL;
  assert_fails(IMPORT(&x, HOST(values, .offset = 4), SHAPED(4)), TN_INVALID_ARGUMENT,
               "from byte 4 to 20 of 16");
  assert_fails(IMPORT(&x, HOST(values, .row_pitch = 12), SHAPED(2, 2)), TN_INVALID_ARGUMENT,
               "does not fit");
  assert_fails(IMPORT(&x, HOST(values, .row_pitch = 4), SHAPED(2, 2)), TN_INVALID_ARGUMENT,
               "less than a row");
  assert_fails(IMPORT(&x, HOST(values, .offset = 2), SHAPED(2)), TN_INVALID_ARGUMENT,
               "aligned to 4");
  assert_fails(IMPORT(&x, HOST(values, .offset = 0), SHAPED(2), .strides = (int64_t[]){-1}),
               TN_INVALID_ARGUMENT, "from byte -4");
  assert_fails(IMPORT(&x, HOST(values, .offset = 0), SHAPED(3), .physical_shape = (int64_t[]){2}),
               TN_INVALID_ARGUMENT, "physically only 2");
  assert_fails(IMPORT(&x, HOST(values, .offset = 0), SHAPED(2),
                      .ready = &(tn_native){.size = sizeof(tn_native), .kind = "fence"}),
               TN_INVALID_ARGUMENT, "'fd'");
  tn_memory other = {.size = sizeof other, .kind = "dma_buf", .bytes = 16};
  assert_fails(IMPORT(&x, &other, SHAPED(2), .backend = "toy"), TN_UNSUPPORTED,
               "it takes: host, toy_memory");
  other.kind = "toy_memory";
  assert_fails(IMPORT(&x, &other, SHAPED(2), .backend = "toy"), TN_INVALID_ARGUMENT,
               "not this device's");
  cr_assert(releases == 0 && x == NULL && counters().tensors == 0);
}

Test(interop, a_backend_lists_what_it_can_import) {
  tn_list *list = NULL;
  assert_ok(tn_list_formats(runtime, "toy", &list));
  cr_assert_eq(tn_list_count(list), 2);
  cr_assert_str_eq(((const tn_format *)tn_list_at(list, 1))->kind, "toy_memory");
  tn_list_release(list);
}

Test(interop, a_refill_is_seen_unless_the_owner_promised_to_report_it) {
  static float values[1] = {1};
  tn_tensor *plain = NULL;
  tn_tensor *reported = NULL;
  assert_ok(IMPORT(&plain, HOST(values, .offset = 0), SHAPED(1)));
  assert_ok(
      IMPORT(&reported, HOST(values, .offset = 0), SHAPED(1), .flags = TN_IMPORT_REPORTS_WRITES));
  assert_floats(call_op("Add", TENSORS(plain, reported), NO_ATTRS), 2);
  values[0] = 10;
  assert_floats(call_op("Add", TENSORS(plain, reported), NO_ATTRS), 11);
  assert_ok(tn_tensor_mark_written(reported, NULL));
  assert_floats(call_op("Add", TENSORS(plain, reported), NO_ATTRS), 20);
  cr_assert(state_of(plain).copies == 1 && space("toy:0").transfers_in == 5);
}

Test(interop, a_devices_result_lands_in_imported_host_memory) {
  static float values[2];
  tn_tensor *y = NULL;
  assert_ok(IMPORT(&y, HOST(values, .offset = 0), SHAPED(2)));
  tn_graph *graph = new_graph();
  add_output(graph, add_node(graph, "Relu", IDS(add_input(graph, "x"))));
  assert_ok(tn_graph_run(context, graph, TENSORS(filled(2, 4)), &y, 1));
  cr_assert(values[0] == 4 && values[1] == 4);
  tn_graph_release(graph);
}

Test(interop, adopted_host_memory_is_reused_from_the_pool) {
  static _Alignas(64) float values[1000];
  tn_tensor *x = NULL;
  assert_ok(tn_scope_begin(context));
  assert_ok(IMPORT(&x, HOST(values, .offset = 0), SHAPED(1000), .flags = TN_IMPORT_ADOPT));
  assert_ok(tn_scope_end(context));
  cr_assert(address_of(filled(1000, 1)) == values && releases == 0);
  stop();
  cr_assert_eq(releases, 1);
}

static int frame_file, ends[2];

// As a camera would, it fills the memory from outside the process's own stores.
static void *produce(void *data) {
  (void)wait_until_a_thread_polls(); // a reader that does not wait gets the old value
  return pwrite(frame_file, VALUES(8), 4, 0) == 4 && write(ends[1], "", 1) == 1 ? NULL : data;
}

Test(interop, a_ready_descriptor_is_honoured) {
  pthread_t producer;
  tn_tensor *x = NULL;
  frame_file = memfd_create("frame", 0);
  cr_assert(ftruncate(frame_file, 4) == 0 && pipe(ends) == 0);
  float(*frame)[1] = mmap(NULL, 4, PROT_READ, MAP_SHARED, frame_file, 0);
  assert_ok(IMPORT(&x, HOST(*frame, .offset = 0), SHAPED(1),
                   .ready = &(tn_native){.size = sizeof(tn_native),
                                         .kind = "fd",
                                         .handle = (void *)(intptr_t)ends[0]}));
  close(ends[0]);
  pthread_create(&producer, NULL, produce, NULL);
  assert_floats(relu(x), 8);
  pthread_join(producer, NULL);
}

// The application's own use of the toy's driver.
static const toy_table *toy;
static toy_device *device;
static toy_queue *queue;

static tn_memory open_driver(size_t bytes) {
  void *native = NULL;
  toy_memory *memory = NULL;
  toy = toy_driver();
  assert_ok(tn_backend_get_native(runtime, "toy", "toy_device", &native));
  device = native;
  toy->bind(device);
  cr_assert(toy->create_queue(device, &queue) == TOY_OK &&
            toy->allocate(device, bytes, &memory) == TOY_OK);
  return (tn_memory){
      .size = sizeof(tn_memory), .kind = "toy_memory", .handle = memory, .bytes = bytes};
}

static void close_driver(const tn_memory *memory) {
  tn_context_release(context);
  context = NULL;
  toy->destroy_queue(queue);
  toy->free(device, memory->handle);
  toy->unbind(device);
}

static tn_native event_after_queue(void) {
  toy_event *event = NULL;
  cr_assert_eq(toy->record(queue, &event), TOY_OK);
  return (tn_native){.size = sizeof(tn_native), .kind = "toy_event", .handle = event};
}

static float read_back(const tn_memory *memory, size_t offset) {
  float value = 0;
  cr_assert_eq(toy->read(queue, &value, memory->handle, offset, sizeof value), TOY_OK);
  const tn_native done = event_after_queue();
  cr_assert_null(toy->event_wait(done.handle));
  toy->destroy_event(done.handle);
  return value;
}

Test(interop, a_device_handle_is_input_and_output_with_no_transfer_and_its_event_is_honoured) {
  stop();
  start_on_toy(STRINGS("toy.delay_us=10000"));
  tn_memory memory = open_driver(32);
  toy->write(queue, memory.handle, 0, VALUES(9, 9, 9, 9), 16);
  toy->write(queue, memory.handle, 0, VALUES(1, 0, 2, 0), 16);
  const tn_native ready = event_after_queue();
  tn_tensor *x = NULL;
  tn_tensor *y = NULL;
  memory.row_pitch = 8;
  assert_ok(IMPORT(&x, &memory, SHAPED(2, 1), .backend = "toy", .ready = &ready));
  memory.offset = 20;
  assert_ok(IMPORT(&y, &memory, SHAPED(2, 1), .backend = "toy"));
  assert_ok(tn_call_by_name(context, "Add", TENSORS(x, x), NO_ATTRS, &y, 1));
  assert_ok(tn_tensor_wait(y));
  cr_assert(read_back(&memory, 20) == 2 && read_back(&memory, 28) == 4);
  cr_assert_eq(space("toy:0").transfers_in + space("toy:0").transfers_out, 0);
  assert_ok(tn_scope_end(context));
  cr_assert_eq(releases, 2);
  toy->destroy_event(ready.handle);
  close_driver(&memory);
}

Test(interop, every_backend_sees_a_refilled_device_buffer_and_writes_back_to_it) {
  const tn_memory memory = open_driver(4);
  tn_tensor *x = NULL;
  assert_ok(IMPORT(&x, &memory, SHAPED(1), .backend = "toy"));
  assert_ok(tn_context_bind_stream(
      context, "toy",
      &(tn_native){.size = sizeof(tn_native), .kind = "toy_queue", .handle = queue}));
  for (int frame = 1; frame <= 3; frame++) {
    const float value = (float)frame;
    toy->write(queue, memory.handle, 0, &value, 4);
    assert_floats(relu(x), value); // on the same queue, so there is nothing to wait for
    assert_ok(tn_context_set_backend(context, "toy:1"));
    assert_floats(relu(x), value);
    assert_ok(tn_call_by_name(context, "Neg", &x, 1, NO_ATTRS, &x, 1));
    assert_ok(tn_tensor_wait(x));
    cr_assert_eq(read_back(&memory, 0), -value);
    assert_ok(tn_context_set_backend(context, "toy"));
  }
  assert_fails(tn_context_bind_stream(
                   context, "toy:1",
                   &(tn_native){.size = sizeof(tn_native), .kind = "cu_stream", .handle = queue}),
               TN_INVALID_ARGUMENT, "'toy_queue'");
  close_driver(&memory);
}

Test(interop, a_backend_is_not_replaced_while_it_has_imported_memory_or_a_bound_queue) {
  const tn_memory memory = open_driver(4);
  const tn_native own = {.size = sizeof own, .kind = "toy_queue", .handle = queue};
  tn_context *bound = NULL;
  tn_tensor *x = NULL;
  assert_ok(tn_context_create(runtime, &bound));
  assert_ok(tn_context_bind_stream(bound, "toy", &own));
  assert_ok(IMPORT(&x, &memory, SHAPED(1), .backend = "toy"));
  assert_fails(tn_plugin_replace(runtime, TOY), TN_WRONG_STATE, "toy:0 has imported memory");
  toy->write(queue, memory.handle, 0, VALUES(3), 4);
  cr_assert_eq(read_back(&memory, 0), 3);
  assert_floats(relu(x), 3);
  assert_ok(tn_scope_end(context));
  assert_fails(tn_plugin_replace(runtime, TOY), TN_WRONG_STATE, "toy:0 has a bound queue");
  tn_context_release(bound);
  toy->destroy_queue(queue);
  toy->free(device, memory.handle);
  toy->unbind(device);
  assert_ok(tn_plugin_replace(runtime, TOY));
}

// The toy has no kernel for Neg.
Test(interop, a_fallback_has_written_a_device_buffer_once_the_context_has_been_waited_for) {
  stop();
  start_on_toy(STRINGS("toy.delay_us=20000"));
  // Gaps make the write-back two commands, so that a read on another queue would overtake it.
  tn_memory memory = open_driver(12);
  memory.row_pitch = 8;
  tn_tensor *y = NULL;
  assert_ok(IMPORT(&y, &memory, SHAPED(2, 1), .backend = "toy"));
  assert_ok(
      tn_call_by_name(context, "Neg", TENSORS(floats(SHAPE(2, 1), VALUES(1, 2))), NO_ATTRS, &y, 1));
  assert_ok(tn_context_wait(context));
  cr_assert_eq(read_back(&memory, 8), -2);
  assert_ok(tn_tensor_write(y, VALUES(3, 4), 8));
  cr_assert_eq(read_back(&memory, 8), 4);
  close_driver(&memory);
}

Test(interop, a_fallback_is_ordered_with_the_applications_work_on_a_bound_queue) {
  stop();
  start_on_toy(STRINGS("toy.delay_us=20000"));
  const tn_memory memory = open_driver(4);
  const tn_native own = {.size = sizeof own, .kind = "toy_queue", .handle = queue};
  tn_tensor *x = NULL;
  assert_ok(tn_context_bind_stream(context, "toy", &own));
  assert_ok(IMPORT(&x, &memory, SHAPED(1), .backend = "toy"));
  for (int value = 1; value <= 3; value++) {
    toy->write(queue, memory.handle, 0, VALUES((float)value), 4);
  }
  assert_ok(tn_call_by_name(context, "Neg", &x, 1, NO_ATTRS, &x, 1));
  cr_assert_eq(read_back(&memory, 0), -3);
  close_driver(&memory);
}

static void free_adopted(void *memory) {
  toy->bind(device);
  toy->free(device, memory);
  toy->unbind(device);
  releases++;
}

Test(interop, an_adopted_device_buffer_is_reused_and_an_export_gives_its_handle_and_layout) {
  const tn_memory memory = open_driver(16);
  tn_tensor *input = floats(SHAPE(2, 2), VALUES(1, 2, 3, 4));
  tn_tensor *x = NULL;
  assert_ok(tn_tensor_prefetch(context, input, "toy"));
  assert_ok(tn_scope_begin(context));
  assert_ok(tn_tensor_import(context,
                             &(tn_import){.size = sizeof(tn_import),
                                          .flags = TN_IMPORT_ADOPT,
                                          .backend = "toy",
                                          .memory = &memory,
                                          .dtype = TN_FLOAT32,
                                          SHAPED(4),
                                          .release = free_adopted,
                                          .release_data = memory.handle},
                             &x));
  assert_ok(tn_scope_end(context));
  tn_tensor *column = NULL;
  tn_export *exported = NULL;
  assert_ok(tn_tensor_view(context, relu(input), SHAPE(2, 1), (int64_t[]){2, 1}, 1, &column));
  assert_ok(tn_tensor_export(context, column, "toy", TN_ACCESS_READ, &exported));
  const tn_memory *lent = exported->memory;
  cr_assert(lent->handle == memory.handle && strcmp(lent->kind, "toy_memory") == 0 &&
            releases == 0);
  cr_assert(lent->layout == TN_LAYOUT_PITCHED && lent->offset == 4 && lent->row_pitch == 8 &&
            lent->bytes == 16);
  cr_assert_null(toy->event_wait(exported->ready->handle));
  cr_assert(read_back(lent, 12) == 4 && space("toy:0").transfers_out == 0);
  assert_ok(tn_export_release(exported, NULL));
  toy->destroy_queue(queue);
  toy->unbind(device);
  stop();
  cr_assert_eq(releases, 1);
}

Test(interop, an_export_for_writing_is_seen_and_keeps_only_the_memory_functions_alive) {
  const tn_memory unused = open_driver(4);
  tn_tensor *x = filled(1, 1);
  tn_export *exported = NULL;
  assert_ok(tn_tensor_export(context, x, "toy", TN_ACCESS_WRITE, &exported));
  cr_assert_null(toy->event_wait(exported->ready->handle));
  assert_fails(tn_tensor_freeze(x), TN_WRONG_STATE, "exported for writing");
  assert_fails(tn_tensor_export(context, x, NULL, TN_ACCESS_WRITE, &(tn_export *){NULL}),
               TN_WRONG_STATE, "already shared");
  assert_ok(tn_plugin_replace(runtime, TOY));
  assert_contains(plugin_in(TN_PLUGIN_STATE_RETIRING, "toy").reason, "imported, exported");
  toy->write(queue, exported->memory->handle, 0, VALUES(6), 4);
  cr_assert_eq(read_back(exported->memory, 0), 6);
  assert_floats(relu(x), 6);
  toy->destroy_queue(queue);
  toy->free(device, unused.handle);
  toy->unbind(device);
  assert_ok(tn_export_release(exported, NULL));
  cr_assert_eq(plugin_in(TN_PLUGIN_STATE_RETIRING, "toy").size, 0);
  assert_floats(x, 6);
}

// DLPack 1.0's form, which Debian 12's header lacks.
struct versioned {
  uint32_t major, minor;
  void *manager;
  void (*deleter)(struct versioned *self);
  uint64_t flags;
  DLTensor tensor;
};

static DLTensor described(float *data, int64_t *shape, int64_t *strides, uint64_t offset) {
  return (DLTensor){data, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, shape, strides, offset};
}

static void count_deletion(DLManagedTensor *managed) {
  count_release(managed);
}

Test(interop, dlpack_is_read_with_an_offset_negative_strides_no_strides_or_no_elements) {
  static float values[] = {1, 2, 3, 4};
  DLManagedTensor reversed = {described(values, (int64_t[]){3}, (int64_t[]){-1}, 12), NULL,
                              count_deletion};
  DLManagedTensor plain = {described(values, (int64_t[]){2}, NULL, 4), NULL, NULL};
  DLManagedTensor empty = {described(NULL, (int64_t[]){0}, NULL, 0), NULL, count_deletion};
  tn_tensor *x = NULL;
  assert_ok(tn_tensor_from_dlpack(context, &reversed, &x));
  cr_assert_eq(address_of(x), values + 3);
  assert_floats(relu(x), 4, 3, 2);
  assert_ok(tn_tensor_from_dlpack(context, &plain, &x));
  assert_floats(relu(x), 2, 3);
  assert_ok(tn_tensor_from_dlpack(context, &empty, &x));
  cr_assert_eq(tn_tensor_describe(relu(x))->count, 0);
  plain.dl_tensor.device.device_type = kDLCUDA;
  assert_fails(tn_tensor_from_dlpack(context, &plain, &x), TN_UNSUPPORTED, "host memory");
  assert_ok(tn_scope_end(context));
  cr_assert_eq(releases, 2);
}

Test(interop, read_only_dlpack_is_never_written_and_stays_read_only) {
  static float values[] = {1, 2};
  struct versioned source = {1, 0, NULL, NULL, 1, described(values, (int64_t[]){2}, NULL, 0)};
  struct DLManagedTensorVersioned *again = NULL;
  tn_tensor *x = NULL;
  assert_ok(tn_tensor_from_dlpack_versioned(context, (void *)&source, &x));
  assert_fails(tn_call_by_name(context, "Neg", &x, 1, NO_ATTRS, &x, 1), TN_INVALID_ARGUMENT,
               "read-only");
  assert_fails(tn_call_by_name(context, "toy.Swap", TENSORS(x, filled(2, 0)), NO_ATTRS, NULL, 0),
               TN_INVALID_ARGUMENT, "read-only");
  assert_fails(tn_tensor_write(x, values, 8), TN_INVALID_ARGUMENT, "read-only");
  assert_fails(tn_tensor_to_dlpack(context, x, &(struct DLManagedTensor *){NULL}), TN_UNSUPPORTED,
               "read-only");
  assert_ok(tn_tensor_to_dlpack_versioned(context, x, &again));
  struct versioned *seen = (void *)again;
  cr_assert(seen->major == 1 && seen->flags == 1 && seen->tensor.data == values);
  seen->deleter(seen);
  source.major = 2;
  assert_fails(tn_tensor_from_dlpack_versioned(context, (void *)&source, &x), TN_UNSUPPORTED,
               "this is 2.0");
  assert_ok(tn_scope_end(context));
}

Test(interop, an_exported_dlpack_tensor_shares_its_memory_and_outlives_the_runtime) {
  struct DLManagedTensor *managed = NULL;
  tn_tensor *x = relu(filled(2, 3));
  assert_ok(tn_tensor_to_dlpack(context, x, &managed));
  float *data = managed->dl_tensor.data;
  cr_assert(data == address_of(x) && data[1] == 3 && managed->dl_tensor.shape[0] == 2);
  assert_floats(relu(x), 3, 3);
  data[1] = 5;
  assert_floats(relu(x), 3, 5);
  stop();
  cr_assert_eq(data[1], 5);
  managed->deleter(managed);
}

Test(interop, a_write_from_a_device_leaves_what_lies_between_the_rows) {
  static float frame[4];
  tn_tensor *left = NULL;
  tn_tensor *right = NULL;
  assert_ok(
      IMPORT(&left, HOST(frame, .row_pitch = 8), SHAPED(2, 1), .flags = TN_IMPORT_REPORTS_WRITES));
  assert_ok(IMPORT(&right, HOST(frame, .row_pitch = 8, .offset = 4), SHAPED(2, 1),
                   .flags = TN_IMPORT_REPORTS_WRITES));
  for (int shot = 1; shot <= 2; shot++) {
    const float value = (float)shot;
    assert_ok(tn_call_by_name(context, "Relu", TENSORS(floats(SHAPE(2, 1), VALUES(value, value))),
                              NO_ATTRS, &left, 1));
    assert_ok(tn_call_by_name(context, "Add", TENSORS(left, left), NO_ATTRS, &right, 1));
    cr_assert(frame[0] == value && frame[1] == 2 * value && frame[2] == value &&
              frame[3] == 2 * value);
  }
}

Test(interop, a_write_from_the_host_leaves_what_lies_between_a_devices_rows) {
  tn_memory memory = open_driver(12);
  tn_tensor *x = NULL;
  memory.row_pitch = 8;
  assert_ok(IMPORT(&x, &memory, SHAPED(2, 1), .backend = "toy", .flags = TN_IMPORT_REPORTS_WRITES));
  assert_ok(tn_tensor_write(x, VALUES(1, 2), 8));
  assert_ok(tn_tensor_wait(x));
  toy->write(queue, memory.handle, 4, VALUES(7), 4);
  cr_assert_eq(read_back(&memory, 4), 7);
  assert_ok(tn_tensor_write(x, VALUES(3, 4), 8));
  assert_ok(tn_tensor_wait(x));
  cr_assert(read_back(&memory, 0) == 3 && read_back(&memory, 4) == 7 && read_back(&memory, 8) == 4);
  close_driver(&memory);
}

static atomic_bool signalled;

static void *signal_later(void *data) {
  signalled = wait_until_a_thread_polls();
  return write(ends[1], "", 1) == 1 ? NULL : data;
}

Test(interop, a_devices_copy_stays_until_the_consumers_descriptor_fires) {
  pthread_t consumer;
  tn_export *exported = NULL;
  cr_assert_eq(pipe(ends), 0);
  assert_ok(tn_tensor_export(context, filled(2, 1), "toy", TN_ACCESS_READ, &exported));
  pthread_create(&consumer, NULL, signal_later, NULL);
  assert_ok(tn_export_release(
      exported,
      &(tn_native){.size = sizeof(tn_native), .kind = "fd", .handle = (void *)(intptr_t)ends[0]}));
  assert_ok(tn_plugin_unload(runtime, "toy"));
  cr_assert(signalled);
  pthread_join(consumer, NULL);
}

static void *read_one(void *tensor) {
  return tn_tensor_read(tensor, &(float){0}, sizeof(float)) == TN_OK ? NULL : tensor;
}

Test(interop, a_tensor_that_waits_for_its_producer_holds_up_no_replacement) {
  static float value[1];
  pthread_t reader;
  tn_tensor *x = NULL;
  cr_assert_eq(pipe(ends), 0);
  assert_ok(IMPORT(&x, HOST(value, .offset = 0), SHAPED(1),
                   .ready = &(tn_native){.size = sizeof(tn_native),
                                         .kind = "fd",
                                         .handle = (void *)(intptr_t)ends[0]}));
  pthread_create(&reader, NULL, read_one, x);
  cr_assert(wait_until_a_thread_polls());
  assert_ok(tn_plugin_replace(runtime, TOY));
  cr_assert_eq(write(ends[1], "", 1), 1);
  pthread_join(reader, NULL);
}

static tn_status copy_through_attachment(const tn_call *call) {
  const tn_tensor_table *tensors = tn_tensors(call->host);
  void *packed = tensors->find_attachment(call, call->inputs[0]->tensor, NULL, 0);
  if (!packed) {
    packed = memcpy(tn_calloc(call->host, 1, sizeof(float)), call->inputs[0]->data, sizeof(float));
    TN_TRY(tensors->attach(call, call->inputs[0]->tensor, NULL, 0, tn_free, &packed));
  }
  *tn_out(call, 0, float) = *(float *)packed;
  return TN_OK;
}

Test(interop, an_attachment_does_not_outlive_a_refill) {
  static float value[1];
  tn_tensor *x = NULL;
  assert_ok(tn_register_kernel(runtime,
                               &(tn_kernel_def)TN_KERNEL(.op = "Exp", .backend = "reference",
                                                         .run = copy_through_attachment),
                               NULL, NULL));
  assert_ok(IMPORT(&x, HOST(value, .offset = 0), SHAPED(1)));
  for (int frame = 1; frame <= 3; frame++) {
    value[0] = (float)frame;
    assert_floats(call_op("Exp", &x, 1, NO_ATTRS), value[0]);
  }
}
