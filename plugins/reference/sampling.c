// The geometry of Resize.
#include "sampling.h"

// Older models pass an empty tensor for an input that they leave out.
static const tn_view *given(const tn_call *call, uint32_t index) {
  return tn_input(call, index) && call->inputs[index]->count > 0 ? call->inputs[index] : NULL;
}

static bool transforms(const tn_call *call, const char *mode) {
  return tn_attr_is(call, "coordinate_transformation_mode", mode);
}

const tn_view *resizing_region(const tn_call *call) {
  return transforms(call, "tf_crop_and_resize") ? given(call, 1) : NULL;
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

tn_status resizing_read(const tn_call *call, resizing *r) {
  TN_TRY(read_axes(call, r));
  if (!given(call, 2) == !given(call, 3)) {
    return tn_invalid(call, "exactly one of 'scales' and 'sizes' must be given");
  }
  if (resizing_region(call)) {
    TN_TRY(ref_check_vector(call, 1, "roi", 2 * r->listed));
  }
  if (given(call, 2)) {
    TN_TRY(ref_check_vector(call, 2, "scales", r->listed));
    return apply_scales(r, tn_in(call, 2, float));
  }
  TN_TRY(ref_check_vector(call, 3, "sizes", r->listed));
  return apply_sizes(r, tn_in(call, 3, int64_t));
}

// ONNX does not say in which precision a position is computed. Where it falls on the boundary of
// two pixels, that decides the nearest one, and PyTorch, ONNX Runtime and OpenVINO all use float32.
static double rounded(const tn_call *call, double x) {
  return tn_attr_is(call, "mode", "nearest") ? (float)x : x;
}

static double unscaled(const tn_call *call, const resized_axis *axis, double x) {
  return rounded(call, x / rounded(call, axis->scale));
}

double resizing_source(const resizing *r, const resized_axis *axis, int64_t output) {
  const tn_call *call = r->call;
  const double x = (double)output;
  const double last = (double)axis->input - 1;
  const double fraction = axis->output > 1 ? x / (double)(axis->output - 1) : 0.5;
  const double centred = unscaled(call, axis, x + 0.5) - 0.5;
  if (resizing_region(call)) {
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

double resizing_nearest(const tn_call *call, double position) {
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

bool resizing_changes(const tn_call *call, const resized_axis *axis) {
  // Sampling to the same shape is a copy in PyTorch and in ONNX Runtime, even if a scale is a
  // little above 1. They differ on cubic sampling, which follows ONNX's text.
  const bool is_copy =
      !tn_attr_is(call, "mode", "cubic") && tn_same_shape(call->inputs[0], call->outputs[0]);
  return axis->listed >= 0 &&
         ((axis->scale != 1 && !is_copy) || transforms(call, "tf_crop_and_resize"));
}

// Antialiasing stretches the filter over all the inputs that an output stands for.
static double squeeze_of(const tn_call *call, const resized_axis *axis) {
  return tn_attr_int(call, "antialias") && axis->scale < 1 ? axis->scale : 1;
}

double resizing_reach(const tn_call *call, const resized_axis *axis) {
  return (tn_attr_is(call, "mode", "cubic") ? 2 : 1) / squeeze_of(call, axis);
}

double resizing_weight(const tn_call *call, const resized_axis *axis, double position,
                       int64_t input) {
  const double d = fabs((double)input - position) * squeeze_of(call, axis);
  if ((input < 0 || input >= axis->input) && tn_attr_int(call, "exclude_outside")) {
    return 0;
  }
  return tn_attr_is(call, "mode", "cubic") ? cubic_weight(d, tn_attr_float(call, "cubic_coeff_a"))
                                           : fmax(0, 1 - d);
}
