// Cast.
#include "narrow.h"

enum { LENGTH = 1 };

static tn_status infer_cast(const tn_call *call) {
  tn_dtype to = tn_dtype_from_onnx(tn_attr_int(call, "to"));
  if (!ref_has_type(ref_narrow, to)) {
    TN_TRY(ref_type_attr(call, "to", ref_all, &to));
  }
  tn_shape shape;
  TN_TRY(ref_values_shape(call, LENGTH, &shape));
  shape = ref_stored_shape(to, shape);
  return ref_set_output(call, 0, to, &shape);
}

typedef struct cast_job {
  const tn_call *call;
  int64_t length;
} cast_job;

// ONNX rounds into the 4-bit types, and cuts the fraction off for all other integers.
static void round_reals(ref_number *values, int64_t count) {
  for (int64_t k = 0; k < count; k++) {
    values[k].f = nearbyint(values[k].f);
  }
}

static void cast_range(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const cast_job *job = data;
  const tn_view *x = job->call->inputs[0];
  const tn_view *y = job->call->outputs[0];
  ref_number values[REF_CHUNK];
  for (int64_t first = begin; first < end; first += REF_CHUNK) {
    const int64_t count = tn_min(REF_CHUNK, end - first);
    ref_load_values(x, job->length, first, count, values);
    if (tn_is_4_bit(y->dtype) && ref_domain_of(x->dtype) == REF_REAL) {
      round_reals(values, count);
    }
    ref_convert(values, count, ref_domain_of(x->dtype),
                tn_is_4_bit(y->dtype) ? TN_INT64 : y->dtype);
    ref_fit_float8(job->call, y->dtype, values, count);
    ref_store_values(y, job->length, first, count, values);
  }
}

static tn_status run_cast(const tn_call *call) {
  tn_shape shape;
  TN_TRY(ref_values_shape(call, LENGTH, &shape));
  cast_job job = {call, ref_row_length(&shape)};
  const int64_t grain = tn_is_4_bit(call->outputs[0]->dtype) ? INT64_MAX : REF_GRAIN;
  tn_parallel_for(call, ref_view_of_shape(&shape).count, grain, cast_range, &job);
  return TN_OK;
}

// clang-format off
static const tn_op_def ops[] = {
    TN_OP(.name = "Cast", .infer = infer_cast, .simplify = ref_simplify_cast, .revision = 1,
          CORE(SELECTS | TNI_OP_TRAIT_CONVERTS),
          .doc = "Converts to the type whose ONNX number is `to`. Integers wrap; a float loses its "
                 "fraction, and outside an integer type's range the result is up to the backend. "
                 "Into a 4-bit type a float is rounded, with halves going to the even integer. "
                 "`saturate` is for the float8 types, and `round_mode` for E8M0. `length` is that "
                 "of a 4-bit input's rows, if it is odd.",
          TN_INPUTS(WIDENED("input", ref_all, 'T', 0, ref_narrow), LENGTH_PORT),
          TN_OUTPUTS(WIDENED("output", NULL, 0, 0, ref_narrow)),
          TN_ATTRS(REQUIRED("to", TN_ATTR_INT), INT("saturate", 1),
                   CHOICE("round_mode", "up", "up|down|nearest"))),
};
// clang-format on

static const tn_kernel_def kernels[] = {KERNEL("Cast", .revision = 1, .run = run_cast)};

const tn_manifest ref_cast = TN_PART(TN_OPS(ops), TN_KERNELS(kernels));
