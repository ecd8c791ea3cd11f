// Linear quantisation: QuantizeLinear, DequantizeLinear and DynamicQuantizeLinear.
#include "narrow.h"

enum { SCALE = 1, ZERO_POINT = 2, LENGTH = 3 };

static const tn_dtype quantized[] = {TN_INT8, TN_INT16, TN_UINT8, TN_UINT16, 0};
static const tn_dtype stored[] = {TN_INT8, TN_INT16, TN_INT32, TN_UINT8, TN_UINT16, 0};
static const tn_dtype reals[] = {TN_FLOAT32, TN_FLOAT16, TN_BFLOAT16, 0};
static const tn_dtype sources[] = {TN_FLOAT32, TN_FLOAT16, TN_BFLOAT16, TN_INT32, 0};
static const tn_dtype narrow_values[] = {
    TN_INT4X2,          TN_UINT4X2, TN_FLOAT8_E4M3FN, TN_FLOAT8_E4M3FNUZ, TN_FLOAT8_E5M2,
    TN_FLOAT8_E5M2FNUZ, 0};
static const tn_dtype narrow_scales[] = {TN_FLOAT8_E8M0FNU, 0};

// `shape` is that of the values of x.
static tn_status check_scales(const tn_call *call, tn_shape shape) {
  const tn_view *scale = call->inputs[SCALE];
  const tn_view *zero = tn_input(call, ZERO_POINT);
  const int64_t block = tn_attr_int(call, "block_size");
  if (zero && (zero->count != 1 || scale->count != 1)) {
    const tn_shape wanted = ref_stored_shape(zero->dtype, ref_shape_of(scale));
    if (!tn_same_shape(zero, &(tn_view){.rank = wanted.rank, .shape = wanted.sizes})) {
      return tn_invalid(call, "the zero point must have the shape of the scale");
    }
  }
  if (block < 0) {
    return tn_invalid(call, "'block_size' is negative");
  }
  if (scale->count == 1 && block == 0) {
    return TN_OK;
  }
  uint32_t axis = 0;
  TN_TRY(tn_check_axis(call, tn_attr_int(call, "axis"), shape.rank, &axis));
  if (block == 0) {
    return ref_check_vector(call, 1, "scale", shape.sizes[axis]);
  }
  shape.sizes[axis] = tn_divide_up(shape.sizes[axis], block);
  if (!tn_same_shape(scale, &(tn_view){.rank = shape.rank, .shape = shape.sizes})) {
    return tn_invalid(call, "the scale must have the shape of x, with %lld blocks on axis %u",
                      (long long)shape.sizes[axis], axis);
  }
  return TN_OK;
}

// Reads a type from an attribute, unless that is 0.
static tn_status override_type(const tn_call *call, const char *name, const tn_dtype *allowed,
                               tn_dtype *inout_dtype) {
  return tn_attr_int(call, name) ? ref_type_attr(call, name, allowed, inout_dtype) : TN_OK;
}

// A scale that is a power of two says nothing of precision.
static tn_dtype type_of_scale(const tn_call *call) {
  return call->inputs[SCALE]->dtype == TN_FLOAT8_E8M0FNU ? TN_FLOAT32 : call->inputs[SCALE]->dtype;
}

tn_status ref_infer_quantize(const tn_call *call) {
  const tn_view *zero = tn_input(call, ZERO_POINT);
  const tn_dtype named = tn_dtype_from_onnx(tn_attr_int(call, "output_dtype"));
  tn_dtype dtype = zero ? zero->dtype : TN_UINT8;
  tn_dtype precision = 0;
  tn_shape shape = ref_shape_of(call->inputs[0]);
  TN_TRY(check_scales(call, shape));
  TN_TRY(override_type(call, "precision", ref_floats, &precision));
  TN_TRY(override_type(call, "output_dtype",
                       ref_has_type(narrow_values, named) ? narrow_values : quantized, &dtype));
  if (zero && zero->dtype != dtype) {
    return tn_invalid(call, "'output_dtype' is not the type of the zero point");
  }
  shape = ref_stored_shape(dtype, shape);
  return ref_set_output(call, 0, dtype, &shape);
}

