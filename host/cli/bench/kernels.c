// Lists the kernels that a side runs, to tell whether a comparison compares anything.
#include "bench/kernels.h"

#include "report.h"

#include <stdlib.h>
#include <string.h>

static void add_kernel(json_t *kernels, const tn_node_info *node) {
  json_t *kernel = json_pack(
      "{so so so so so sb}", "op", json_text(node->op), "backend", json_text(node->backend),
      "plugin", json_text(node->plugin), "kernel", json_text(node->kernel), "implementation",
      json_text(node->implementation), "fallback", (node->flags & TN_CANDIDATE_FALLBACK) != 0);
  for (size_t i = 0; i < json_array_size(kernels); i++) {
    if (json_equal(json_array_get(kernels, i), kernel)) {
      json_decref(kernel);
      return;
    }
  }
  json_array_append_new(kernels, kernel);
}

// Releases the list.
static void add_running(json_t *kernels, tn_list *nodes) {
  for (size_t i = 0; i < tn_list_count(nodes); i++) {
    const tn_node_info *node = tn_list_at(nodes, i);
    if (node->placement == TN_PLACED_KERNEL || node->placement == TN_PLACED_REGION ||
        node->placement == TN_PLACED_DYNAMIC) {
      add_kernel(kernels, node);
    }
  }
  tn_list_release(nodes);
}

static tn_status add_graph(json_t *kernels, tn_context *context, tn_graph *graph,
                           tn_tensor *const *inputs) {
  const uint32_t count = tn_graph_input_count(graph);
  tn_list *nodes = NULL;
  TN_TRY(tn_graph_explain(context, graph, inputs, count, &nodes));
  add_running(kernels, nodes);
  TN_TRY(tn_graph_explain_pieces(context, graph, inputs, count, &nodes));
  add_running(kernels, nodes);
  return TN_OK;
}

static tn_status add_pieces(json_t *kernels, const op_call *call) {
  tn_context *context = call->session->context;
  tn_graph *pieces = NULL;
  TN_TRY(tn_graph_from_decomposition(context, call->schema->name, call->inputs, call->input_count,
                                     call->attrs, call->attr_count, call->output_count, &pieces));
  tn_tensor **given = allocate(call->input_count, sizeof *given);
  for (uint32_t i = 0, count = 0; i < call->input_count; i++) {
    given[count] = call->inputs[i];
    count += call->inputs[i] != NULL;
  }
  const tn_status status = add_graph(kernels, context, pieces, given);
  free(given);
  tn_graph_release(pieces);
  return status;
}

static tn_status add_call(json_t *kernels, const op_call *call) {
  tn_list *list = NULL;
  const tn_candidate_info *chosen = NULL;
  TN_TRY(op_call_choice(call, &list, &chosen));
  tn_status status = TN_OK;
  if (chosen->flags & TN_CANDIDATE_DECOMPOSED) {
    status = add_pieces(kernels, call);
  } else if (!(call->schema->flags & TN_OP_VIEW)) {
    add_kernel(kernels, &(tn_node_info){.op = call->schema->name,
                                        .backend = chosen->backend,
                                        .plugin = chosen->plugin,
                                        .kernel = chosen->kernel,
                                        .implementation = chosen->implementation,
                                        .flags = chosen->flags});
  }
  tn_list_release(list);
  return status;
}

tn_status list_kernels(const bench_workload *work, json_t *kernels) {
  if (work->kind == WORKLOAD_OP) {
    return add_call(kernels, &work->call);
  }
  return add_graph(kernels, work->session->context, work->model.graph, work->model.inputs);
}

bool are_same_kernels(const bench_sides *sides, const json_t *first, const json_t *second) {
  static const char *const keys[] = {"op", "backend", "plugin", "kernel", "implementation"};
  if (json_array_size(first) != json_array_size(second)) {
    return false;
  }
  for (size_t i = 0; i < json_array_size(first); i++) {
    for (size_t k = 0; k < COUNT(keys); k++) {
      if (strcmp(text_at(json_array_get(first, i), keys[k]),
                 text_at(json_array_get(second, i), keys[k])) != 0) {
        return false;
      }
    }
    // A kernel that each run chooses may be any plugin's.
    const char *plugin = text_at(json_array_get(first, i), "plugin");
    const json_t *ours = *plugin ? json_object_get(sides->builds[0], plugin) : sides->builds[0];
    const json_t *theirs = *plugin ? json_object_get(sides->builds[1], plugin) : sides->builds[1];
    if (!json_equal(ours, theirs)) {
      return false;
    }
  }
  return true;
}

const char *stand_in_backend(const json_t *side) {
  const json_t *kernels = json_object_get(side, "kernels");
  for (size_t i = 0; i < json_array_size(kernels); i++) {
    if (!json_is_true(json_object_get(json_array_get(kernels, i), "fallback"))) {
      return "";
    }
  }
  return text_at(json_array_get(kernels, 0), "backend");
}
