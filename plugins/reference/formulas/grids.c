// Ops that sample an image at positions which are data: GridSample and DeformConv; and AffineGrid.
#include "../decompose/pieces.h"

enum { MOST_TAPS = 4, MOST_AXES = 4 };

typedef enum outside { ZEROS, BORDER, REFLECTION } outside;

// Images as one table with a row of channels for each pixel, and a last row of zeros.
typedef struct sampler {
  int64_t images, channels, pixels;
  uint32_t rank;
  const int64_t *sizes;
  int taps; // along each axis: 1 for the nearest, 2 for linear and 4 for cubic
  outside outside;
  bool aligns_corners;
  int32_t table;
} sampler;

// Each is [images, samples]. An index outside the image is so negative that any sum with it is.
typedef struct axis_taps {
  int32_t indices[MOST_TAPS];
  int32_t weights[MOST_TAPS];
} axis_taps;

static void load_images(const tn_call *call, sampler *s, int32_t x) {
  const int32_t rows = TRANSPOSE(RESHAPE(x, s->images, s->channels, s->pixels), 0, 2, 1);
  s->table =
      pieces_pad(call, RESHAPE(rows, s->images * s->pixels, s->channels), 0, 0, 1, NUMBER(x, 0));
}

// A whole position as an int64 index. NaN counts as outside, whatever the padding.
static int32_t index_of(const tn_call *call, const sampler *s, int32_t place, int64_t size) {
  const int64_t period = s->aligns_corners ? 2 * size - 2 : 2 * size;
  if (s->outside == BORDER || (s->outside == REFLECTION && period <= 0)) {
    place = OP("Clip", place, NUMBER(place, 0), NUMBER(place, size - 1));
  } else if (s->outside == REFLECTION) {
    const int32_t phase = OP("Mod", place, NUMBER(place, period));
    place = OP("Min", phase, OP("Sub", NUMBER(place, period - !s->aligns_corners), phase));
  }
  const int32_t is_inside =
      OP("And", OP("Less", NUMBER(place, -1), place), OP("Less", place, NUMBER(place, size)));
  const int32_t index = CAST(OP("Where", is_inside, place, NUMBER(place, 0)), TN_INT64);
  return OP("Where", is_inside, index, INTS(-2 * s->images * s->pixels - 1));
}

// Keys's filter with a = -0.75, at a distance below 1 if `is_near`, and else from 1 to 2.
static int32_t cubic_weight(const tn_call *call, int32_t distance, bool is_near) {
  static const double terms[2][4] = {{-0.75, 3.75, -6, 3}, {1.25, -2.25, 0, 1}};
  int32_t sum = NUMBER(distance, terms[is_near][0]);
  for (int i = 1; i < 4; i++) {
    sum = OP("Add", OP("Mul", sum, distance), NUMBER(distance, terms[is_near][i]));
  }
  return sum;
}

static axis_taps taps_along(const tn_call *call, const sampler *s, int32_t position, int64_t size) {
  if (s->taps == 1) {
    return (axis_taps){{index_of(call, s, OP("Round", position), size)}, {NUMBER(position, 1)}};
  }
  axis_taps taps = {{0}, {0}};
  const int32_t below = OP("Floor", position);
  const int32_t fraction = OP("Sub", position, below);
  for (int tap = 0; tap < s->taps; tap++) {
    const int offset = tap + 1 - s->taps / 2;
    const int32_t step = NUMBER(position, offset);
    const int32_t distance = offset <= 0 ? OP("Sub", fraction, step) : OP("Sub", step, fraction);
    taps.indices[tap] = index_of(call, s, OP("Add", below, step), size);
    taps.weights[tap] = s->taps == 2 ? OP("Sub", NUMBER(position, 1), distance)
                                     : cubic_weight(call, distance, offset == 0 || offset == 1);
  }
  return taps;
}

