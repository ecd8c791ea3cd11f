// Gives an excerpt a tensor with the very strides that a kernel saw.
//
// The tensor is taken to be Expand(Transpose(Slice(base))), for a dense base whose axes are the
// tensor's by falling stride. The gaps in the base hold zeros.
#include "strides.h"

#include <stdlib.h>

// So that one row of a huge table does not bring the table's size with it.
enum { MOST_GROWTH = 16, SMALL_COUNT = 1 << 16 };

// By axis of the base, except where it says otherwise.
struct recipe {
  uint32_t rank;
  int64_t base[TN_MAX_RANK];
  int64_t starts[TN_MAX_RANK], ends[TN_MAX_RANK], steps[TN_MAX_RANK];
  int64_t permutation[TN_MAX_RANK]; // by the tensor's axis: the base's
  int64_t distinct[TN_MAX_RANK];    // by the tensor's axis: its size, or 1 if it is broadcast
  int64_t offset;                   // of the tensor's first element in the base
  bool slices, transposes, expands;
};

static int64_t common_divisor(int64_t a, int64_t b) {
  return b == 0 ? a : common_divisor(b, a % b);
}

// An axis with one distinct element takes no room, so those come first.
static void sort_axes(const tn_view *view, const int64_t *distinct, uint32_t *order) {
  int64_t keys[TN_MAX_RANK];
  for (uint32_t axis = 0; axis < view->rank; axis++) {
    const int64_t key = distinct[axis] == 1 ? INT64_MAX : llabs(view->strides[axis]);
    uint32_t place = axis;
    for (; place > 0 && keys[place - 1] < key; place--) {
      keys[place] = keys[place - 1];
      order[place] = order[place - 1];
    }
    keys[place] = key;
    order[place] = axis;
  }
}

// `outer` is the base's stride along the axis before, or 0. False if this axis does not fit in it.
static bool plan_axis(struct recipe *recipe, uint32_t at, int64_t size, int64_t stride,
                      int64_t *outer) {
  const int64_t own = at + 1 == recipe->rank ? 1 : common_divisor(llabs(stride), *outer);
  const int64_t step = llabs(stride) / own;
  const int64_t span = (size - 1) * step + 1;
  recipe->base[at] = *outer == 0 ? span : *outer / own;
  recipe->starts[at] = stride < 0 ? span - 1 : 0;
  recipe->ends[at] = stride < 0 ? INT64_MIN : span;
  recipe->steps[at] = stride < 0 ? -step : step;
  recipe->offset += recipe->starts[at] * own;
  recipe->slices |= recipe->steps[at] != 1 || span != recipe->base[at];
  *outer = own;
  return span <= recipe->base[at];
}

static bool plan_views(const tn_view *view, struct recipe *recipe) {
  *recipe = (struct recipe){.rank = view->rank};
  int64_t distinct_count = 1;
  for (uint32_t axis = 0; axis < view->rank; axis++) {
    recipe->distinct[axis] = view->strides[axis] == 0 ? 1 : view->shape[axis];
    recipe->expands |= recipe->distinct[axis] != view->shape[axis];
    distinct_count *= recipe->distinct[axis];
  }
  uint32_t order[TN_MAX_RANK];
  sort_axes(view, recipe->distinct, order);
  int64_t outer = 0;
  int64_t base_count = 1;
  for (uint32_t at = 0; at < view->rank; at++) {
    const uint32_t axis = order[at];
    recipe->permutation[axis] = at;
    recipe->transposes |= axis != at;
    recipe->base[at] = recipe->ends[at] = recipe->steps[at] = 1;
    if (recipe->distinct[axis] > 1 &&
        !plan_axis(recipe, at, view->shape[axis], view->strides[axis], &outer)) {
      return false;
    }
    base_count *= recipe->base[at];
  }
  return base_count <= SMALL_COUNT || base_count / MOST_GROWTH <= distinct_count;
}

static tn_status make_base(tn_context *context, tn_tensor *tensor, const struct recipe *recipe,
                           tn_tensor **out_base) {
  const tn_view *view = tn_tensor_describe(tensor);
  tn_tensor *dense = NULL;
  tn_tensor *distinct = NULL;
  tn_tensor *place = NULL;
  void *values = NULL;
  TN_TRY(tensor_duplicate(context, tensor, &dense));
  TN_TRY(tn_tensor_view(context, dense, view->rank, recipe->distinct,
                        tn_tensor_describe(dense)->strides, 0, &distinct));
  TN_TRY(tensor_duplicate(context, distinct, &dense));
  TN_TRY(tn_tensor_map(dense, TN_ACCESS_READ, &values));
  TN_TRY(tn_tensor_create(context, view->dtype, view->rank, recipe->base, NULL, out_base));
  TN_TRY(tn_tensor_view(context, *out_base, view->rank, recipe->distinct, view->strides,
                        recipe->offset, &place));
  return tn_tensor_write(place, values, tensor_bytes(dense));
}

