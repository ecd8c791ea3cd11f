// Ops that make a tensor from attributes, shapes or a few numbers.
#include "reference.h"

static int64_t shape_bound(const tn_call *call, const char *name, int64_t otherwise) {
  const int64_t rank = call->inputs[0]->rank;
  const int64_t bound = tn_attr_of(call, name) ? tn_attr_int(call, name) : otherwise;
  return tn_clamp(bound < 0 ? bound + rank : bound, 0, rank);
}

static tn_status infer_shape(const tn_call *call) {
  const int64_t end = shape_bound(call, "end", call->inputs[0]->rank);
  const int64_t count = tn_max(0, end - shape_bound(call, "start", 0));
  return call->host->set_output(call, 0, TN_INT64, 1, &count);
}

static tn_status run_shape(const tn_call *call) {
  memcpy(call->outputs[0]->data, call->inputs[0]->shape + shape_bound(call, "start", 0),
         tn_view_bytes(call->outputs[0]));
  return TN_OK;
}

static tn_status infer_size(const tn_call *call) {
  return ref_set_output(call, 0, TN_INT64, &(tn_shape){0});
}

static tn_status run_size(const tn_call *call) {
  tn_out(call, 0, int64_t)[0] = call->inputs[0]->count;
  return TN_OK;
}

// The one attribute that was given, or null.
static const tn_attr *constant_value(const tn_call *call) {
  const tn_attr *value = NULL;
  for (uint32_t i = 0; i < call->attr_count; i++) {
    if (call->attrs[i] && value) {
      return NULL;
    }
    value = value ? value : call->attrs[i];
  }
  return value;
}

static tn_status infer_constant(const tn_call *call) {
  const tn_attr *value = constant_value(call);
  if (!value) {
    return tn_invalid(call, "exactly one of the attributes must be given");
  }
  if (value->type == TN_ATTR_TENSOR) {
    return tn_set_output_like(call, 0, value->tensor);
  }
  const bool integer = value->type == TN_ATTR_INT || value->type == TN_ATTR_INTS;
  const bool list = value->type == TN_ATTR_INTS || value->type == TN_ATTR_FLOATS;
  return call->host->set_output(call, 0, integer ? TN_INT64 : TN_FLOAT32, list, &value->count);
}

static tn_status run_constant(const tn_call *call) {
  const tn_attr *value = tn_attr_or_zero(constant_value(call));
  const tn_view *y = call->outputs[0];
  if (value->type == TN_ATTR_TENSOR) {
    ref_copy(y, 0, value->tensor, 0, y->count);
    return TN_OK;
  }
  for (int64_t k = 0; k < y->count; k++) {
    if (y->dtype == TN_INT64) {
      tn_out(call, 0, int64_t)[k] = value->type == TN_ATTR_INTS ? value->ints[k] : value->i;
    } else {
      ref_put_real(y, k, value->type == TN_ATTR_FLOATS ? value->floats[k] : value->f);
    }
  }
  return TN_OK;
}

static const tn_view *fill_value(const tn_call *call) {
  return tn_attr_or_zero(tn_attr_of(call, "value"))->tensor;
}

static tn_status infer_constant_of_shape(const tn_call *call) {
  const tn_view *value = fill_value(call);
  if (value) {
    for (uint32_t axis = 0; axis < value->rank; axis++) {
      if (value->shape[axis] != 1) {
        return tn_invalid(call, "'value' must have one element");
      }
    }
  }
  tn_shape shape;
  TN_TRY(ref_read_shape(call, call->inputs[0], 0, &shape));
  return ref_set_output(call, 0, value ? value->dtype : TN_FLOAT32, &shape);
}

static tn_status run_constant_of_shape(const tn_call *call) {
  ref_fill(call->outputs[0], 0, call->outputs[0]->count, fill_value(call));
  return TN_OK;
}

// Distances between 64-bit integers fit only without a sign.
static uint64_t integer_steps(ref_number start, ref_number limit, ref_number delta) {
  if (delta.i > 0 ? limit.i <= start.i : limit.i >= start.i) {
    return 0;
  }
  return delta.i > 0 ? (limit.u - start.u - 1) / delta.u + 1
                     : (start.u - limit.u - 1) / -delta.u + 1;
}