// The weighted sum over the taps of the axes from `axis` on. `row` has those before it.
static int32_t sum_taps(const tn_call *call, const sampler *s, const axis_taps *taps, uint32_t axis,
                        int32_t row) {
  if (axis == s->rank) {
    return pieces_gather(call, s->table, OP("Max", row, INTS(-1)), 0);
  }
  int32_t sum = TN_BUILD_ABSENT;
  const int32_t start = OP("Mul", OP("Max", row, INTS(-1)), INTS(s->sizes[axis]));
  for (int tap = 0; tap < s->taps; tap++) {
    const int32_t values =
        sum_taps(call, s, taps, axis + 1, OP("Add", start, taps[axis].indices[tap]));
    sum = pieces_add(call, sum,
                     s->taps == 1
                         ? values
                         : OP("Mul", values, OP("Unsqueeze", taps[axis].weights[tap], INTS(2))));
  }
  return sum;
}

// From positions in pixels, [images, samples] for each axis, to [images, channels, samples].
static int32_t sample(const tn_call *call, const sampler *s, const int32_t *positions) {
  axis_taps taps[MOST_AXES];
  for (uint32_t axis = 0; axis < s->rank; axis++) {
    taps[axis] = taps_along(call, s, positions[axis], s->sizes[axis]);
  }
  const int32_t images = RESHAPE(pieces_iota(call, s->images), s->images, 1);
  return TRANSPOSE(sum_taps(call, s, taps, 0, images), 0, 2, 1);
}

static tn_status check_image(const tn_call *call) {
  TN_TRY(ref_check_min_rank(call, 0, "X", 3));
  return ref_refuse_if(call, call->inputs[0]->rank > MOST_AXES + 2, "an image of over four axes");
}

static tn_status infer_sample(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  TN_TRY(check_image(call));
  tn_shape shape = {x->rank, {x->shape[0], -1, -1, -1, -1, -1}};
  shape.sizes[x->rank - 1] = x->rank - 2;
  TN_TRY(ref_check_shape(call, 1, "grid", shape.sizes, shape.rank));
  shape.sizes[1] = x->shape[1];
  memcpy(shape.sizes + 2, call->inputs[1]->shape + 1, (x->rank - 2) * sizeof *shape.sizes);
  return ref_set_output(call, 0, x->dtype, &shape);
}

// From -1 to 1, to pixels.
static int32_t in_pixels(const tn_call *call, const sampler *s, int32_t coordinate, int64_t size) {
  const double reach = s->aligns_corners ? 0 : 0.5;
  const int32_t scaled = OP("Mul", OP("Add", coordinate, NUMBER(coordinate, 1)),
                            NUMBER(coordinate, (double)(size - s->aligns_corners) / 2));
  return OP("Sub", scaled, NUMBER(scaled, reach));
}

static int32_t grid_sample(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  const int64_t samples = tn_view_span(call->outputs[0], 2, x->rank);
  sampler s = {x->shape[0],
               x->shape[1],
               tn_view_span(x, 2, x->rank),
               x->rank - 2,
               x->shape + 2,
               .taps =
                   1 + tn_attr_is(call, "mode", "linear") + 3 * tn_attr_is(call, "mode", "cubic"),
               .outside = BORDER * tn_attr_is(call, "padding_mode", "border") +
                          REFLECTION * tn_attr_is(call, "padding_mode", "reflection"),
               .aligns_corners = tn_attr_int(call, "align_corners")};
  const int32_t image = pieces_wide(call, 0);
  const int32_t grid = RESHAPE(CAST_LIKE(1, image), s.images, samples, s.rank);
  int32_t positions[MOST_AXES];
  for (uint32_t axis = 0; axis < s.rank; axis++) { // the grid lists the last axis first
    const int32_t coordinate =
        RESHAPE(pieces_slice(call, grid, 2, s.rank - 1 - axis, 1), s.images, samples);
    positions[axis] = in_pixels(call, &s, coordinate, s.sizes[axis]);
  }
  load_images(call, &s, image);
  return sample(call, &s, positions);
}

enum { FILTERS = 1, OFFSETS, BIAS, MODULATION };

