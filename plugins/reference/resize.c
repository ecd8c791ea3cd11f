// Resize: nearest, linear and cubic sampling, done one axis after another.
#include "reference.h"

typedef struct resized_axis {
  int64_t input;
  int64_t output;
  double scale;
  int64_t listed; // its place in `roi`, `scales` and `sizes`, or -1
} resized_axis;

typedef struct resizing {
  const tn_call *call;
  uint32_t rank;
  int64_t listed;
  resized_axis axes[TN_MAX_RANK];
} resizing;

// Older models pass an empty tensor for an input that they leave out.
static const tn_view *given(const tn_call *call, uint32_t index) {
  return tn_input(call, index) && call->inputs[index]->count > 0 ? call->inputs[index] : NULL;
}

static bool transforms(const tn_call *call, const char *mode) {
  return tn_attr_is(call, "coordinate_transformation_mode", mode);
}

static tn_status read_axes(const tn_call *call, resizing *r) {
  const tn_view *x = call->inputs[0];
  const tn_attr *axes = tn_attr_or_zero(tn_attr_of(call, "axes"));
  *r = (resizing){.call = call, .rank = x->rank, .listed = axes->count ? axes->count : x->rank};
  for (uint32_t axis = 0; axis < x->rank; axis++) {
    r->axes[axis] = (resized_axis){x->shape[axis], x->shape[axis], 1, -1};
  }
  uint32_t mask = 0;
  for (int64_t i = 0; i < r->listed; i++) {
    uint32_t axis = 0;
    const int64_t named = axes->count ? axes->ints[i] : i;
    TN_TRY(tn_add_axis(call, named, x->rank, &mask, &axis));
    r->axes[axis].listed = i;
  }
  return TN_OK;
}

static tn_status set_scale(const tn_call *call, resized_axis *axis, double scale, double output) {
  if (!(output >= 0 && output < 0x1p62)) {
    return tn_invalid(call, "the output's size overflows");
  }
  *axis = (resized_axis){axis->input, (int64_t)output, scale, axis->listed};
  return TN_OK;
}

static tn_status apply_scales(resizing *r, const float *scales) {
  for (resized_axis *axis = r->axes; axis < r->axes + r->rank; axis++) {
    if (axis->listed < 0) {
      continue;
    }
    const float scale = scales[axis->listed];
    if (!(scale > 0)) {
      return tn_invalid(r->call, "a scale is %g, but must be positive", scale);
    }
    // Rounded as float32, so that 0.7 of 10 is 7.
    const double size = (double)axis->input * scale;
    const double output = floor(size < 0x1p24 ? (float)size : size);
    TN_TRY(set_scale(r->call, axis, scale, output));
  }
  return TN_OK;
}

static tn_status apply_sizes(resizing *r, const int64_t *sizes) {
  const bool not_larger = tn_attr_is(r->call, "keep_aspect_ratio_policy", "not_larger");
  double up = 0;
  double down = 0;
  for (resized_axis *axis = r->axes; axis < r->axes + r->rank; axis++) {
    if (axis->listed < 0) {
      continue;
    }
    const double size = (double)sizes[axis->listed];
    const double input = (double)axis->input;
    if (size < 0 || (input == 0 && size > 0)) {
      return tn_invalid(r->call, "an axis of %.0f cannot be resized to %.0f", input, size);
    }
    const double scale = input > 0 ? size / input : 1;
    TN_TRY(set_scale(r->call, axis, scale, size));
    if (down == 0 || (input > 0 && (size / input < up / down) == not_larger)) {
      up = size;
      down = input;
    }
  }
  if (down == 0 || tn_attr_is(r->call, "keep_aspect_ratio_policy", "stretch")) {
    return TN_OK;
  }
  for (resized_axis *axis = r->axes; axis < r->axes + r->rank; axis++) {
    if (axis->listed >= 0) {
      TN_TRY(set_scale(r->call, axis, up / down, floor((double)axis->input * up / down + 0.5)));
    }
  }
  return TN_OK;
}

static tn_status read_resizing(const tn_call *call, resizing *r) {
  TN_TRY(read_axes(call, r));
  if (!given(call, 2) == !given(call, 3)) {
    return tn_invalid(call, "exactly one of 'scales' and 'sizes' must be given");
  }
  if (transforms(call, "tf_crop_and_resize") && given(call, 1)) {
    TN_TRY(ref_check_vector(call, 1, "roi", 2 * r->listed));
  }
  if (given(call, 2)) {
    TN_TRY(ref_check_vector(call, 2, "scales", r->listed));
    return apply_scales(r, tn_in(call, 2, float));
  }
  TN_TRY(ref_check_vector(call, 3, "sizes", r->listed));
  return apply_sizes(r, tn_in(call, 3, int64_t));
}

static tn_status infer_resize(const tn_call *call) {
  resizing r;
  TN_TRY(read_resizing(call, &r));
  tn_shape shape = {.rank = r.rank};
  for (uint32_t axis = 0; axis < r.rank; axis++) {
    shape.sizes[axis] = r.axes[axis].output;
  }
  return ref_set_output(call, 0, call->inputs[0]->dtype, &shape);
}

