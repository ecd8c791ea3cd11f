// Reorders a primitive's operands, and packs the constant ones.
#include "library/operand.h"

#include "library/slices.h"
#include "sizes.h"
#include "weights.h"

// Copies an input from its outer form to its inner one, or the result the other way.
static dnnl_status_t run_reorder(const tn_call *call, const dnn_binding *bound, const void *outer,
                                 const void *inner, void *scratchpad) {
  const int outwards = bound->argument == DNNL_ARG_DST;
  dnn_argument arguments[3] = {{outwards ? DNNL_ARG_TO : DNNL_ARG_FROM, bound->outer, outer},
                               {outwards ? DNNL_ARG_FROM : DNNL_ARG_TO, bound->inner, inner}};
  return dnn_stage_run(call, &bound->reorder, arguments, 2, scratchpad, NULL);
}

static tn_status create_reorder(const tn_call *call, dnn_binding *bound) {
  const int outwards = bound->argument == DNNL_ARG_DST;
  return dnn_stage_create_reorder(call, outwards ? bound->inner : bound->outer,
                                  outwards ? bound->outer : bound->inner, &bound->reorder);
}

static uint64_t packed_slice_size(const dnn_binding *bound) {
  return (uint64_t)tn_round_up((int64_t)dnnl_memory_desc_get_size(bound->inner), 64);
}

typedef struct pack_job {
  const dnn_spec *spec;
  int64_t offset; // of the part
  dnn_binding bound;
} pack_job;

static tn_status pack_slices(const tn_call *call, const pack_job *job, void *packed) {
  uint64_t size = 0;
  dnn_reserve(&size, dnn_slice_buffer_size(job->spec, DNN_W));
  const uint64_t scratchpad_at = dnn_reserve(&size, dnn_stage_scratchpad(&job->bound.reorder) + 1);
  const dnn_operand *operand = &job->spec->operands[DNN_W];
  const uint64_t converted_at =
      dnn_reserve(&size, operand->converter ? operand->converter->bytes : 0);
  void *buffer = call->host->allocate(call->host, size);
  if (!buffer) {
    return tn_out_of_memory(call);
  }
  void *whole = operand->constant->data;
  if (operand->converter) {
    whole = dnn_at(buffer, converted_at);
    operand->converter->convert(operand->converter->data, whole);
  }
  dnnl_status_t status = dnnl_success;
  for (int64_t i = 0; i < dnn_slice_count(job->spec) && status == dnnl_success; i++) {
    const void *slice = dnn_slice_of(job->spec, DNN_W, i, dnn_at(whole, job->offset), buffer);
    status =
        run_reorder(call, &job->bound, slice, dnn_at(packed, i * packed_slice_size(&job->bound)),
                    dnn_at(buffer, scratchpad_at));
  }
  tn_free(call->host, buffer);
  return dnn_check_run(call, status);
}

static tn_status fill_packed(const tn_call *call, const void *data, void *packed) {
  pack_job job = *(const pack_job *)data;
  TN_TRY(create_reorder(call, &job.bound));
  const tn_status status = pack_slices(call, &job, packed);
  dnnl_primitive_destroy(job.bound.reorder.primitive);
  return status;
}

tn_status dnn_pack_weights(const tn_call *call, const dnn_spec *spec, const dnn_binding *bound,
                           int64_t offset, const void **out_packed) {
  enum { OWN_WORDS = 8 };
  _Static_assert(DNN_DESC_WORDS + OWN_WORDS <= DNN_LAYOUT_WORDS, "a key must hold a layout");
  const dnn_operand *operand = &spec->operands[DNN_W];
  const pack_job job = {spec, offset, *bound};
  // The last two strides say whether the constant is read transposed, and the sizes which part it
  // is.
  const int last = operand->layout.rank - 1;
  dnn_packing packing = {.name = "onednn",
                         .words = {operand->whole_strides[last], operand->whole_strides[last - 1],
                                   spec->slice_depth, offset, dnn_count_of(&operand->layout),
                                   operand->layout.sizes[0], operand->layout.sizes[last],
                                   operand->converter ? operand->converter->fingerprint : 0},
                         .bytes = dnn_slice_count(spec) * packed_slice_size(bound),
                         .fill = fill_packed,
                         .data = &job};
  dnn_desc_identify(bound->inner, packing.words + OWN_WORDS);
  return dnn_pack_once(call, operand->constant, &packing, out_packed);
}

