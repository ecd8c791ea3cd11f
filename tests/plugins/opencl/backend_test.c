// How the backend is chosen, queues its work, reports faults and keeps its modules.
#include "opencl.h"

#include <stdlib.h>
#include <tenon/graph.h>
#include <tenon/observe.h>

static void begin(void) {
  start_with(PLUGINS, NULL);
  use_opencl();
}

TestSuite(backend, .init = begin, .fini = stop);

Test(backend, a_chain_of_calls_crosses_once_each_way_and_waits_at_most_once) {
  tn_tensor *y = negated(negated(negated(floats(SHAPE(3), VALUES(1, -2, 3)))));
  cr_assert_eq(stats().waits, 0);
  assert_floats(y, -1, 2, -3);
  const tn_opencl_stats after = stats();
  cr_assert(after.launches == 3 && after.waits <= 1);
  cr_assert(after.uploaded_bytes == 12 && after.downloaded_bytes == 12);
}

Test(backend, a_view_is_read_at_its_offset_in_the_buffer) {
  tn_tensor *corner = NULL;
  tn_tensor *y = negated(floats(SHAPE(2, 3), VALUES(1, 2, 3, 4, 5, 6)));
  assert_ok(tn_tensor_view(context, y, SHAPE(2, 2), (int64_t[]){3, 1}, 1, &corner));
  assert_floats(negated(corner), 2, 3, 5, 6);
}

Test(backend, an_index_out_of_range_fails_at_the_wait_and_later_work_goes_on) {
  tn_tensor *x = floats(SHAPE(2), VALUES(1, 2));
  tn_tensor *beyond = tensor_of(TN_INT64, SHAPE(1), (int64_t[]){2});
  tn_tensor *y = call_op("Gather", TENSORS(x, beyond), NO_ATTRS);
  assert_fails(tn_tensor_wait(y), TN_INVALID_ARGUMENT, "index");
  assert_floats(negated(x), -1, -2);
}

Test(backend, a_profile_has_the_devices_timestamps_and_adds_no_wait) {
  tn_list *entries = NULL;
  size_t timed = 0;
  assert_ok(tn_profile_start(runtime));
  tn_tensor *y = negated(floats(SHAPE(1), VALUES(1)));
  cr_assert_eq(stats().waits, 0);
  assert_floats(y, -1);
  assert_ok(tn_profile_stop(runtime, &entries));
  for (size_t i = 0; i < tn_list_count(entries); i++) {
    const tn_profile_entry *entry = tn_list_at(entries, i);
    timed += entry->kind == TN_WORK_KERNEL && entry->has_timestamps && entry->ns > 0;
  }
  cr_assert_eq(timed, 1);
  tn_list_release(entries);
}

// Each launch swaps the two values.
static tn_graph *layers(int count) {
  tn_graph *graph = NULL;
  tn_value_id values[2];
  const tn_graph_port ports[] = {{.size = sizeof *ports, .name = "x", .rank = TN_ANY_RANK},
                                 {.size = sizeof *ports, .name = "y", .rank = TN_ANY_RANK}};
  assert_ok(tn_graph_create(runtime, &graph));
  assert_ok(tn_graph_add_input(graph, &ports[0], &values[0]));
  assert_ok(tn_graph_add_constant(graph, floats(SHAPE(2, 2), VALUES(0, 1, 1, 0)), &values[1]));
  for (int i = 0; i < count; i++) {
    tn_value_id next = TN_NO_VALUE;
    assert_ok(tn_graph_add_node(graph, "MatMul", NULL, values, 2, NO_ATTRS, &next, 1));
    values[0] = next;
  }
  assert_ok(tn_graph_add_output(graph, &ports[1], values[0]));
  return graph;
}

// opencl_new_driver runs this on one that can.
Test(backend, a_warm_run_takes_new_values_and_is_replayed_if_the_driver_can) {
  enum { LAYERS = 91 };
  tn_graph *graph = layers(LAYERS);
  tn_tensor *x = floats(SHAPE(1, 2), VALUES(0, 0));
  tn_tensor *y = floats(SHAPE(1, 2), VALUES(0, 0));
  const uint64_t replayed = stats().flags & TN_OPENCL_REPLAYS ? LAYERS : 0;
  for (int run = 0; run < 8; run++) {
    const tn_opencl_stats before = stats();
    assert_ok(tn_tensor_write(x, VALUES((float)run, -1), 2 * sizeof(float)));
    assert_ok(tn_graph_run(context, graph, &x, 1, &y, 1));
    assert_floats(y, -1, (float)run);
    cr_assert_eq(stats().launches - before.launches, LAYERS);
    cr_assert(run < 4 || stats().replayed_launches - before.replayed_launches == replayed);
  }
  tn_graph_release(graph);
}

Test(backend, a_device_beyond_the_last_is_refused_with_their_number) {
  assert_fails(tn_backend_start(runtime, "opencl:7"), TN_UNAVAILABLE, "the number of devices is 1");
}

Test(choice, it_is_never_the_default, .fini = stop) {
  const char *chosen = NULL;
  start_with(PLUGINS, NULL);
  assert_ok(tn_context_get_backend(context, &chosen));
  cr_assert_str_eq(chosen, "reference");
}

Test(small_device, plans_fit_each_kernels_groups_and_local_memory, .fini = stop) {
  start_with(PLUGINS, STRINGS("opencl.loader=" SMALL_DEVICE));
  use_opencl();
  tn_tensor *ones = call_op("Expand",
                            TENSORS(floats(SHAPE(1), VALUES(1)),
                                    tensor_of(TN_INT64, SHAPE(4), (int64_t[]){1, 1, 64, 64})),
                            NO_ATTRS);
  tn_tensor *product = call_op("MatMul", TENSORS(ones, ones), NO_ATTRS);
  const uint64_t launches = stats().launches;
  tn_tensor *mixed = call_op("Attention", TENSORS(ones, ones, product), NO_ATTRS);
  cr_assert_gt(stats().launches - launches, 1); // its pieces
  assert_floats(call_op("ReduceSum", TENSORS(mixed), NO_ATTRS), 64 * 64 * 64);
}

static tn_opencl_stats stats_of_a_call(const char *folder) {
  start_with(PLUGINS, NULL);
  assert_ok(tn_flag_set(runtime, "opencl.cache_folder", folder));
  use_opencl();
  assert_floats(negated(floats(SHAPE(1), VALUES(1))), -1);
  const tn_opencl_stats figures = stats();
  stop();
  return figures;
}

static void run_in(const char *folder, const char *script) {
  char command[256];
  (void)snprintf(command, sizeof command, "cd %s && %s", folder, script);
  cr_assert_eq(system(command), 0);
}

Test(cache, a_module_is_compiled_once_and_again_if_its_file_is_damaged) {
  char folder[] = "/tmp/tenon-opencl-XXXXXX";
  cr_assert_not_null(mkdtemp(folder));
  cr_assert_eq(stats_of_a_call(folder).modules_compiled, 1);
  const tn_opencl_stats warm = stats_of_a_call(folder);
  cr_assert(warm.modules_compiled == 0 && warm.modules_from_cache == 1);
  run_in(folder, "truncate -s 100 *");
  cr_assert_eq(stats_of_a_call(folder).modules_compiled, 1);
  run_in(folder, "rm -r \"$PWD\"");
}
