// Leaves the islands that do too little work to pay for the crossing.
//
// An island is a connected set of one stage's claimed nodes. Work and cost are counted in the time
// that an elementwise op takes for one element.
#include "claim/claim.h"

#include <math.h>

#define PRODUCTS                                                                                   \
  " Attention Conv ConvInteger ConvTranspose Einsum GRU Gemm LSTM MatMul MatMulInteger "           \
  "QLinearConv QLinearMatMul RNN com.microsoft.Attention com.microsoft.DynamicQuantizeMatMul "     \
  "com.microsoft.FusedConv com.microsoft.FusedGemm com.microsoft.FusedMatMul "                     \
  "com.microsoft.GroupQueryAttention com.microsoft.MatMulIntegerToFloat "                          \
  "com.microsoft.MatMulNBits com.microsoft.MultiHeadAttention com.microsoft.QAttention "           \
  "com.microsoft.QGemm "

// A crossing takes a few microseconds, and a device adds its launch and its wait.
static const double crossing = 131072;
static const double device_crossing = 524288;
// For each element at the border, that goes to a device, or that ONNX Runtime would have kept in a
// product's own layout or epilogue.
static const double transfer = 4;
// Open sizes may be new in each run, which then plans each node, and folds those that follow them.
// A device gains far more than that.
static const double planning = 32768;
static const double folding = 131072;
static const double multiplications_for_one = 16;
static const double elements_if_unknown = 16384;

struct island {
  struct island *parent; // null for the one that stands for all that have been joined
  double work, cost;
  bool has_border, has_plugins_op;
};

static struct island *root_of(struct island *island) {
  for (; island->parent; island = island->parent) {
    island->parent = island->parent->parent ? island->parent->parent : island->parent;
  }
  return island;
}

static double elements_of(const struct value *value) {
  double count = 1;
  if (value->guess) {
    for (uint32_t axis = 0; axis < value->guess->rank; axis++) {
      count *= (double)value->guess->shape[axis];
    }
    return count;
  }
  for (int32_t axis = 0; axis < value->declared.rank; axis++) {
    count *= (double)value->declared.sizes[axis];
    if (count < 0) {
      return elements_if_unknown;
    }
  }
  return value->declared.rank == TN_ANY_RANK ? elements_if_unknown : count;
}

static double most_elements(struct value *const *values, size_t count) {
  double most = 0;
  for (size_t i = 0; i < count; i++) {
    most = values[i] ? fmax(most, elements_of(values[i])) : most;
  }
  return most;
}

// For [M, K] by [K, N], the root of the three tensors' sizes is M N K.
static double work_of(const struct node *node) {
  const double first = node_input(node, 0) ? elements_of(node->inputs[0]) : 0;
  const double result = most_elements(node->outputs, node->output_count);
  if (node->is_free) {
    return 0;
  }
  if (!node_is_any(node, PRODUCTS)) {
    return node_is_any(node, " Gather GatherElements GatherND Slice ") ? result
                                                                       : fmax(first, result);
  }
  const double weights = most_elements(node->inputs + 1, node->input_count - 1);
  return fmax(weights, sqrt(first * weights * result) / multiplications_for_one);
}

static bool run_together(const struct node *a, const struct node *b) {
  return !a->reason && !b->reason && a->stage == b->stage;
}

static void charge_border(const struct claim *claim, struct island *island,
                          const struct value *value, const struct node *other) {
  island->has_border = true;
  if (other->reason && (claim->has_device || node_is_any(other, PRODUCTS))) {
    island->cost += transfer * elements_of(value);
  }
}

static double cost_to_plan(const struct node *node) {
  const struct value *value = node->output_count != 0 ? node->outputs[0] : NULL;
  if (value && value->follows_shapes) {
    return folding;
  }
  return value && !has_fixed_sizes(value) ? planning : 0;
}

static void weigh(const struct claim *claim, const struct node *node, struct island *island) {
  island->work += work_of(node);
  island->cost += claim->has_device ? 0 : cost_to_plan(node);
  island->has_plugins_op = island->has_plugins_op || node->is_plugins;
  for (size_t i = 0; i < node->input_count; i++) {
    const struct value *value = node->inputs[i];
    if (value && value->producer && !run_together(node, value->producer)) {
      charge_border(claim, island, value, value->producer);
    }
  }
  for (size_t i = 0; i < node->output_count; i++) {
    const struct value *value = node->outputs[i];
    for (size_t r = 0; value && r < value->reader_count; r++) {
      if (!run_together(node, value->readers[r])) {
        charge_border(claim, island, value, value->readers[r]);
        break;
      }
    }
  }
}

static void join_neighbours(const struct model *model, struct island *islands) {
  EACH_NODE(node, model) {
    for (size_t i = 0; i < node->input_count; i++) {
      const struct node *producer = node->inputs[i] ? node->inputs[i]->producer : NULL;
      if (producer && run_together(node, producer)) {
        struct island *ours = root_of(&islands[node - model->nodes]);
        struct island *theirs = root_of(&islands[producer - model->nodes]);
        ours->parent = ours == theirs ? NULL : theirs;
      }
    }
  }
}

// What touches none of ONNX Runtime's nodes is no island, unless it runs in each turn of a loop.
static bool pays(const struct claim *claim, const struct island *island) {
  const double cost = island->cost + (claim->has_device ? device_crossing : crossing);
  const bool is_whole = !island->has_border && !claim->model.is_subgraph;
  return island->has_plugins_op || island->work >= cost || (is_whole && island->work > 0);
}

tn_status leave_small_islands(struct claim *claim) {
  struct model *model = &claim->model;
  struct island *islands = ARENA_NEW(model->arena, struct island, model->node_count);
  TN_TRY(arena_status(model->arena));
  join_neighbours(model, islands);
  EACH_NODE(node, model) {
    if (!node->reason) {
      weigh(claim, node, root_of(&islands[node - model->nodes]));
    }
  }
  EACH_NODE(node, model) {
    if (!pays(claim, root_of(&islands[node - model->nodes]))) {
      leave(node, "its island does too little work to pay for the crossing");
    }
  }
  return TN_OK;
}
