// Infers the sizes that hold for every run, and follows the short lists of integers that exporters
// compute shapes in. The rewrites prove their patterns by these.
//
// A rule may assume that its node is valid, since a run fails otherwise. But it must read nothing
// out of bounds if the node is not.
#include "import/passes.h"

int64_t known_size(const model_value *value, int64_t axis) {
  if (!value || !value->sizes || axis < -value->rank || axis >= value->rank) {
    return UNKNOWN;
  }
  return value->sizes[axis < 0 ? axis + value->rank : axis];
}

const int64_t *known_entries(model *m, model_value *value) {
  if (!value || value->count == UNKNOWN || value->count > MAX_ENTRIES) {
    return NULL;
  }
  return value->entries ? value->entries : value_peek(m, value, TN_INT64, &(int64_t){0});
}

bool known_integer(model *m, model_value *value, int64_t *out_integer) {
  const int64_t *entries = value && value->count == 1 ? known_entries(m, value) : NULL;
  const int32_t *narrow =
      value && value->count == 1 ? value_peek(m, value, TN_INT32, &(int64_t){0}) : NULL;
  *out_integer = entries ? *entries : OPEN_ENTRY;
  *out_integer = narrow ? *narrow : *out_integer;
  return *out_integer != OPEN_ENTRY;
}

// A node, and what has been found of its first output.
typedef struct finding {
  model *m;
  const model_node *node;
  model_value *x; // the first input
  int64_t rank;
  int64_t sizes[TN_MAX_RANK];
  int64_t entries[MAX_ENTRIES];
} finding;

// An input's entry, where a list of one repeats.
static int64_t entry_at(const finding *f, uint32_t input, int64_t index) {
  model_value *list = node_input(f->node, input);
  const int64_t *entries = known_entries(f->m, list);
  index = entries && list->count == 1 ? 0 : index;
  return entries && index >= 0 && index < list->count ? entries[index] : OPEN_ENTRY;
}

// A bit for each axis that an input lists; or all bits, if that is not known.
static uint32_t listed_axes(const finding *f, uint32_t input, int64_t rank) {
  const model_value *list = node_input(f->node, input);
  uint32_t mask = list && list->count > 0 && list->count <= MAX_ENTRIES ? 0 : UINT32_MAX;
  for (int64_t i = 0; mask != UINT32_MAX && i < list->count; i++) {
    const int64_t axis = entry_at(f, input, i);
    mask |= axis < -rank || axis >= rank ? UINT32_MAX : 1U << (axis < 0 ? axis + rank : axis);
  }
  return mask;
}

static int64_t axis_attr(const finding *f) {
  const int64_t axis = node_int(f->node, "axis", 0);
  return axis < 0 ? axis + f->x->rank : axis;
}

static int64_t stretched(int64_t a, int64_t b) {
  return a == 1 || (a == UNKNOWN && b != 1) ? b : a;
}

// The size along an axis that counts from the end, where those that it lacks are 1.
static int64_t padded_size(const model_value *value, int64_t axis) {
  return value && value->rank != UNKNOWN && -axis > value->rank ? 1 : known_size(value, axis);
}

static void size_as_first(finding *f) {
  for (int64_t axis = 0; axis < f->rank; axis++) {
    f->sizes[axis] = known_size(f->x, axis);
  }
}

static void size_broadcast(finding *f) {
  for (int64_t axis = 0; axis < f->rank; axis++) {
    f->sizes[axis] = 1;
    for (uint32_t i = 0; i < f->node->input_count; i++) {
      f->sizes[axis] = stretched(f->sizes[axis], padded_size(f->node->inputs[i], axis - f->rank));
    }
  }
}

static void size_expanded(finding *f) {
  const int64_t added = f->rank - f->node->inputs[1]->count;
  for (int64_t axis = 0; axis < f->rank; axis++) {
    const int64_t wanted = axis < added ? 1 : entry_at(f, 1, axis - added);
    f->sizes[axis] = stretched(padded_size(f->x, axis - f->rank), wanted < 0 ? UNKNOWN : wanted);
  }
}

// By its last input. A 0 may stand for another size.
static void size_as_listed(finding *f) {
  for (int64_t axis = 0; axis < f->rank; axis++) {
    const int64_t size = entry_at(f, f->node->input_count - 1, axis);
    f->sizes[axis] = size > 0 ? size : UNKNOWN;
  }
  if (f->rank == 1 && node_is(f->node, "Reshape")) {
    f->sizes[0] = f->x->count != UNKNOWN ? f->x->count : f->sizes[0];
  }
}

static void size_transposed(finding *f) {
  const tn_attr *perm = node_attr(f->node, "perm", TN_ATTR_INTS);
  for (int64_t axis = 0; axis < f->rank; axis++) {
    f->sizes[axis] = known_size(f->x, perm ? perm->ints[axis] : -1 - axis);
  }
}

static void size_unsqueezed(finding *f) {
  const uint32_t added = listed_axes(f, 1, f->rank);
  if (added == UINT32_MAX) {
    return;
  }
  for (int64_t axis = 0, source = 0; axis < f->rank; axis++) {
    f->sizes[axis] = added >> axis & 1 ? 1 : known_size(f->x, source++);
  }
}

