// Makes a primitive from its description, and binds its operands.
#include "library/primitive.h"

#include "library/stage.h"
#include "sizes.h"
#include "weights.h"

typedef struct binding {
  int argument;
  dnn_desc *outer;       // as the caller has it; null if absent
  const dnn_desc *inner; // as the primitive has it
  dnn_stage reorder;     // if they differ, and the copy is made in each run
  uint64_t copy_offset;
  const void *packed; // if it was made once
} binding;

struct dnn_primitive {
  dnn_stage main;
  const char *name;
  binding bindings[DNN_OPERANDS];
  uint64_t scratchpad_offset; // the stages take turns with it
  uint64_t scratchpad_size;
};

// Copies an input from its outer form to its inner one, or the result the other way.
static tn_status run_reorder(const tn_call *call, const binding *bound, const void *outer,
                             const void *inner, void *scratchpad) {
  const int outwards = bound->argument == DNNL_ARG_DST;
  dnn_argument arguments[3] = {{outwards ? DNNL_ARG_TO : DNNL_ARG_FROM, bound->outer, outer},
                               {outwards ? DNNL_ARG_FROM : DNNL_ARG_TO, bound->inner, inner}};
  return dnn_stage_run(call, &bound->reorder, arguments, 2, scratchpad);
}

static tn_status create_reorder(const tn_call *call, binding *bound,
                                const_dnnl_primitive_attr_t attr) {
  dnnl_engine_t engine = dnn_backend_of(call)->engine;
  const int outwards = bound->argument == DNNL_ARG_DST;
  dnnl_primitive_desc_t desc = NULL;
  TN_TRY(dnn_check(call, dnnl_reorder_primitive_desc_create(
                             &desc, outwards ? bound->inner : bound->outer, engine,
                             outwards ? bound->outer : bound->inner, engine, attr)));
  return dnn_stage_create(call, desc, &bound->reorder);
}

typedef struct pack_job {
  binding bound;
  const void *source;
  const_dnnl_primitive_attr_t attr;
} pack_job;

static tn_status fill_packed(const tn_call *call, const void *data, void *packed) {
  pack_job job = *(const pack_job *)data;
  TN_TRY(create_reorder(call, &job.bound, job.attr));
  void *scratchpad =
      call->host->allocate(call->host, dnnl_memory_desc_get_size(job.bound.reorder.scratchpad) + 1);
  const tn_status status = scratchpad
                               ? run_reorder(call, &job.bound, job.source, packed, scratchpad)
                               : tn_out_of_memory(call);
  tn_free(call->host, scratchpad);
  dnnl_primitive_destroy(job.bound.reorder.primitive);
  return status;
}

static tn_status pack_operand(const tn_call *call, const dnn_operand *operand, binding *bound,
                              const_dnnl_primitive_attr_t attr) {
  _Static_assert(DNN_DESC_WORDS + 2 <= DNN_LAYOUT_WORDS, "a key must hold a layout");
  const pack_job job = {*bound, operand->constant->data, attr};
  // The last two strides say whether the constant is read transposed.
  const int last = operand->layout.rank - 1;
  dnn_packing packing = {
      .name = "onednn",
      .words = {operand->layout.strides[last], operand->layout.strides[last > 0 ? last - 1 : 0]},
      .bytes = dnnl_memory_desc_get_size(bound->inner),
      .fill = fill_packed,
      .data = &job};
  dnn_desc_identify(bound->inner, packing.words + 2);
  return dnn_pack_once(call, operand->constant, &packing, &bound->packed);
}

static int argument_of(dnn_kind kind, int operand) {
  static const int usual[] = {DNNL_ARG_DST,  DNNL_ARG_SRC,  DNNL_ARG_WEIGHTS,
                              DNNL_ARG_BIAS, DNNL_ARG_MEAN, DNNL_ARG_VARIANCE};
  if (kind == DNN_KIND_BATCH_NORM && (operand == DNN_W || operand == DNN_BIAS)) {
    return operand == DNN_W ? DNNL_ARG_SCALE : DNNL_ARG_SHIFT;
  }
  return kind == DNN_KIND_BINARY && operand == DNN_W ? DNNL_ARG_SRC_1 : usual[operand];
}