tn_status ref_infer_dequantize(const tn_call *call) {
  tn_dtype dtype = type_of_scale(call);
  tn_shape shape;
  TN_TRY(ref_values_shape(call, LENGTH, &shape));
  TN_TRY(check_scales(call, shape));
  TN_TRY(override_type(call, "output_dtype", reals, &dtype));
  return ref_set_output(call, 0, dtype, &shape);
}

// The scale or the zero point of each value in a run of x, as reals. `values` has the shape of
// those.
static void load_parameter(const tn_call *call, uint32_t slot, const tn_view *values, int64_t first,
                           int64_t count, ref_number *out) {
  const tn_view *parameter = tn_input(call, slot);
  const tn_shape shape = ref_shape_of(call->inputs[SCALE]);
  if (!parameter) {
    memset(out, 0, (size_t)count * sizeof *out);
    return;
  }
  if (call->inputs[SCALE]->count == 1) {
    ref_load_values(parameter, 1, 0, 1, out);
    for (int64_t k = 1; k < count; k++) {
      out[k] = out[0];
    }
  } else {
    const ref_axis_lines lines = ref_lines_along(values, tn_attr_int(call, "axis"));
    const int64_t block = tn_attr_int(call, "block_size");
    for (int64_t k = 0; k < count; k++) {
      const int64_t slice = (first + k) / lines.step;
      int64_t position = slice % lines.length;
      if (block > 0) {
        position = slice / lines.length * shape.sizes[lines.axis] + position / block;
        position = position * lines.step + (first + k) % lines.step;
      }
      ref_load_values(parameter, ref_row_length(&shape), position, 1, &out[k]);
    }
  }
  ref_convert(out, count, ref_domain_of(parameter->dtype), TN_FLOAT64);
}

static double scaled(double x, double scale, tn_dtype precision) {
  return ref_round_to(precision, ref_round_to(precision, x) / ref_round_to(precision, scale));
}

static double quantize(double x, double scale, double zero, tn_dtype precision) {
  return nearbyint(scaled(x, scale, precision)) + zero;
}

static tn_status run_linear(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  const tn_view *y = call->outputs[0];
  const bool dequantizes = ref_has_type(reals, y->dtype);
  tn_dtype precision = type_of_scale(call);
  tn_shape shape;
  TN_TRY(override_type(call, "precision", ref_floats, &precision));
  TN_TRY(ref_values_shape(call, LENGTH, &shape));
  const tn_view all = ref_view_of_shape(&shape);
  ref_number values[REF_CHUNK];
  ref_number scales[REF_CHUNK];
  ref_number zeros[REF_CHUNK];
  for (int64_t first = 0; first < all.count; first += REF_CHUNK) {
    const int64_t count = tn_min(REF_CHUNK, all.count - first);
    ref_load_values(x, ref_row_length(&shape), first, count, values);
    ref_convert(values, count, ref_domain_of(x->dtype), TN_FLOAT64);
    load_parameter(call, SCALE, &all, first, count, scales);
    load_parameter(call, ZERO_POINT, &all, first, count, zeros);
    for (int64_t k = 0; k < count; k++) {
      if (dequantizes) {
        values[k].f = (values[k].f - zeros[k].f) * scales[k].f;
      } else if (tn_is_float8(y->dtype)) {
        values[k].f = scaled(values[k].f, scales[k].f, precision) + zeros[k].f;
      } else {
        values[k].f = quantize(values[k].f, scales[k].f, zeros[k].f, precision);
      }
    }
    ref_convert(values, count, REF_REAL, y->dtype);
    ref_fit_float8(call, y->dtype, values, count);
    ref_store_values(y, ref_row_length(&shape), first, count, values);
  }
  return TN_OK;
}