static int argument_of(dnn_kind kind, int operand) {
  static const int usual[] = {DNNL_ARG_DST,  DNNL_ARG_SRC,  DNNL_ARG_WEIGHTS,
                              DNNL_ARG_BIAS, DNNL_ARG_MEAN, DNNL_ARG_VARIANCE};
  if (operand >= DNN_SCALES) {
    return operand == DNN_SCALES ? dnn_scales_argument()
                                 : DNNL_ARG_ATTR_MULTIPLE_POST_OP(0) | DNNL_ARG_SRC_1;
  }
  if (kind == DNN_KIND_BATCH_NORM && (operand == DNN_W || operand == DNN_BIAS)) {
    return operand == DNN_W ? DNNL_ARG_SCALE : DNNL_ARG_SHIFT;
  }
  return kind == DNN_KIND_BINARY && operand == DNN_W ? DNNL_ARG_SRC_1 : usual[operand];
}

// Only the first slice adds the bias. The others are given zeros.
static int is_sliced_bias(const dnn_spec *spec, int operand) {
  return operand == DNN_BIAS && dnn_slice_count(spec) > 1;
}

tn_status dnn_bind(const tn_call *call, const dnn_spec *spec, int operand, const dnn_stage *main,
                   uint64_t *inout_scratch_size, dnn_binding *bound) {
  const dnn_operand *given = &spec->operands[operand];
  bound->argument = argument_of(spec->kind, operand);
  bound->inner = bound->outer = dnn_desc_create(&given->layout, 0);
  if (!bound->outer) {
    return tn_out_of_memory(call);
  }
  if (given->any_layout || given->inner_type) {
    bound->inner =
        dnnl_primitive_desc_query_md(dnn_stage_desc(main), dnnl_query_exec_arg_md, bound->argument);
  }
  const int differs = !dnnl_memory_desc_equal(bound->inner, bound->outer);
  if (given->constant &&
      (differs || given->converter || dnn_slice_buffer_size(spec, operand) != 0)) {
    bound->is_packed = 1;
    return TN_OK;
  }
  const uint64_t slice_size = is_sliced_bias(spec, operand)
                                  ? dnnl_memory_desc_get_size(bound->outer)
                                  : dnn_slice_buffer_size(spec, operand);
  bound->slice_offset = dnn_reserve(inout_scratch_size, slice_size);
  if (!differs) {
    return TN_OK;
  }
  bound->copy_offset = dnn_reserve(inout_scratch_size, dnnl_memory_desc_get_size(bound->inner));
  return create_reorder(call, bound);
}

void dnn_binding_destroy(const dnn_binding *bound) {
  dnn_desc_destroy(bound->outer);
  dnnl_primitive_destroy(bound->reorder.primitive);
}

dnnl_status_t dnn_bring_in(const tn_call *call, const dnn_spec *spec, int operand,
                           const dnn_binding *bound, int64_t slice, const void *data,
                           const dnn_scratch *scratch, const void **out_inner) {
  if (bound->is_packed) {
    *out_inner = (const char *)data + slice * packed_slice_size(bound);
    return dnnl_success;
  }
  void *buffer = dnn_at(scratch->copies, bound->slice_offset);
  const void *outer = data;
  if (is_sliced_bias(spec, operand) && slice > 0) {
    outer = memset(buffer, 0, dnnl_memory_desc_get_size(bound->outer));
  } else if (operand != DNN_Y) {
    outer = dnn_slice_of(spec, operand, slice, data, buffer);
  }
  *out_inner = bound->reorder.primitive ? dnn_at(scratch->copies, bound->copy_offset) : outer;
  return bound->reorder.primitive && operand != DNN_Y
             ? run_reorder(call, bound, outer, *out_inner, scratch->scratchpad)
             : dnnl_success;
}

dnnl_status_t dnn_bring_out(const tn_call *call, const dnn_binding *bound, void *y,
                            const dnn_scratch *scratch) {
  if (!bound->reorder.primitive) {
    return dnnl_success;
  }
  return run_reorder(call, bound, y, dnn_at(scratch->copies, bound->copy_offset),
                     scratch->scratchpad);
}