static tn_status infer_deformable(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  const tn_view *w = call->inputs[FILTERS];
  tn_shape shape;
  int64_t groups = 0;
  int64_t taps = 0;
  TN_TRY(check_image(call));
  TN_TRY(ref_conv_shape(call, x, w, &shape));
  TN_TRY(ref_count_attr(call, "offset_group", 1, &groups));
  if (x->shape[1] % groups != 0) {
    return tn_invalid(call, "'offset_group' does not divide the channels of X");
  }
  TN_TRY(CHECK_SHAPE(BIAS, "B", shape.sizes[1]));
  TN_TRY(ref_product(call, w->shape + 2, w->rank - 2, &taps));
  tn_shape each = shape;
  TN_TRY(PRODUCT_OF(&each.sizes[1], groups, taps));
  TN_TRY(ref_check_shape(call, MODULATION, "mask", each.sizes, each.rank));
  TN_TRY(PRODUCT_OF(&each.sizes[1], groups, taps, x->rank - 2));
  TN_TRY(ref_check_shape(call, OFFSETS, "offset", each.sizes, each.rank));
  return ref_set_output(call, 0, x->dtype, &shape);
}

// One axis's part of each position in a box of these sizes, times `step`.
static int32_t places_along(const tn_call *call, const int64_t *sizes, uint32_t rank, uint32_t axis,
                            int64_t step) {
  tn_shape box = {.rank = rank};
  memcpy(box.sizes, sizes, rank * sizeof *sizes);
  const int32_t places = OP("Mul", pieces_iota(call, sizes[axis]), INTS(step));
  return RESHAPE(pieces_expand(call, pieces_along(call, places, axis, rank), &box), -1);
}

static int32_t deformable_convolution(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  const tn_view *y = call->outputs[0];
  tn_window w;
  if (tn_conv_window(call, call, x, call->inputs[FILTERS], &w) != TN_OK) {
    return PIECES_DECLINED;
  }
  const int64_t parts = tn_max(1, tn_attr_int(call, "offset_group"));
  const int64_t taps = tn_view_span(call->inputs[FILTERS], 2, x->rank);
  const int64_t outputs = tn_view_span(y, 2, y->rank);
  sampler s = {x->shape[0] * parts,
               x->shape[1] / parts,
               tn_view_span(x, 2, x->rank),
               w.rank,
               w.input,
               .taps = 2};
  const int32_t offsets = RESHAPE(pieces_wide(call, OFFSETS), s.images, taps, w.rank, outputs);
  int32_t positions[MOST_AXES];
  for (uint32_t axis = 0; axis < w.rank; axis++) {
    const int32_t reach =
        RESHAPE(places_along(call, w.kernel, w.rank, axis, w.dilations[axis]), taps, 1, 1);
    const int32_t start = OP("Sub", places_along(call, w.output, w.rank, axis, w.strides[axis]),
                             INTS(w.pad_begin[axis]));
    const int32_t moved = OP("Add", CAST_LIKE(OP("Add", start, reach), offsets),
                             pieces_slice(call, offsets, 2, axis, 1));
    positions[axis] = RESHAPE(moved, s.images, taps * outputs);
  }
  load_images(call, &s, pieces_wide(call, 0));
  int32_t patches = sample(call, &s, positions);
  if (tn_input(call, MODULATION)) {
    patches =
        OP("Mul", patches, RESHAPE(pieces_wide(call, MODULATION), s.images, 1, taps * outputs));
  }
  const int64_t groups = tn_max(1, tn_attr_int(call, "group"));
  const int64_t depth = x->shape[1] / groups * taps;
  const int32_t filters = RESHAPE(pieces_wide(call, FILTERS), groups, y->shape[1] / groups, depth);
  const int32_t sums = OP("MatMul", filters, RESHAPE(patches, x->shape[0], groups, depth, outputs));
  return tn_input(call, BIAS)
             ? OP("Add", sums, RESHAPE(pieces_wide(call, BIAS), groups, y->shape[1] / groups, 1))
             : sums;
}

static tn_status infer_affine(const tn_call *call) {
  tn_shape size;
  TN_TRY(ref_read_shape(call, call->inputs[1], 0, &size));
  if (size.rank != 4 && size.rank != 5) {
    return tn_invalid(call, "'size' must be (N, C, H, W) or (N, C, D, H, W)");
  }
  TN_TRY(CHECK_SHAPE(0, "theta", size.sizes[0], size.rank - 2, size.rank - 1));
  memmove(size.sizes + 1, size.sizes + 2, (size.rank - 2) * sizeof *size.sizes);
  size.sizes[size.rank - 1] = size.rank - 2;
  return ref_set_output(call, 0, call->inputs[0]->dtype, &size);
}