static tn_status infer_dynamic(const tn_call *call) {
  TN_TRY(ref_set_output_type(call, 0, TN_UINT8));
  TN_TRY(ref_set_output(call, 1, TN_FLOAT32, &(tn_shape){0}));
  return ref_set_output(call, 2, TN_UINT8, &(tn_shape){0});
}

static tn_status run_dynamic(const tn_call *call) {
  const float *x = tn_in(call, 0, float);
  const int64_t count = call->inputs[0]->count;
  float low = 0;
  float high = 0;
  for (int64_t k = 0; k < count; k++) {
    low = fminf(low, x[k]);
    high = fmaxf(high, x[k]);
  }
  const float scale = high > low ? (high - low) / 255 : 1;
  ref_put_real(call->outputs[1], 0, scale);
  ref_put_real(call->outputs[2], 0, quantize(-low, scale, 0, TN_FLOAT32));
  const double zero = ref_get_real(call->outputs[2], 0);
  for (int64_t k = 0; k < count; k++) {
    ref_put_real(call->outputs[0], k, quantize(x[k], scale, zero, TN_FLOAT32));
  }
  return TN_OK;
}

// clang-format off
#define GRANULARITY \
  " Scale and zero point are one value, one for each index of the axis, or one for each block."

static const tn_op_def ops[] = {
    TN_OP(.name = "QuantizeLinear", .infer = ref_infer_quantize, .revision = 1, DECOMPOSED(0),
          .doc = "round(x / y_scale) + y_zero_point, saturated, with halves going to the even "
                 "integer; uint8 by default. A float8 result is rounded as by Cast." GRANULARITY,
          TN_INPUTS(IN("x", sources), WIDENED("y_scale", sources, 0, 0, narrow_scales),
                    WIDENED("y_zero_point", quantized, 0, TN_PORT_OPTIONAL, narrow_values)),
          TN_OUTPUTS(WIDENED("y", NULL, 0, 0, narrow_values)),
          TN_ATTRS(INT("axis", 1), INT("block_size", 0), INT("output_dtype", 0),
                   INT("precision", 0), INT("saturate", 1))),
    TN_OP(.name = "DequantizeLinear", .infer = ref_infer_dequantize, .revision = 1,
          DECOMPOSED(COMPUTES | TN_OP_TRAIT_UNPACKS),
          .doc = "(x - x_zero_point) * x_scale, by default in the scale's type. `length` is that "
                 "of a 4-bit input's rows, if it is odd." GRANULARITY,
          TN_INPUTS(WIDENED("x", stored, 'T', 0, narrow_values),
                    WIDENED("x_scale", reals, 0, 0, narrow_scales),
                    WIDENED("x_zero_point", stored, 'T', TN_PORT_OPTIONAL, narrow_values),
                    LENGTH_PORT),
          TN_OUTPUTS(OUT("y")),
          TN_ATTRS(INT("axis", 1), INT("block_size", 0), INT("output_dtype", 0))),
    TN_OP(.name = "DynamicQuantizeLinear", .infer = infer_dynamic, DECOMPOSED(0),
          .doc = "Quantises to uint8, with the scale and zero point that just cover x and 0. If x "
                 "is all zeros the scale is 1.",
          TN_INPUTS(IN("x", ref_float32)),
          TN_OUTPUTS(OUT("y"), OUT("y_scale"), OUT("y_zero_point"))),
};
// clang-format on

static const tn_kernel_def kernels[] = {
    KERNEL("QuantizeLinear", .revision = 1, .run = run_linear),
    KERNEL("DequantizeLinear", .revision = 1, .run = run_linear),
    KERNEL("DynamicQuantizeLinear", .run = run_dynamic),
};

const tn_manifest ref_quantize = TN_PART(TN_OPS(ops), TN_KERNELS(kernels));