// ONNX does not say in which precision a position is computed. Where it falls on the boundary of
// two pixels, that decides the nearest one, and PyTorch, ONNX Runtime and OpenVINO all use float32.
static double rounded(const tn_call *call, double x) {
  return tn_attr_is(call, "mode", "nearest") ? (float)x : x;
}

static double unscaled(const tn_call *call, const resized_axis *axis, double x) {
  return rounded(call, x / rounded(call, axis->scale));
}

// Where an output lies in the input. NaN if it is outside the region of interest.
static double source_of(const resizing *r, const resized_axis *axis, int64_t output) {
  const tn_call *call = r->call;
  const double x = (double)output;
  const double last = (double)axis->input - 1;
  const double fraction = axis->output > 1 ? x / (double)(axis->output - 1) : 0.5;
  const double centred = unscaled(call, axis, x + 0.5) - 0.5;
  if (transforms(call, "tf_crop_and_resize") && given(call, 1)) {
    const double start = ref_get_real(call->inputs[1], axis->listed);
    const double end = ref_get_real(call->inputs[1], r->listed + axis->listed);
    const double source = rounded(call, start * last + fraction * (end - start) * last);
    return source >= 0 && source <= last ? source : NAN;
  }
  if (transforms(call, "tf_crop_and_resize")) {
    return fraction * last;
  }
  if (transforms(call, "align_corners")) {
    return axis->output > 1 ? x * last / (double)(axis->output - 1) : 0;
  }
  if (transforms(call, "asymmetric")) {
    return unscaled(call, axis, x);
  }
  if (transforms(call, "half_pixel_symmetric")) {
    const double scale = rounded(call, axis->scale);
    const double wanted = rounded(call, scale * (double)axis->input);
    const double lost = rounded(call, 1 - rounded(call, (double)axis->output / wanted));
    return rounded(call, (double)axis->input / 2 * lost) + (x + 0.5) / scale - 0.5;
  }
  if (transforms(call, "tf_half_pixel_for_nn")) {
    return centred + 0.5;
  }
  return transforms(call, "pytorch_half_pixel") && axis->output == 1 ? 0 : centred;
}

static double nearest(const tn_call *call, double position) {
  const double x = rounded(call, position);
  const double half = 0.5 + 1e-6; // a tie stays one though float32 misses it, as in ONNX Runtime
  if (tn_attr_is(call, "nearest_mode", "round_prefer_floor")) {
    return ceil(x - half);
  }
  if (tn_attr_is(call, "nearest_mode", "round_prefer_ceil")) {
    return floor(x + half);
  }
  return tn_attr_is(call, "nearest_mode", "floor") ? floor(x) : ceil(x);
}

static double cubic_weight(double d, double a) {
  if (d <= 1) {
    return ((a + 2) * d - (a + 3)) * d * d + 1;
  }
  return d < 2 ? a * (((d - 5) * d + 8) * d - 4) : 0;
}

// One axis of a buffer laid out as [outer, axis, inner].
typedef struct pass {
  const resizing *resize;
  const resized_axis *axis;
  int64_t outer;
  int64_t inner;
  const ref_number *from;
  ref_number *to;
} pass;

typedef enum action { SET, COPY, ADD_WEIGHTED, DIVIDE } action;

// Updates the slice at `output`, from the slice at `input` or from `operand`.
static void update(const pass *p, action what, int64_t output, int64_t input, ref_number operand) {
  input = tn_clamp(input, 0, p->axis->input - 1);
  for (int64_t block = 0; block < p->outer; block++) {
    const ref_number *from = p->from + (block * p->axis->input + input) * p->inner;
    ref_number *to = p->to + (block * p->axis->output + output) * p->inner;
    for (int64_t k = 0; k < p->inner; k++) {
      if (what == SET || what == COPY) {
        to[k] = what == SET ? operand : from[k];
      } else {
        to[k].f = what == DIVIDE ? to[k].f / operand.f : to[k].f + from[k].f * operand.f;
      }
    }
  }
}

static void interpolate(const pass *p, int64_t output, double x) {
  const tn_call *call = p->resize->call;
  const bool cubic = tn_attr_is(call, "mode", "cubic");
  const double scale = p->axis->scale;
  const double squeeze = tn_attr_int(call, "antialias") && scale < 1 ? scale : 1;
  const double reach = (cubic ? 2 : 1) / squeeze;
  double total = 0;
  update(p, SET, output, 0, (ref_number){.f = 0});
  for (int64_t input = (int64_t)ceil(x - reach); input <= (int64_t)floor(x + reach); input++) {
    const double d = fabs((double)input - x) * squeeze;
    const double weight =
        cubic ? cubic_weight(d, tn_attr_float(call, "cubic_coeff_a")) : fmax(0, 1 - d);
    const bool outside = input < 0 || input >= p->axis->input;
    if (weight != 0 && !(outside && tn_attr_int(call, "exclude_outside"))) {
      update(p, ADD_WEIGHTED, output, input, (ref_number){.f = weight});
      total += weight;
    }
  }
  update(p, DIVIDE, output, 0, (ref_number){.f = total != 0 ? total : 1});
}

