// Guesses every value's shape, since a backend can only be asked about calls that have one.
//
// A model's open sizes get stand-ins. Not every stand-in fits every model, so several are tried on
// the whole of it. If none does, or it has a node that Tenon cannot load, it is halved until the
// nodes at fault stand alone.
#include "claim/claim.h"

#include <files/types.h>
#include <tenon/tenon.h>

// Sizes for the first axis, for the second one of an image, and for the others.
struct stand_ins {
  int64_t batch, channels, other;
};

static const struct stand_ins usual_sizes[] = {
    {1, 64, 64}, {1, 3, 224}, {64, 64, 64}, {1, 1, 1}, {1, 1, 16000}};

// A decoder takes one token at a time. It is inferred twice, to see what grows with its cache.
enum { CACHED_TOKENS = 63 };

struct attempt {
  const struct stand_ins *sizes;
  int64_t cached; // 0 if it is no decoder
  bool only_compares;
  bool has_batch; // so an open vector has an item for each of the batch, such as its length
};

static int64_t stand_in(const struct value *value, int32_t axis, const struct attempt *attempt) {
  const int32_t rank = value->declared.rank;
  if (axis == 0 && (rank > 1 || attempt->has_batch)) {
    return attempt->sizes->batch;
  }
  if (attempt->cached != 0 && is_growing_cache(value)) {
    return attempt->cached;
  }
  if (attempt->cached != 0 && strstr(value->name, "mask") && !strstr(value->name, "encoder")) {
    return axis == rank - 1 ? attempt->cached + 1 : 1;
  }
  if (attempt->cached != 0 && !strstr(value->name, "encoder")) {
    return 1;
  }
  return axis == 1 && rank >= 4 ? attempt->sizes->channels : attempt->sizes->other;
}

static const tn_view *new_view(struct arena *arena, tn_dtype dtype, uint32_t rank,
                               const int64_t *shape) {
  const tn_view view = {.size = sizeof view,
                        .dtype = dtype,
                        .rank = rank,
                        .shape = arena_copy(arena, shape, rank, sizeof *shape)};
  return arena_copy(arena, &view, 1, sizeof view);
}

static const tn_view *from_declared(struct arena *arena, const struct value *value,
                                    const struct attempt *attempt) {
  const int32_t rank = value->declared.rank;
  int64_t sizes[TN_MAX_RANK];
  int64_t shape[TN_MAX_RANK];
  if (rank == TN_ANY_RANK) {
    return NULL;
  }
  for (int32_t axis = 0; axis < rank; axis++) {
    const int64_t size = value->declared.sizes[axis];
    sizes[axis] = size < 0 ? stand_in(value, axis, attempt) : size;
  }
  type_stored_shape(value->dtype, (size_t)rank, sizes, shape);
  return new_view(arena, value->dtype, (uint32_t)rank, shape);
}

const tn_view **guessed_inputs(struct model *model, const struct part *part) {
  const struct attempt usual = {.sizes = usual_sizes};
  const tn_view **views = ARENA_NEW(model->arena, const tn_view *, part->inputs.count);
  for (size_t i = 0; views && i < part->inputs.count; i++) {
    const struct value *value = part->inputs.items[i];
    views[i] = value->guess ? value->guess : from_declared(model->arena, value, &usual);
  }
  return views;
}

static void record(struct arena *arena, struct value *value, const tn_view *view,
                   const struct attempt *attempt) {
  const bool is_known = view && view->dtype;
  if (!attempt->only_compares) {
    value->guess = is_known ? new_view(arena, view->dtype, view->rank, view->shape) : NULL;
  } else if (is_known && value->guess) {
    const size_t bytes = view->rank * sizeof *view->shape;
    value->varies = view->rank != value->guess->rank ||
                    (bytes != 0 && memcmp(view->shape, value->guess->shape, bytes) != 0);
  }
}

