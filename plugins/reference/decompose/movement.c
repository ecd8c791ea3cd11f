// Decompositions of the ops that move elements.
#include "../pad.h"
#include "pieces.h"

typedef struct padded_line {
  pad_mode mode;
  const padded_axis *axis;
} padded_line;

static void padded_source(const void *data, int64_t output, ref_number *entries, int64_t rows) {
  (void)rows;
  const padded_line *line = data;
  entries[0].i = ref_padded_source(line->mode, line->axis, output);
}

static int32_t pad_axis(const tn_call *call, const padding *p, int32_t x, uint32_t axis) {
  const padded_axis *own = &p->axes[axis];
  const int64_t length = p->shape.sizes[axis];
  const int64_t kept = tn_min(own->kept, length - own->before);
  if (p->mode != CONSTANT && kept != length) {
    const int32_t sources =
        pieces_table(call, TN_INT64, 1, length, padded_source, &(padded_line){p->mode, own});
    return pieces_gather(call, x, RESHAPE(sources, length), axis);
  }
  x = pieces_slice(call, x, axis, own->first, kept);
  if (kept == length) {
    return x;
  }
  const int32_t fill = tn_input(call, 2) ? pieces_reshape(call, 2, NULL, 0) : NUMBER(x, 0);
  return pieces_pad(call, x, axis, own->before, length - own->before - kept, fill);
}

static int32_t pad(const tn_call *call) {
  padding p;
  if (ref_read_padding(call, &p) != TN_OK) {
    return PIECES_DECLINED;
  }
  int32_t x = 0;
  for (uint32_t axis = 0; axis < p.shape.rank; axis++) {
    x = pad_axis(call, &p, x, axis);
  }
  return x;
}

// Each step sees the tensor as [what is before the axis, 1, the rest], and stretches that 1.
static int32_t tile(const tn_call *call) {
  const tn_view *y = call->outputs[0];
  int32_t x = 0;
  for (uint32_t axis = 0; axis < y->rank; axis++) {
    const int64_t repeats = tn_index_at(call->inputs[1], axis);
    if (repeats != 1) {
      x = OP("Expand", RESHAPE(x, tn_view_span(y, 0, axis), 1, -1), INTS(repeats, 1));
    }
  }
  return x;
}

static int32_t trilu(const tn_call *call) {
  const tn_view *y = call->outputs[0];
  const int64_t height = y->shape[y->rank - 2];
  const int32_t rows = RESHAPE(pieces_iota(call, height), height, 1);
  const int32_t diagonals = OP("Sub", pieces_iota(call, y->shape[y->rank - 1]), rows);
  const int32_t k = tn_input(call, 1) ? pieces_reshape(call, 1, NULL, 0) : NUMBER(rows, 0);
  const int32_t is_outside =
      tn_attr_int(call, "upper") ? OP("Less", diagonals, k) : OP("Less", k, diagonals);
  return OP("Where", is_outside, NUMBER(0, 0), 0);
}

// Where the first `count` slices along an axis begin, in the dense tensor.
static int32_t slice_starts(const tn_call *call, const tn_view *x, uint32_t axis, int64_t count) {
  return OP("Mul", pieces_iota(call, count), INTS(tn_view_span(x, axis + 1, x->rank)));
}

// Looking the indices up, and not multiplying them, checks them and counts negative ones from the
// end.
int32_t pieces_element_positions(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  const uint32_t indexed = tn_axis(tn_attr_int(call, "axis"), x->rank);
  int32_t positions = pieces_gather(call, slice_starts(call, x, indexed, x->shape[indexed]), 1, 0);
  for (uint32_t axis = 0; axis < x->rank; axis++) {
    const int64_t count = call->inputs[1]->shape[axis];
    if (axis != indexed && count > 1) {
      positions = OP("Add", positions,
                     pieces_along(call, slice_starts(call, x, axis, count), axis, x->rank));
    }
  }
  return positions;
}

static int32_t gather_elements(const tn_call *call) {
  return pieces_gather(call, RESHAPE(0, call->inputs[0]->count), pieces_element_positions(call), 0);
}

// As [batch, 1, length]. A negative write index gives a position that ScatterND refuses.
static int32_t write_positions(const tn_call *call, int64_t capacity, int64_t length) {
  const int32_t steps = pieces_iota(call, length);
  if (!tn_input(call, 2)) {
    return steps;
  }
  const int32_t starts = RESHAPE(2, -1, 1, 1);
  int32_t positions = OP("Add", starts, steps);
  if (tn_attr_is(call, "mode", "circular")) {
    positions = OP("Mod", positions, INTS(capacity));
  }
  return OP("Where", OP("Less", starts, INTS(0)), INTS(-capacity - 1), positions);
}

// The cache itself goes to ScatterND, with no view in between, so that it can be updated in place.
static int32_t tensor_scatter(const tn_call *call) {
  const tn_view *update = call->inputs[1];
  const uint32_t along = tn_axis(tn_attr_int(call, "axis"), update->rank);
  if (update->count == 0) {
    return 0;
  }
  tn_builder(call)->explain_refusal(call, "the cache is full, or a write index is negative");
  tn_shape grid = ref_shape_of(update);
  grid.rank = along + 1;
  const tn_shape lines = {3,
                          {update->shape[0], tn_view_span(update, 1, along), update->shape[along]}};
  int32_t parts[TN_MAX_RANK];
  for (uint32_t axis = 0; axis <= along; axis++) {
    const int32_t part =
        axis < along
            ? pieces_expand(
                  call, pieces_along(call, pieces_iota(call, grid.sizes[axis]), axis, grid.rank),
                  &grid)
            : pieces_expand(call,
                            write_positions(call, call->inputs[0]->shape[along], lines.sizes[2]),
                            &lines);
    parts[axis] = RESHAPE(part, -1, 1);
  }
  tn_shape slices = {1, {-1}};
  for (uint32_t axis = along + 1; axis < update->rank; axis++) {
    slices.sizes[slices.rank++] = update->shape[axis];
  }
  return OP("ScatterND", 0, pieces_concat(call, parts, along + 1, 1),
            pieces_reshape(call, 1, slices.sizes, slices.rank));
}

const decomposition ref_movement_pieces[] = {
    {"Pad", pad},
    {"Tile", tile},
    {"Trilu", trilu},
    {"GatherElements", gather_elements},
    {"TensorScatter", tensor_scatter},
    {0},
};
