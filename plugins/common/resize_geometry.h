// The geometry of Resize: where its outputs lie in its input, and how much each input counts. A
// plugin that includes this links the math library.
#ifndef COMMON_RESIZE_GEOMETRY_H
#define COMMON_RESIZE_GEOMETRY_H

#include <math.h>
#include <tenon/sdk/access.h>
#include <tenon/sdk/axes.h>
#include <tenon/sdk/half.h>

typedef struct resized_axis {
  int64_t input;
  int64_t output;
  double scale;
  int64_t listed; // its place in `roi`, `scales` and `sizes`, or -1
} resized_axis;

typedef struct resize_geometry {
  const tn_call *call;
  uint32_t rank;
  int64_t listed;
  resized_axis axes[TN_MAX_RANK];
} resize_geometry;

static inline double resize_real(const tn_view *view, int64_t index) {
  switch (view->dtype) {
  case TN_FLOAT64:
    return ((const double *)view->data)[index];
  case TN_FLOAT32:
    return ((const float *)view->data)[index];
  case TN_FLOAT16:
    return tn_float16_to_float(((const uint16_t *)view->data)[index]);
  default:
    return tn_bfloat16_to_float(((const uint16_t *)view->data)[index]);
  }
}

static inline tn_status resize_check_vector(const tn_call *call, uint32_t input, const char *name,
                                            int64_t count) {
  if (call->inputs[input]->rank != 1 || call->inputs[input]->count != count) {
    return tn_invalid(call, "'%s' must have the shape [%lld]", name, (long long)count);
  }
  return TN_OK;
}

// Older models pass an empty tensor for an input that they leave out.
static inline const tn_view *resize_given(const tn_call *call, uint32_t index) {
  return tn_input(call, index) && call->inputs[index]->count > 0 ? call->inputs[index] : NULL;
}

static inline int resize_transforms(const tn_call *call, const char *mode) {
  return tn_attr_is(call, "coordinate_transformation_mode", mode);
}

// The region of interest, if there is one and it counts.
static inline const tn_view *resize_region(const tn_call *call) {
  return resize_transforms(call, "tf_crop_and_resize") ? resize_given(call, 1) : NULL;
}

static inline tn_status resize_read_axes(const tn_call *call, resize_geometry *r) {
  const tn_view *x = call->inputs[0];
  const tn_attr *axes = tn_attr_or_zero(tn_attr_of(call, "axes"));
  r->call = call;
  r->rank = x->rank;
  r->listed = axes->count ? axes->count : x->rank;
  for (uint32_t axis = 0; axis < x->rank; axis++) {
    const resized_axis unchanged = {x->shape[axis], x->shape[axis], 1, -1};
    r->axes[axis] = unchanged;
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

static inline tn_status resize_set_scale(const tn_call *call, resized_axis *axis, double scale,
                                         double output) {
  if (!(output >= 0 && output < (double)(INT64_C(1) << 62))) {
    return tn_invalid(call, "the output's size overflows");
  }
  axis->output = (int64_t)output;
  axis->scale = scale;
  return TN_OK;
}

static inline tn_status resize_apply_scales(resize_geometry *r, const float *scales) {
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
    const double output = floor(size < 16777216 ? (float)size : size);
    TN_TRY(resize_set_scale(r->call, axis, scale, output));
  }
  return TN_OK;
}

static inline tn_status resize_apply_sizes(resize_geometry *r, const int64_t *sizes) {
  const int not_larger = tn_attr_is(r->call, "keep_aspect_ratio_policy", "not_larger");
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
    TN_TRY(resize_set_scale(r->call, axis, scale, size));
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
      TN_TRY(
          resize_set_scale(r->call, axis, up / down, floor((double)axis->input * up / down + 0.5)));
    }
  }
  return TN_OK;
}

// Checks a call of Resize, and finds the size and the scale of each axis.
static inline tn_status resize_read(const tn_call *call, resize_geometry *r) {
  TN_TRY(resize_read_axes(call, r));
  if (!resize_given(call, 2) == !resize_given(call, 3)) {
    return tn_invalid(call, "exactly one of 'scales' and 'sizes' must be given");
  }
  if (resize_region(call)) {
    TN_TRY(resize_check_vector(call, 1, "roi", 2 * r->listed));
  }
  if (resize_given(call, 2)) {
    TN_TRY(resize_check_vector(call, 2, "scales", r->listed));
    return resize_apply_scales(r, tn_in(call, 2, float));
  }
  TN_TRY(resize_check_vector(call, 3, "sizes", r->listed));
  return resize_apply_sizes(r, tn_in(call, 3, int64_t));
}