static int32_t affine_grid(const tn_call *call) {
  const tn_view *y = call->outputs[0];
  const uint32_t rank = y->rank - 2;
  const int64_t points = tn_view_span(y, 1, rank + 1);
  const int32_t theta = pieces_wide(call, 0);
  const bool aligns_corners = tn_attr_int(call, "align_corners");
  int32_t columns[MOST_AXES];
  for (uint32_t axis = 0; axis < rank; axis++) {
    const int64_t size = y->shape[1 + axis];
    const int32_t doubled =
        OP("Sub", places_along(call, y->shape + 1, rank, axis, 2), INTS(size - 1));
    columns[rank - 1 - axis] = OP("Div", RESHAPE(CAST_LIKE(doubled, theta), points, 1),
                                  NUMBER(theta, tn_max(1, size - aligns_corners)));
  }
  columns[rank] = pieces_expand(call, NUMBER(theta, 1), &(tn_shape){2, {points, 1}});
  return OP("MatMul", pieces_concat(call, columns, rank + 1, 1), pieces_flip_matrices(call, theta));
}

// clang-format off
static const tn_op_def ops[] = {
    TN_OP(.name = "GridSample", .infer = infer_sample, FORMULA(grid_sample, COMPUTES),
          .doc = "Samples X [N, C, ...] at the positions in `grid` [N, ..., axes], which list the "
                 "last axis first and span the image from -1 to 1.",
          TN_INPUTS(HINTED("X", ref_floats, 'T', 0, "[2, C, 8, 4]"),
                    HINTED("grid", ref_floats, 0, 0, "[2, H, W, 2] -1.3 to 1.3")),
          TN_OUTPUTS(OUT("Y")),
          TN_ATTRS(INT("align_corners", 0), CHOICE("mode", "linear", "linear|nearest|cubic"),
                   CHOICE("padding_mode", "zeros", "zeros|border|reflection"))),
    TN_OP(.name = "AffineGrid", .infer = infer_affine, FORMULA(affine_grid, COMPUTES),
          .doc = "The grid for GridSample that the affine maps `theta` make of an image's pixels.",
          TN_INPUTS(HINTED("theta", ref_floats, 'T', 0, "[3, 2, 3]"),
                    HINTED("size", ref_int64, 0, TN_PORT_VALUE, "[4] 3 to 4")),
          TN_OUTPUTS(OUT("grid")), TN_ATTRS(INT("align_corners", 0))),
    TN_OP(.name = "DeformConv", .infer = infer_deformable,
          FORMULA(deformable_convolution, COMPUTES),
          .doc = "Conv, with each tap moved by its offsets, sampled linearly, and scaled by `mask`.",
          TN_INPUTS(HINTED("X", ref_floats, 'T', 0, "[1, 2*C, 6, 7]"),
                    HINTED("W", ref_floats, 'T', 0, "[M, 2*C, 3, 3]"),
                    HINTED("offset", ref_floats, 'T', 0, "[1, 36, 4, 5]"),
                    HINTED("B", ref_floats, 'T', TN_PORT_OPTIONAL, "[M]"),
                    HINTED("mask", ref_floats, 'T', TN_PORT_OPTIONAL, "[1, 18, 4, 5]")),
          TN_OUTPUTS(OUT("Y")),
          TN_ATTRS(NO_DEFAULT("dilations", TN_ATTR_INTS), NO_DEFAULT("pads", TN_ATTR_INTS),
                   NO_DEFAULT("strides", TN_ATTR_INTS), NO_DEFAULT("kernel_shape", TN_ATTR_INTS),
                   HINTED_INT("group", 1, "1"), HINTED_INT("offset_group", 1, "2"))),
};
// clang-format on

const tn_manifest ref_grids = TN_PART(TN_OPS(ops));