// Where the rank stays, the axes do too.
static void size_reduced(finding *f) {
  const uint32_t gone = listed_axes(f, 1, f->x->rank);
  if (gone == UINT32_MAX) {
    return;
  }
  for (int64_t axis = 0, kept = 0; axis < f->x->rank && kept < f->rank; axis++) {
    const bool is_gone = gone >> axis & 1;
    if (!is_gone || f->rank == f->x->rank) {
      f->sizes[kept++] = is_gone ? 1 : known_size(f->x, axis);
    }
  }
}

// An input that adds nothing may have other sizes, so the first one that is sure to add decides.
static void size_joined(finding *f) {
  const int64_t named = node_int(f->node, "axis", 0);
  const int64_t joined = named < 0 ? named + f->rank : named;
  for (int64_t axis = 0; axis < f->rank; axis++) {
    int64_t size = axis == joined ? 0 : UNKNOWN;
    for (uint32_t i = 0; i < f->node->input_count; i++) {
      const int64_t own = known_size(f->node->inputs[i], axis);
      if (axis == joined) {
        size = size == UNKNOWN || own == UNKNOWN || own > INT32_MAX ? UNKNOWN : size + own;
      } else if (size == UNKNOWN && known_size(f->node->inputs[i], joined) != 0) {
        size = own;
      }
    }
    f->sizes[axis] = size;
  }
}

static void size_gathered(finding *f) {
  const model_value *indices = f->node->inputs[1];
  const int64_t first = axis_attr(f);
  if (first < 0 || first >= f->x->rank) {
    return;
  }
  for (int64_t axis = 0; axis < f->rank; axis++) {
    const bool is_indexed = axis >= first && axis < first + indices->rank;
    const int64_t source = axis < first ? axis : axis - f->rank;
    f->sizes[axis] = is_indexed ? known_size(indices, axis - first) : known_size(f->x, source);
  }
}

static int64_t clamped(int64_t position, int64_t size) {
  position = position < 0 ? position + size : position;
  position = position < 0 ? 0 : position;
  return position < size ? position : size;
}

// Where a Slice along one axis begins and ends, if it goes forward one by one.
static bool slice_bounds(const finding *f, int64_t size, int64_t bounds[2]) {
  const bool is_plain = !node_input(f->node, 4) || entry_at(f, 4, 0) == 1;
  for (uint32_t i = 0; i < 2; i++) {
    if (!is_plain || size == UNKNOWN ||
        !known_integer(f->m, node_input(f->node, 1 + i), &bounds[i])) {
      return false;
    }
    bounds[i] = clamped(bounds[i], size);
  }
  return true;
}

static void size_sliced(finding *f) {
  const bool is_first_axis = !node_input(f->node, 3) && f->node->inputs[1]->count == 1;
  const uint32_t cut = is_first_axis ? 1 : listed_axes(f, 3, f->rank);
  size_as_first(f);
  for (int64_t axis = 0; axis < f->rank; axis++) {
    int64_t bounds[2];
    if (cut == 1U << axis && slice_bounds(f, f->sizes[axis], bounds)) {
      f->sizes[axis] = bounds[1] > bounds[0] ? bounds[1] - bounds[0] : 0;
    } else if (cut >> axis & 1) {
      f->sizes[axis] = UNKNOWN;
    }
  }
}

static void size_multiplied(finding *f) {
  size_broadcast(f);
  f->sizes[f->rank - 2] = known_size(f->x, -2);
  f->sizes[f->rank - 1] = known_size(f->node->inputs[1], -1);
}

static int64_t first_measured(const finding *f) {
  return clamped(node_int(f->node, "start", 0), f->x->rank);
}

static void size_of_shape(finding *f) {
  if (f->x->rank != UNKNOWN) {
    const int64_t count =
        clamped(node_int(f->node, "end", INT64_MAX), f->x->rank) - first_measured(f);
    f->sizes[0] = count > 0 ? count : 0;
  }
}

static int64_t entry_of_shape(const finding *f, int64_t index) {
  const int64_t size = known_size(f->x, first_measured(f) + index);
  return size == UNKNOWN ? OPEN_ENTRY : size;
}

static int64_t entry_as_first(const finding *f, int64_t index) {
  const int64_t entry = entry_at(f, 0, index);
  const bool is_kept = !node_is(f->node, "Cast") || f->node->outputs[0]->dtype == TN_INT64;
  return is_kept ? entry : OPEN_ENTRY;
}

static int64_t entry_gathered(const finding *f, int64_t index) {
  const int64_t pick = entry_at(f, 1, index);
  const int64_t count = f->x->rank == 1 ? f->x->count : UNKNOWN;
  return pick >= -count && pick < count ? entry_at(f, 0, clamped(pick, count)) : OPEN_ENTRY;
}

static int64_t entry_sliced(const finding *f, int64_t index) {
  int64_t bounds[2];
  return f->x->rank == 1 && slice_bounds(f, f->x->count, bounds) ? entry_at(f, 0, bounds[0] + index)
                                                                 : OPEN_ENTRY;
}