static void fit_scratchpad(dnn_primitive *primitive, const dnn_stage *step) {
  const uint64_t size = dnnl_memory_desc_get_size(step->scratchpad);
  primitive->scratchpad_size =
      size > primitive->scratchpad_size ? size : primitive->scratchpad_size;
}

static tn_status bind_operand(const tn_call *call, const dnn_spec *spec, int index,
                              dnn_primitive *primitive, const_dnnl_primitive_attr_t attr) {
  const dnn_operand *operand = &spec->operands[index];
  binding *bound = &primitive->bindings[index];
  bound->argument = argument_of(spec->kind, index);
  bound->inner = bound->outer = dnn_desc_create(&operand->layout, 0);
  if (!bound->outer) {
    return tn_out_of_memory(call);
  }
  if (operand->any_layout || operand->inner_type) {
    bound->inner = dnnl_primitive_desc_query_md(dnn_stage_desc(&primitive->main),
                                                dnnl_query_exec_arg_md, bound->argument);
  }
  if (dnnl_memory_desc_equal(bound->inner, bound->outer)) {
    return TN_OK;
  }
  if (operand->constant) {
    return pack_operand(call, operand, bound, attr);
  }
  TN_TRY(create_reorder(call, bound, attr));
  fit_scratchpad(primitive, &bound->reorder);
  bound->copy_offset =
      dnn_reserve(&primitive->scratchpad_offset, dnnl_memory_desc_get_size(bound->inner));
  return TN_OK;
}

static dnnl_status_t describe(const tn_call *call, const dnn_spec *spec,
                              const_dnnl_primitive_attr_t attr, dnnl_primitive_desc_t *out_desc) {
  dnn_desc *descs[DNN_OPERANDS] = {0};
  dnnl_status_t status = dnnl_success;
  for (int i = 0; i < DNN_OPERANDS; i++) {
    const dnn_operand *operand = &spec->operands[i];
    dnn_layout layout = operand->layout;
    layout.type = operand->inner_type ? operand->inner_type : layout.type;
    descs[i] = layout.rank > 0 ? dnn_desc_create(&layout, operand->any_layout) : NULL;
    status = layout.rank > 0 && !descs[i] ? dnnl_invalid_arguments : status;
  }
  if (status == dnnl_success) {
    status = dnn_primitive_desc_create(out_desc, dnn_backend_of(call)->engine, spec, descs, attr);
  }
  for (int i = 0; i < DNN_OPERANDS; i++) {
    dnn_desc_destroy(descs[i]);
  }
  return status;
}

static tn_status build(const tn_call *call, const dnn_spec *spec, dnnl_primitive_attr_t attr,
                       dnn_primitive *primitive) {
  // The library's own scratchpad belongs to the thread that made the primitive.
  TN_TRY(dnn_check(call, dnnl_primitive_attr_set_scratchpad_mode(attr, dnnl_scratchpad_mode_user)));
  dnnl_primitive_desc_t desc = NULL;
  TN_TRY(dnn_check(call, describe(call, spec, attr, &desc)));
  TN_TRY(dnn_stage_create(call, desc, &primitive->main));
  TN_TRY(dnn_check(call, dnnl_primitive_desc_query(dnn_stage_desc(&primitive->main),
                                                   dnnl_query_impl_info_str, 0,
                                                   (void *)&primitive->name)));
  const int is_hot = spec->kind == DNN_KIND_MATMUL || spec->kind == DNN_KIND_CONV;
  if (is_hot && strstr(primitive->name, "ref")) {
    return tn_decline(call, "oneDNN has only its slow '%s' for this case", primitive->name);
  }
  fit_scratchpad(primitive, &primitive->main);
  for (int i = 0; i < DNN_OPERANDS; i++) {
    if (spec->operands[i].layout.rank > 0) {
      TN_TRY(bind_operand(call, spec, i, primitive, attr));
    }
  }
  return TN_OK;
}