static tn_status add_list(struct excerpt *excerpt, const int64_t *items, int64_t count,
                          tn_value_id *out_value) {
  tn_tensor *list = NULL;
  TN_TRY(tn_tensor_create(excerpt->context, TN_INT64, 1, &count, items, &list));
  return excerpt_add_tensor(excerpt, list, true, out_value);
}

static tn_status add_views(struct excerpt *excerpt, const struct recipe *recipe,
                           const int64_t *shape, tn_value_id *value) {
  tn_graph *graph = excerpt->graph;
  if (recipe->slices) {
    tn_value_id inputs[5] = {*value, [3] = TN_NO_VALUE};
    TN_TRY(add_list(excerpt, recipe->starts, recipe->rank, &inputs[1]));
    TN_TRY(add_list(excerpt, recipe->ends, recipe->rank, &inputs[2]));
    TN_TRY(add_list(excerpt, recipe->steps, recipe->rank, &inputs[4]));
    TN_TRY(tn_graph_add_node(graph, "Slice", STRIDES_NODE, inputs, 5, NULL, 0, value, 1));
  }
  if (recipe->transposes) {
    const tn_attr permutation = {.size = sizeof permutation,
                                 .type = TN_ATTR_INTS,
                                 .name = "perm",
                                 .ints = recipe->permutation,
                                 .count = recipe->rank};
    TN_TRY(tn_graph_add_node(graph, "Transpose", STRIDES_NODE, (tn_value_id[]){*value}, 1,
                             &permutation, 1, value, 1));
  }
  if (recipe->expands) {
    tn_value_id inputs[2] = {*value};
    TN_TRY(add_list(excerpt, shape, recipe->rank, &inputs[1]));
    TN_TRY(tn_graph_add_node(graph, "Expand", STRIDES_NODE, inputs, 2, NULL, 0, value, 1));
  }
  return TN_OK;
}

tn_status excerpt_add_strided(struct excerpt *excerpt, tn_tensor *tensor, bool is_constant,
                              tn_value_id *out_value) {
  const tn_view *view = tn_tensor_describe(tensor);
  struct recipe recipe;
  tn_tensor *base = NULL;
  if ((view->flags & TN_VIEW_DENSE) || view->count == 0 || TN_DTYPE_LANES(view->dtype) != 1 ||
      !plan_views(view, &recipe)) {
    TN_TRY(tensor_duplicate(excerpt->context, tensor, &base));
    return excerpt_add_tensor(excerpt, base, is_constant, out_value);
  }
  TN_TRY(make_base(excerpt->context, tensor, &recipe, &base));
  TN_TRY(excerpt_add_tensor(excerpt, base, is_constant, out_value));
  return add_views(excerpt, &recipe, view->shape, out_value);
}

tn_status excerpt_add_shifted(struct excerpt *excerpt, tn_tensor *tensor, tn_value_id *out_value) {
  tn_tensor *base = NULL;
  TN_TRY(tensor_duplicate(excerpt->context, tensor, &tensor));
  const tn_view *view = tn_tensor_describe(tensor);
  if (view->rank == 0 || view->count == 0 || TN_DTYPE_LANES(view->dtype) != 1) {
    return excerpt_add_tensor(excerpt, tensor, false, out_value);
  }
  struct recipe recipe = {
      .rank = view->rank, .offset = view->count / view->shape[0], .slices = true};
  for (uint32_t axis = 0; axis < view->rank; axis++) {
    recipe.starts[axis] = axis == 0;
    recipe.base[axis] = recipe.ends[axis] = recipe.starts[axis] + view->shape[axis];
    recipe.distinct[axis] = view->shape[axis];
    recipe.steps[axis] = 1;
  }
  TN_TRY(make_base(excerpt->context, tensor, &recipe, &base));
  TN_TRY(excerpt_add_tensor(excerpt, base, false, out_value));
  return add_views(excerpt, &recipe, view->shape, out_value);
}