static int64_t entry_joined(const finding *f, int64_t index) {
  for (uint32_t i = 0; i < f->node->input_count; i++) {
    const model_value *part = f->node->inputs[i];
    if (!part || part->count == UNKNOWN) {
      break;
    }
    if (index < part->count) {
      return entry_at(f, i, index);
    }
    index -= part->count;
  }
  return OPEN_ENTRY;
}

static int64_t entry_filled(const finding *f, int64_t index) {
  (void)index;
  const tn_attr *fill = node_attr(f->node, "value", TN_ATTR_TENSOR);
  const bool is_integer = fill && fill->tensor->dtype == TN_INT64 && fill->tensor->count == 1;
  return is_integer ? *(const int64_t *)fill->tensor->data : OPEN_ENTRY;
}

// Only numbers of a size's magnitude are followed, so nothing overflows.
static int64_t entry_computed(const finding *f, int64_t index) {
  const int64_t a = entry_at(f, 0, index);
  const int64_t b = entry_at(f, 1, index);
  if (node_is(f->node, "Where")) {
    return a == OPEN_ENTRY ? a : entry_at(f, 2 - (a != 0), index);
  }
  if (a < INT32_MIN || a > INT32_MAX || b < INT32_MIN || b > INT32_MAX) {
    return OPEN_ENTRY;
  }
  const struct {
    const char *op;
    int64_t result;
  } results[] = {{"Add", a + b},
                 {"Sub", a - b},
                 {"Mul", a * b},
                 {"Div", b != 0 ? a / b : OPEN_ENTRY},
                 {"Equal", a == b}};
  for (size_t i = 0; i < COUNT(results); i++) {
    if (node_is(f->node, results[i].op)) {
      return results[i].result;
    }
  }
  return OPEN_ENTRY;
}

static const struct rule {
  const char *ops;
  uint32_t least_inputs;
  void (*sizes)(finding *f);
  int64_t (*entry)(const finding *f, int64_t index); // optional
} rules[] = {
    {" Cast Identity ", 1, size_as_first, entry_as_first},
    {" Abs Neg Reciprocal Sqrt Exp Log Erf Sin Cos Tanh Sigmoid Relu Gelu Clip Not IsNaN Softmax "
     "Dropout Trilu CumSum ScatterND DequantizeLinear DynamicQuantizeLinear RotaryEmbedding "
     "RMSNormalization ",
     1, size_as_first, NULL},
    {" Add Sub Mul Div Equal Where Pow Min Max And Or Less LessOrEqual Greater GreaterOrEqual ", 2,
     size_broadcast, entry_computed},
    {" Expand ", 2, size_expanded, NULL},
    {" Reshape ", 2, size_as_listed, entry_as_first},
    {" ConstantOfShape ", 1, size_as_listed, entry_filled},
    {" Transpose ", 1, size_transposed, NULL},
    {" Unsqueeze ", 2, size_unsqueezed, entry_as_first},
    {" Squeeze ", 2, size_reduced, entry_as_first},
    {" ReduceMean ReduceSum ", 2, size_reduced, NULL},
    {" Concat ", 1, size_joined, entry_joined},
    {" Gather ", 2, size_gathered, entry_gathered},
    {" Slice ", 3, size_sliced, entry_sliced},
    {" MatMul MatMulInteger ", 2, size_multiplied, NULL},
    {" Shape ", 1, size_of_shape, entry_of_shape},
};

static const struct rule *find_rule(const model_node *node) {
  for (size_t i = 0; i < COUNT(rules); i++) {
    if (!node_is_any(node, rules[i].ops)) {
      continue;
    }
    for (uint32_t input = 0; input < rules[i].least_inputs; input++) {
      if (!node_input(node, input)) {
        return NULL;
      }
    }
    return &rules[i];
  }
  return NULL;
}

static int64_t count_of(const finding *f) {
  int64_t count = 1;
  for (int64_t axis = 0; axis < f->rank; axis++) {
    if (f->sizes[axis] == UNKNOWN || __builtin_mul_overflow(count, f->sizes[axis], &count)) {
      return UNKNOWN;
    }
  }
  return count;
}

void infer_sizes(model *m, const model_node *node) {
  const struct rule *rule = find_rule(node);
  if (!rule || node->output_count == 0 || node->outputs[0]->rank == UNKNOWN) {
    return;
  }
  model_value *y = node->outputs[0];
  finding f = {.m = m, .node = node, .x = node->inputs[0], .rank = y->rank};
  memset(f.sizes, 0xff, sizeof f.sizes);
  rule->sizes(&f);
  y->sizes = arena_copy(m->arena, f.sizes, (size_t)f.rank, sizeof *f.sizes);
  y->count = y->count == UNKNOWN ? count_of(&f) : y->count;
  if (!rule->entry || f.rank > 1 || y->count == UNKNOWN || y->count > MAX_ENTRIES) {
    return;
  }
  for (int64_t i = 0; i < y->count; i++) {
    f.entries[i] = rule->entry(&f, i);
  }
  y->entries = arena_copy(m->arena, f.entries, (size_t)y->count, sizeof *f.entries);
}