// ONNX does not say in which precision a position is computed. Where it falls on the boundary of
// two pixels, that decides the nearest one, and PyTorch, ONNX Runtime and OpenVINO all use float32.
static inline double resize_rounded(const tn_call *call, double x) {
  return tn_attr_is(call, "mode", "nearest") ? (float)x : x;
}

static inline double resize_unscaled(const tn_call *call, const resized_axis *axis, double x) {
  return resize_rounded(call, x / resize_rounded(call, axis->scale));
}

// Where an output lies in the input. NaN if it is outside the region of interest.
static inline double resize_source(const resize_geometry *r, const resized_axis *axis,
                                   int64_t output) {
  const tn_call *call = r->call;
  const double x = (double)output;
  const double last = (double)axis->input - 1;
  const double fraction = axis->output > 1 ? x / (double)(axis->output - 1) : 0.5;
  const double centred = resize_unscaled(call, axis, x + 0.5) - 0.5;
  if (resize_region(call)) {
    const double start = resize_real(call->inputs[1], axis->listed);
    const double end = resize_real(call->inputs[1], r->listed + axis->listed);
    const double source = resize_rounded(call, start * last + fraction * (end - start) * last);
    return source >= 0 && source <= last ? source : NAN;
  }
  if (resize_transforms(call, "tf_crop_and_resize")) {
    return fraction * last;
  }
  if (resize_transforms(call, "align_corners")) {
    return axis->output > 1 ? x * last / (double)(axis->output - 1) : 0;
  }
  if (resize_transforms(call, "asymmetric")) {
    return resize_unscaled(call, axis, x);
  }
  if (resize_transforms(call, "half_pixel_symmetric")) {
    const double scale = resize_rounded(call, axis->scale);
    const double wanted = resize_rounded(call, scale * (double)axis->input);
    const double lost =
        resize_rounded(call, 1 - resize_rounded(call, (double)axis->output / wanted));
    return resize_rounded(call, (double)axis->input / 2 * lost) + (x + 0.5) / scale - 0.5;
  }
  if (resize_transforms(call, "tf_half_pixel_for_nn")) {
    return centred + 0.5;
  }
  return resize_transforms(call, "pytorch_half_pixel") && axis->output == 1 ? 0 : centred;
}

// The input that "nearest" takes for that position, before it is clamped to the axis.
static inline double resize_nearest(const tn_call *call, double position) {
  const double x = resize_rounded(call, position);
  const double half = 0.5 + 1e-6; // a tie stays one though float32 misses it, as in ONNX Runtime
  if (tn_attr_is(call, "nearest_mode", "round_prefer_floor")) {
    return ceil(x - half);
  }
  if (tn_attr_is(call, "nearest_mode", "round_prefer_ceil")) {
    return floor(x + half);
  }
  return tn_attr_is(call, "nearest_mode", "floor") ? floor(x) : ceil(x);
}

static inline double resize_cubic_weight(double d, double a) {
  if (d <= 1) {
    return ((a + 2) * d - (a + 3)) * d * d + 1;
  }
  return d < 2 ? a * (((d - 5) * d + 8) * d - 4) : 0;
}

static inline int resize_changes(const tn_call *call, const resized_axis *axis) {
  // Sampling to the same shape is a copy in PyTorch and in ONNX Runtime, even if a scale is a
  // little above 1. They differ on cubic sampling, which follows ONNX's text.
  const int is_copy =
      !tn_attr_is(call, "mode", "cubic") && tn_same_shape(call->inputs[0], call->outputs[0]);
  return axis->listed >= 0 &&
         ((axis->scale != 1 && !is_copy) || resize_transforms(call, "tf_crop_and_resize"));
}

// Antialiasing stretches the filter over all the inputs that an output stands for.
static inline double resize_squeeze_of(const tn_call *call, const resized_axis *axis) {
  return tn_attr_int(call, "antialias") && axis->scale < 1 ? axis->scale : 1;
}

// How far from a position an input may still count.
static inline double resize_reach(const tn_call *call, const resized_axis *axis) {
  return (tn_attr_is(call, "mode", "cubic") ? 2 : 1) / resize_squeeze_of(call, axis);
}

// An input's weight, before the weights are made to add up to 1. Beyond the ends, they repeat.
static inline double resize_weight(const tn_call *call, const resized_axis *axis, double position,
                                   int64_t input) {
  const double d = fabs((double)input - position) * resize_squeeze_of(call, axis);
  if ((input < 0 || input >= axis->input) && tn_attr_int(call, "exclude_outside")) {
    return 0;
  }
  return tn_attr_is(call, "mode", "cubic")
             ? resize_cubic_weight(d, tn_attr_float(call, "cubic_coeff_a"))
             : fmax(0, 1 - d);
}

#endif