static tn_status infer_range(const tn_call *call) {
  TN_TRY(ref_check_scalar(call, 0, "start"));
  TN_TRY(ref_check_scalar(call, 1, "limit"));
  TN_TRY(ref_check_scalar(call, 2, "delta"));
  if (ref_get_real(call->inputs[2], 0) == 0) {
    return tn_invalid(call, "'delta' is 0");
  }
  const tn_dtype dtype = call->inputs[0]->dtype;
  const ref_number start = ref_get(call->inputs[0], 0);
  const ref_number limit = ref_get(call->inputs[1], 0);
  const ref_number delta = ref_get(call->inputs[2], 0);
  uint64_t steps = 0;
  if (ref_domain_of(dtype) == REF_REAL) {
    const tn_dtype precision = dtype == TN_FLOAT64 ? TN_FLOAT64 : TN_FLOAT32;
    const double real = ceil(ref_round_to(precision, limit.f - start.f) / delta.f);
    if (!(real <= 0)) { // NaN counts as too many
      steps = real < 0x1p63 ? (uint64_t)real : UINT64_MAX;
    }
  } else {
    steps = integer_steps(start, limit, delta);
  }
  if (steps > INT64_MAX) {
    return tn_invalid(call, "the number of elements overflows, or is not a number");
  }
  return call->host->set_output(call, 0, dtype, 1, &(int64_t){(int64_t)steps});
}

static tn_status run_range(const tn_call *call) {
  const tn_view *y = call->outputs[0];
  const ref_number start = ref_get(call->inputs[0], 0);
  const ref_number delta = ref_get(call->inputs[2], 0);
  for (int64_t k = 0; k < y->count; k++) {
    ref_put(y, k,
            ref_domain_of(y->dtype) == REF_REAL ? (ref_number){.f = start.f + (double)k * delta.f}
                                                : (ref_number){.u = start.u + k * delta.u});
  }
  return TN_OK;
}

static const tn_dtype range_types[] = {TN_FLOAT32, TN_FLOAT64, TN_FLOAT16, TN_BFLOAT16,
                                       TN_INT16,   TN_INT32,   TN_INT64,   0};

// clang-format off
static const tn_op_def ops[] = {
    TN_OP(.name = "Shape", .infer = infer_shape, DECOMPOSED(SELECTS),
          .doc = "The sizes of the axes from `start` up to `end`, as int64. Bounds out of range "
                 "are clamped.",
          TN_INPUTS(OTHER("data", NULL, TN_PORT_SHAPE_ONLY)), TN_OUTPUTS(OUT("shape")),
          TN_ATTRS(INT("start", 0), NO_DEFAULT("end", TN_ATTR_INT))),
    TN_OP(.name = "Size", .infer = infer_size, DECOMPOSED(SELECTS),
          .doc = "The number of elements, as an int64 scalar.",
          TN_INPUTS(OTHER("data", NULL, TN_PORT_SHAPE_ONLY)), TN_OUTPUTS(OUT("size"))),
    TN_OP(.name = "Constant", .infer = infer_constant, DECOMPOSED(0),
          .doc = "The value of its one given attribute. Numbers become float32 or int64.",
          .revision = 1, TN_OUTPUTS(WIDENED("output", NULL, 0, 0, ref_narrow)),
          TN_ATTRS(NO_DEFAULT("value", TN_ATTR_TENSOR), NO_DEFAULT("value_float", TN_ATTR_FLOAT),
                   NO_DEFAULT("value_floats", TN_ATTR_FLOATS), NO_DEFAULT("value_int", TN_ATTR_INT),
                   NO_DEFAULT("value_ints", TN_ATTR_INTS))),
    TN_OP(.name = "ConstantOfShape", .infer = infer_constant_of_shape, DECOMPOSED(0),
          .doc = "A tensor of the given shape, filled with the one element of `value`, or else "
                 "with float32 zeros.",
          TN_INPUTS(OTHER("input", ref_int64, TN_PORT_VALUE)),
          .revision = 1, TN_OUTPUTS(WIDENED("output", NULL, 0, 0, ref_narrow)),
          TN_ATTRS(NO_DEFAULT("value", TN_ATTR_TENSOR))),
    TN_OP(.name = "Range", .infer = infer_range, DECOMPOSED(0),
          .doc = "start + i * delta for each i that stays short of `limit`. A delta of 0 is an "
                 "error.",
          TN_INPUTS(PORT("start", range_types, 'T', TN_PORT_VALUE),
                    PORT("limit", range_types, 'T', TN_PORT_VALUE),
                    PORT("delta", range_types, 'T', TN_PORT_VALUE)),
          TN_OUTPUTS(OUT("output")), TN_ATTRS(INT("stash_type", 1))),
};
// clang-format on

static const tn_kernel_def kernels[] = {
    KERNEL("Shape", .run = run_shape),
    KERNEL("Size", .run = run_size),
    KERNEL("Constant", .revision = 1, .run = run_constant),
    KERNEL("ConstantOfShape", .revision = 1, .run = run_constant_of_shape),
    KERNEL("Range", .run = run_range),
};

const tn_manifest ref_generate = TN_PART(TN_OPS(ops), TN_KERNELS(kernels));
