// Fuzzes the ONNX importer, and the planning and running of what it loads.
#include "fuzz.h"

#include <tenon/onnx.h>
#include <tenon/variables.h>

enum { MOST_PORTS = 32, MOST_RUN_NODES = 64, MOST_LOOP_NS = 20000000, CACHE_CAPACITY = 2 };

// Zeros, of a type and a shape that the port takes. `choice` decides what it leaves open.
static bool make_input(tn_context *context, const tn_graph_port *port, size_t choice,
                       tn_tensor **out_tensor) {
  int64_t shape[TN_MAX_RANK];
  const uint32_t rank = port->rank == TN_ANY_RANK ? choice % 5 : (uint32_t)port->rank;
  CHECK(rank <= TN_MAX_RANK);
  for (uint32_t axis = 0; axis < rank; axis++) {
    const bool is_open = port->rank == TN_ANY_RANK || port->shape[axis] < 0;
    shape[axis] = is_open ? (int64_t)(choice % 4) : port->shape[axis];
  }
  return SUCCEEDS(tn_tensor_create(context, port->dtype ? port->dtype : TN_FLOAT32, rank, shape,
                                   NULL, out_tensor));
}

static void check_nodes(const tn_list *nodes) {
  for (size_t i = 0; i < tn_list_count(nodes); i++) {
    const tn_node_info *node = tn_list_at(nodes, i);
    CHECK(node->placement >= TN_PLACED_KERNEL && node->placement <= TN_PLACED_CONTROL);
    CHECK(*node->op && node->name && node->outputs);
    CHECK(node->placement != TN_PLACED_KERNEL || (*node->backend && *node->plugin));
  }
}

static bool has_control(const tn_list *nodes) {
  for (size_t i = 0; i < tn_list_count(nodes); i++) {
    if (((const tn_node_info *)tn_list_at(nodes, i))->placement == TN_PLACED_CONTROL) {
      return true;
    }
  }
  return false;
}

// A loop may never end.
static void set_deadline(tn_context *context) {
  tn_cancellation *deadline = NULL;
  if (SUCCEEDS(
          tn_cancellation_create(tn_context_runtime(context), NULL, MOST_LOOP_NS, &deadline))) {
    CHECK(tn_context_set_cancellation(context, deadline) == TN_OK);
  }
  tn_cancellation_release(deadline);
}

static tn_status run(tn_context *context, tn_graph *graph, tn_tensor *const *inputs) {
  tn_tensor *outputs[MOST_PORTS] = {NULL};
  const uint32_t count = tn_graph_output_count(graph);
  forget_error();
  const tn_status status =
      tn_graph_run(context, graph, inputs, tn_graph_input_count(graph), outputs, count);
  const bool ran = has_succeeded(status);
  for (uint32_t i = 0; i < count; i++) {
    CHECK(ran ? outputs[i] && (tn_tensor_describe(outputs[i])->flags & TN_VIEW_DENSE)
              : !outputs[i]);
  }
  return status;
}

static tn_status plan_and_run(tn_context *context, const char *backend, tn_graph *graph,
                              tn_tensor *const *inputs) {
  tn_list *nodes = NULL;
  CHECK(tn_context_set_backend(context, backend) == TN_OK);
  forget_error();
  tn_status status = tn_graph_explain(context, graph, inputs, tn_graph_input_count(graph), &nodes);
  if (has_succeeded(status)) {
    check_nodes(nodes);
    if (has_control(nodes)) {
      set_deadline(context);
    }
    status = tn_list_count(nodes) <= MOST_RUN_NODES ? run(context, graph, inputs) : TN_OK;
    CHECK(tn_context_set_cancellation(context, NULL) == TN_OK);
  }
  tn_list_release(nodes);
  return status;
}

static void plan(tn_context *context, tn_graph *graph, bool keeps_presets, size_t choice) {
  tn_tensor *inputs[MOST_PORTS] = {NULL};
  const uint32_t count = tn_graph_input_count(graph);
  for (uint32_t i = 0; i < count; i++) {
    const tn_graph_port *port = tn_graph_input(graph, i);
    if (!(keeps_presets && port->preset) && !make_input(context, port, choice, &inputs[i])) {
      return;
    }
  }
  // What a backend cannot do it must decline, so only memory and time may fail what `reference` can
  // do.
  const tn_status status = plan_and_run(context, BACKEND, graph, inputs);
  if (status != TN_OK && status != TN_OUT_OF_MEMORY && status != TN_TIMED_OUT &&
      strcmp(BACKEND, "reference") != 0) {
    CHECK(plan_and_run(context, "reference", graph, inputs) != TN_OK);
  }
}

// Later steps have other plans than the first, and the last finds the cache full.
static void decode(tn_context *context, tn_graph *graph) {
  tn_tensor *inputs[MOST_PORTS] = {NULL};
  const uint32_t count = tn_graph_input_count(graph);
  for (uint32_t i = 0; i < count; i++) {
    const tn_graph_port *port = tn_graph_input(graph, i);
    if (!port->preset && !make_input(context, port, 1, &inputs[i])) {
      return;
    }
  }
  tn_variables *variables = NULL;
  CHECK(tn_context_set_backend(context, BACKEND) == TN_OK);
  set_deadline(context);
  bool goes_on = SUCCEEDS(tn_variables_create(context, graph, &variables));
  for (int step = 0; goes_on && step <= CACHE_CAPACITY; step++) {
    tn_tensor *outputs[MOST_PORTS] = {NULL};
    goes_on = SUCCEEDS(
        tn_variables_run(context, variables, inputs, count, outputs, tn_graph_output_count(graph)));
  }
  tn_variables_release(variables);
  CHECK(tn_context_set_cancellation(context, NULL) == TN_OK);
}

static bool has_few_ports(const tn_graph *graph) {
  return graph && tn_graph_input_count(graph) <= MOST_PORTS &&
         tn_graph_output_count(graph) <= MOST_PORTS;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  tn_runtime *runtime = NULL;
  tn_context *context = begin_input(&runtime);
  tn_graph *graph = NULL;
  tn_onnx_options options = {.size = sizeof options, .data_folder = DATA_FOLDER};
  const bool loaded = SUCCEEDS(tn_onnx_load_memory(runtime, data, size, &options, &graph));
  CHECK(loaded == (graph != NULL));
  if (has_few_ports(graph)) {
    // Presets are folded, which takes their values to `infer` and the kernels. The second plan has
    // shapes alone, and borrows what it can from the first.
    plan(context, graph, true, size);
    plan(context, graph, false, size / 2);
  }
  tn_graph_release(graph);
  graph = NULL;
  options.cache_capacity = CACHE_CAPACITY;
  if (memmem(data, size, "present", strlen("present")) &&
      SUCCEEDS(tn_onnx_load_memory(runtime, data, size, &options, &graph)) &&
      has_few_ports(graph)) {
    decode(context, graph);
  }
  tn_graph_release(graph);
  end_input();
  return 0;
}
