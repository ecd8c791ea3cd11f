// Asks where the claimed nodes would run, and leaves those that the backend does not serve.
#include "claim/claim.h"

#include <tenon/tenon.h>

// The plugin that has every op, slowly.
#define REFERENCE "reference"

// On a processor, their pieces take several times as long as ONNX Runtime's kernel.
#define SLOW_IN_PIECES " Acos Asin Atan CumSum GatherElements ReduceProd ReverseSequence Tile "

struct adviser {
  struct claim *claim;
  tn_list *kernels; // those that the backend has or inherits
};

static void leave_unserved(const struct claim *claim, struct node *node, const char *why) {
  if (!claim->takes_all && !node->is_plugins) {
    leave(node, arena_format(claim->model.arena,
                             "'%s' would leave it to " REFERENCE " or another backend%s%s",
                             claim->backend, *why ? ": " : "", why));
  }
}

static void leave_slow_pieces(const struct claim *claim, struct node *node) {
  if (!claim->takes_all && !claim->has_device && node_is_any(node, SLOW_IN_PIECES)) {
    leave(node, "the backend has only its pieces, which are slower than ONNX Runtime's kernel");
  }
}

static bool follows_shapes(const struct node *node) {
  return node->output_count != 0 && node->outputs[0] && node->outputs[0]->follows_shapes;
}

static bool has_kernel(const struct adviser *adviser, const char *op, const struct value *lead) {
  for (size_t i = 0; i < tn_list_count(adviser->kernels); i++) {
    const tn_kernel_info *kernel = tn_list_at(adviser->kernels, i);
    if (strcmp(kernel->op, op) == 0 && strcmp(kernel->plugin, REFERENCE) != 0 &&
        !*kernel->dormant && (!kernel->types || !lead || has_type(kernel->types, lead->dtype))) {
      return true;
    }
  }
  return false;
}

// Without shapes, only the kernels' types can tell.
static void judge_by_type(const struct adviser *adviser, struct node *node, const char *op) {
  const struct value *lead = node_input(node, 0);
  op = strcmp(op, "ConvTranspose") == 0 && !has_kernel(adviser, op, lead) ? "Conv"
                                                                          : op; // its pieces
  node->is_free = follows_shapes(node);
  if (!node->is_free && !has_kernel(adviser, op, lead)) {
    leave_unserved(adviser->claim, node, "");
  }
}

static void judge(const struct adviser *adviser, struct node *node, const tn_node_info *info) {
  const bool is_unserved =
      (info->flags & TN_CANDIDATE_FALLBACK) ||
      (info->placement != TN_PLACED_DECOMPOSED && strcmp(info->plugin, REFERENCE) == 0);
  switch (info->placement) {
  case TN_PLACED_VIEW:
  case TN_PLACED_FOLDED:
  case TN_PLACED_UNUSED:
    break;
  case TN_PLACED_NOWHERE:
    leave(node, arena_string(adviser->claim->model.arena, info->reason));
    break;
  case TN_PLACED_DYNAMIC:
    judge_by_type(adviser, node, info->op);
    break;
  default:
    node->is_free = false;
    if (is_unserved) {
      leave_unserved(adviser->claim, node, info->reason);
    } else if (info->placement == TN_PLACED_DECOMPOSED) {
      leave_slow_pieces(adviser->claim, node);
    }
  }
}

static tn_status ask(struct claim *claim, struct part *part, tn_list **out_advice) {
  tn_graph *graph = NULL;
  TN_TRY(part_write(&claim->model, part, THOSE_READ_OUTSIDE));
  const tn_view **inputs = guessed_inputs(&claim->model, part);
  TN_TRY(arena_status(claim->model.arena));
  TN_TRY(part_load(&claim->model, part, claim->context, &graph));
  const tn_status status =
      tn_graph_advise(claim->context, graph, inputs, (uint32_t)part->inputs.count, 1, out_advice);
  tn_graph_release(graph);
  return status;
}

// Guesses that were made piece by piece may not fit together, so a failure halves the nodes.
static tn_status advise(const struct adviser *adviser, struct node **nodes, size_t count) {
  struct model *model = &adviser->claim->model;
  struct part part = {.nodes = nodes, .node_count = count};
  tn_list *advice = NULL;
  const tn_status status = ask(adviser->claim, &part, &advice);
  if (status == TN_OUT_OF_MEMORY) {
    return status;
  }
  if (status != TN_OK && count > 1) {
    TN_TRY(advise(adviser, nodes, count / 2));
    return advise(adviser, nodes + count / 2, count - count / 2);
  }
  if (status == TN_INVALID_ARGUMENT) { // it did infer, so the stand-ins of its inputs are at fault
    judge_by_type(adviser, nodes[0], nodes[0]->op);
    return arena_status(model->arena);
  }
  if (status != TN_OK) {
    return part_leave(model, &part, status);
  }
  for (size_t i = 0; i < tn_list_count(advice); i++) {
    const tn_node_info *info = tn_list_at(advice, i);
    struct node *node = map_get(&model->nodes_by_name, info->name);
    if (node) {
      judge(adviser, node, info);
    }
  }
  tn_list_release(advice);
  return arena_status(model->arena);
}

static tn_status advise_all(const struct adviser *adviser) {
  struct model *model = &adviser->claim->model;
  struct part sure = {0};
  EACH_NODE(node, model) {
    node->is_free = true;
    if (!node->reason && node->is_unsure) {
      judge_by_type(adviser, node, node->op);
    } else if (!node->reason) {
      TN_TRY(part_add(model, &sure, node));
    }
  }
  return sure.node_count == 0 ? TN_OK : advise(adviser, sure.nodes, sure.node_count);
}

tn_status take_advice(struct claim *claim) {
  struct adviser adviser = {.claim = claim};
  TN_TRY(tn_list_kernels(tn_context_runtime(claim->context), claim->backend, &adviser.kernels));
  const tn_status status = advise_all(&adviser);
  tn_list_release(adviser.kernels);
  return status;
}