tn_status dnn_primitive_create(const tn_call *call, const dnn_spec *spec,
                               dnn_primitive **out_primitive) {
  dnn_primitive *primitive = tn_calloc(call->host, 1, sizeof *primitive);
  dnnl_primitive_attr_t attr = NULL;
  if (!primitive || dnnl_primitive_attr_create(&attr) != dnnl_success) {
    tn_free(call->host, primitive);
    return tn_out_of_memory(call);
  }
  const int threads = dnn_swap_threads((int)call->threads);
  const tn_status status = build(call, spec, attr, primitive);
  dnn_swap_threads(threads);
  dnnl_primitive_attr_destroy(attr);
  if (status != TN_OK) {
    dnn_primitive_destroy(call->host, primitive);
    return status;
  }
  *out_primitive = primitive;
  return TN_OK;
}

void dnn_primitive_destroy(const tn_host *host, dnn_primitive *primitive) {
  if (!primitive) {
    return;
  }
  for (int i = 0; i < DNN_OPERANDS; i++) {
    dnn_desc_destroy(primitive->bindings[i].outer);
    dnnl_primitive_destroy(primitive->bindings[i].reorder.primitive);
  }
  dnnl_primitive_destroy(primitive->main.primitive);
  tn_free(host, primitive);
}

const char *dnn_primitive_name(const dnn_primitive *primitive) {
  return primitive->name;
}

uint64_t dnn_primitive_scratch(const dnn_primitive *primitive) {
  return primitive->scratchpad_offset + primitive->scratchpad_size;
}

int dnn_primitive_has_packed(const dnn_primitive *primitive, int operand) {
  return primitive->bindings[operand].packed != NULL;
}

tn_status dnn_keep_state(tn_call *call, const void *state, size_t size, dnn_primitive *primitive) {
  call->state = call->host->allocate(call->host, size);
  if (!call->state) {
    dnn_primitive_destroy(call->host, primitive);
    return tn_out_of_memory(call);
  }
  memcpy(call->state, state, size);
  return TN_OK;
}

void dnn_destroy_state(const tn_call *call) {
  if (call->state) {
    dnn_primitive_destroy(call->host, *(dnn_primitive **)call->state);
    tn_free_state(call);
  }
}

static tn_status run_stages(const tn_call *call, const dnn_primitive *primitive,
                            const void *const *data, void *scratch) {
  void *scratchpad = dnn_at(scratch, primitive->scratchpad_offset);
  dnn_argument arguments[DNN_OPERANDS + 1];
  int count = 0;
  for (int i = 0; i < DNN_OPERANDS; i++) {
    const binding *bound = &primitive->bindings[i];
    const void *inner = bound->packed ? bound->packed : data[i];
    inner = bound->reorder.primitive ? dnn_at(scratch, bound->copy_offset) : inner;
    if (bound->reorder.primitive && i != DNN_Y) {
      TN_TRY(run_reorder(call, bound, data[i], inner, scratchpad));
    }
    if (bound->outer) {
      arguments[count++] = (dnn_argument){bound->argument, bound->inner, inner};
    }
  }
  TN_TRY(dnn_stage_run(call, &primitive->main, arguments, count, scratchpad));
  const binding *result = &primitive->bindings[DNN_Y];
  if (!result->reorder.primitive) {
    return TN_OK;
  }
  return run_reorder(call, result, data[DNN_Y], dnn_at(scratch, result->copy_offset), scratchpad);
}

tn_status dnn_primitive_run(const tn_call *call, const dnn_primitive *primitive,
                            const void *const *data, void *scratch) {
  const int threads = dnn_swap_threads((int)call->threads);
  const tn_status status = run_stages(call, primitive, data, scratch);
  dnn_swap_threads(threads);
  return status;
}
