// Resize: nearest, linear and cubic sampling, done one axis after another.
#include "reference.h"

#include <resize_geometry.h>

static tn_status infer_resize(const tn_call *call) {
  resize_geometry r;
  TN_TRY(resize_read(call, &r));
  tn_shape shape = {.rank = r.rank};
  for (uint32_t axis = 0; axis < r.rank; axis++) {
    shape.sizes[axis] = r.axes[axis].output;
  }
  return ref_set_output(call, 0, call->inputs[0]->dtype, &shape);
}

// One axis of a buffer laid out as [outer, axis, inner].
typedef struct pass {
  const resize_geometry *resize;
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
  const double reach = resize_reach(call, p->axis);
  double total = 0;
  update(p, SET, output, 0, (ref_number){.f = 0});
  for (int64_t input = (int64_t)ceil(x - reach); input <= (int64_t)floor(x + reach); input++) {
    const double weight = resize_weight(call, p->axis, x, input);
    if (weight != 0) {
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
    const double x = resize_source(p->resize, p->axis, output);
    if (isnan(x)) {
      update(p, SET, output, 0, outside);
    } else if (tn_attr_is(call, "mode", "nearest")) {
      update(p, COPY, output, (int64_t)resize_nearest(call, x), outside);
    } else {
      interpolate(p, output, x);
    }
  }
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
  resize_geometry r;
  TN_TRY(resize_read(call, &r));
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
      if (resize_changes(call, axis) && (axis->output > axis->input) == growing) {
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
    TN_OP(.name = "Resize", .infer = infer_resize, DECOMPOSED(COMPUTES),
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