static void resize_axis(const pass *p, tn_dtype working) {
  const tn_call *call = p->resize->call;
  ref_number outside = {.f = tn_attr_float(call, "extrapolation_value")};
  ref_convert(&outside, 1, REF_REAL, working);
  for (int64_t output = 0; output < p->axis->output; output++) {
    const double x = source_of(p->resize, p->axis, output);
    if (isnan(x)) {
      update(p, SET, output, 0, outside);
    } else if (tn_attr_is(call, "mode", "nearest")) {
      update(p, COPY, output, (int64_t)nearest(call, x), outside);
    } else {
      interpolate(p, output, x);
    }
  }
}

static bool changes(const tn_call *call, const resized_axis *axis) {
  // Sampling to the same shape is a copy in PyTorch and in ONNX Runtime, even if a scale is a
  // little above 1. They differ on cubic sampling, which follows ONNX's text.
  const bool is_copy =
      !tn_attr_is(call, "mode", "cubic") && tn_same_shape(call->inputs[0], call->outputs[0]);
  return axis->listed >= 0 &&
         ((axis->scale != 1 && !is_copy) || transforms(call, "tf_crop_and_resize"));
}

// The axes that shrink go first, so no step is larger than both the input and the output.
static int64_t largest_step(const tn_call *call) {
  return call->outputs[0]->count ? tn_max(call->inputs[0]->count, call->outputs[0]->count) : 0;
}

static tn_status prepare_resize(tn_call *call) {
  return ref_reserve(call, 2, largest_step(call));
}

static tn_status run_resize(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  const tn_view *y = call->outputs[0];
  resizing r;
  TN_TRY(read_resizing(call, &r));
  const tn_dtype working = tn_attr_is(call, "mode", "nearest") ? x->dtype : TN_FLOAT64;
  ref_number *values = call->scratch;
  ref_number *spare = values + largest_step(call);
  ref_load(x, 0, 1, x->count, values);
  ref_convert(values, x->count, ref_domain_of(x->dtype), working);
  tn_shape shape = ref_shape_of(x);
  const tn_view current = {.shape = shape.sizes};
  for (int growing = 0; growing < 2; growing++) {
    for (uint32_t i = 0; i < r.rank; i++) {
      const resized_axis *axis = &r.axes[i];
      if (changes(call, axis) && (axis->output > axis->input) == growing) {
        const pass p = {
            &r,     axis, tn_view_span(&current, 0, i), tn_view_span(&current, i + 1, r.rank),
            values, spare};
        resize_axis(&p, working);
        shape.sizes[i] = axis->output;
        spare = values;
        values = p.to;
      }
    }
  }
  if (ref_domain_of(working) != ref_domain_of(y->dtype)) {
    for (int64_t k = 0; k < y->count; k++) {
      values[k].f = nearbyint(values[k].f);
    }
  }
  ref_convert(values, y->count, ref_domain_of(working), y->dtype);
  ref_store(y, 0, 1, y->count, values);
  return TN_OK;
}

// clang-format off
static const tn_op_def ops[] = {
    TN_OP(.name = "Resize", .infer = infer_resize,
          .doc = "Resamples X by `scales` or to `sizes`, exactly one of which is given and not "
                 "empty. Interpolated integers round to the nearest, and saturate.",
          TN_INPUTS(IN("X", ref_all), OTHER("roi", ref_floats, TN_PORT_OPTIONAL),
                    OTHER("scales", ref_float32, OPTIONAL_VALUE),
                    OTHER("sizes", ref_int64, OPTIONAL_VALUE)),
          TN_OUTPUTS(OUT("Y")),
          TN_ATTRS(INT("antialias", 0), NO_DEFAULT("axes", TN_ATTR_INTS),
                   CHOICE("coordinate_transformation_mode", "half_pixel",
                          "half_pixel|half_pixel_symmetric|pytorch_half_pixel|align_corners|"
                          "asymmetric|tf_crop_and_resize|tf_half_pixel_for_nn"),
                   FLOAT("cubic_coeff_a", -0.75), INT("exclude_outside", 0),
                   FLOAT("extrapolation_value", 0),
                   CHOICE("keep_aspect_ratio_policy", "stretch", "stretch|not_larger|not_smaller"),
                   CHOICE("mode", "nearest", "nearest|linear|cubic"),
                   CHOICE("nearest_mode", "round_prefer_floor",
                          "round_prefer_floor|round_prefer_ceil|floor|ceil"))),
};
// clang-format on

static const tn_kernel_def kernels[] = {
    KERNEL("Resize", .prepare = prepare_resize, .run = run_resize),
};

const tn_manifest ref_resize = TN_PART(TN_OPS(ops), TN_KERNELS(kernels));