// An input keeps the guess that its producer gave it.
static tn_status infer(struct claim *claim, const struct part *part, tn_graph *graph,
                       const struct attempt *attempt) {
  struct arena *arena = claim->model.arena;
  const tn_view **views = ARENA_NEW(arena, const tn_view *, part->inputs.count);
  tn_list *shapes = NULL;
  for (size_t i = 0; views && i < part->inputs.count; i++) {
    const struct value *value = part->inputs.items[i];
    const bool is_settled = value->producer && value->guess && !attempt->only_compares;
    views[i] = is_settled ? value->guess : from_declared(arena, value, attempt);
  }
  TN_TRY(arena_status(arena));
  TN_TRY(tn_graph_infer(claim->context, graph, views, (uint32_t)part->inputs.count, 1, &shapes));
  for (size_t i = 0; i < part->inputs.count; i++) {
    record(arena, part->inputs.items[i], views[i], attempt);
  }
  for (uint32_t i = 0; i < part->outputs.count; i++) {
    const tn_view *view = tn_list_at(shapes, (size_t)tn_graph_output_value(graph, i));
    record(arena, part->outputs.items[i], view, attempt);
  }
  tn_list_release(shapes);
  return arena_status(arena);
}

static bool is_decoder(const struct part *part) {
  bool has_cache = false;
  for (size_t i = 0; i < part->inputs.count; i++) {
    has_cache = has_cache || is_growing_cache(part->inputs.items[i]);
  }
  return has_cache;
}

bool has_fixed_sizes(const struct value *value) {
  bool is_fixed = value->declared.rank != TN_ANY_RANK;
  for (int32_t axis = 0; axis < value->declared.rank; axis++) {
    is_fixed = is_fixed && value->declared.sizes[axis] >= 0;
  }
  return is_fixed;
}

static bool rests_on_stand_ins(const struct part *part) {
  bool is_open = false;
  for (size_t i = 0; i < part->inputs.count; i++) {
    is_open = is_open || !has_fixed_sizes(part->inputs.items[i]);
  }
  return is_open;
}

static bool has_open_batch(const struct part *part) {
  bool is_open = false;
  for (size_t i = 0; i < part->inputs.count; i++) {
    const struct ort_shape *shape = &part->inputs.items[i]->declared;
    is_open = is_open || (shape->rank > 1 && shape->sizes[0] < 0);
  }
  return is_open;
}

static tn_status try_stand_ins(struct claim *claim, const struct part *part, tn_graph *graph) {
  if (is_decoder(part) &&
      infer(claim, part, graph, &(struct attempt){usual_sizes, CACHED_TOKENS, false, true}) ==
          TN_OK) {
    return infer(claim, part, graph, &(struct attempt){usual_sizes, CACHED_TOKENS + 1, true, true});
  }
  const size_t count = rests_on_stand_ins(part) ? COUNT(usual_sizes) : 1;
  tn_status status = TN_INVALID_ARGUMENT;
  for (size_t i = 0; i < count && status != TN_OK && status != TN_UNSUPPORTED; i++) {
    status = infer(claim, part, graph,
                   &(struct attempt){&usual_sizes[i], 0, false, has_open_batch(part)});
  }
  return status;
}

static tn_status guess_part(struct claim *claim, struct node **nodes, size_t count) {
  struct part part = {.nodes = nodes, .node_count = count};
  tn_graph *graph = NULL;
  TN_TRY(part_write(&claim->model, &part, ALL_OUTPUTS));
  tn_status status = part_load(&claim->model, &part, claim->context, &graph);
  const bool has_loaded = status == TN_OK;
  status = has_loaded ? try_stand_ins(claim, &part, graph) : status;
  tn_graph_release(graph);
  if (status == TN_OK || status == TN_OUT_OF_MEMORY) {
    return status;
  }
  if (count > 1) {
    TN_TRY(guess_part(claim, nodes, count / 2));
    return guess_part(claim, nodes + count / 2, count - count / 2);
  }
  nodes[0]->is_unsure = has_loaded && status != TN_UNSUPPORTED && rests_on_stand_ins(&part);
  return nodes[0]->is_unsure ? TN_OK : part_leave(&claim->model, &part, status);
}

tn_status guess_shapes(struct claim *claim) {
  struct part whole = {0};
  EACH_NODE(node, &claim->model) {
    TN_TRY(node->is_foreign ? TN_OK : part_add(&claim->model, &whole, node));
  }
  return whole.node_count == 0 ? TN_OK : guess_part(claim, whole.nodes, whole.node_count);
}
