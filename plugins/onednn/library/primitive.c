// Makes a primitive from its description, and runs it slice by slice on a team that fits it.
#include "library/primitive.h"

#include "library/operand.h"
#include "library/slices.h"
#include "library/team.h"
#include "sizes.h"

// Immutable once it is made. Its scratch has the operands' copies, then the slices' totals, and
// then oneDNN's scratchpad, with which the stages take turns.
struct dnn_primitive {
  dnn_spec spec;
  tn_window window; // the spec's
  dnn_stage main;
  const char *name;
  int threads; // that `main` has divided its work among
  int holds_signals;
  dnn_binding bindings[DNN_OPERANDS];
  uint64_t totals_offset;
  uint64_t scratchpad_offset;
  uint64_t scratchpad_size;
};

static tn_status create_main(const tn_call *call, const dnn_spec *spec, dnn_stage *main) {
  dnn_desc *descs[DNN_OPERANDS] = {0};
  int described = 1;
  for (int i = 0; i < DNN_OPERANDS; i++) {
    const dnn_operand *operand = &spec->operands[i];
    dnn_layout layout = operand->layout;
    layout.type = operand->inner_type ? operand->inner_type : layout.type;
    if (layout.rank > 0) {
      descs[i] = dnn_desc_create(&layout, operand->any_layout);
      described &= descs[i] != NULL;
    }
  }
  const tn_status status = described ? dnn_stage_create(call, spec, descs, main)
                                     : dnn_check(call, dnnl_invalid_arguments);
  for (int i = 0; i < DNN_OPERANDS; i++) {
    dnn_desc_destroy(descs[i]);
  }
  return status;
}

// Before 3.11.2, oneDNN's `gemm:jit` points the stack at a buffer on the heap while it runs. The
// frame of a signal's handler would be written over whatever lies in front of that.
static int gemm_borrows_the_stack(void) {
  const dnnl_version_t *version = dnnl_version();
  return version->major * 10000 + version->minor * 100 + version->patch < 31102;
}

static void fit_scratchpad(dnn_primitive *primitive, const dnn_stage *stage) {
  const uint64_t size = dnn_stage_scratchpad(stage);
  if (size > primitive->scratchpad_size) {
    primitive->scratchpad_size = size;
  }
}

static tn_status bind_operands(const tn_call *call, dnn_primitive *primitive) {
  const dnn_spec *spec = &primitive->spec;
  uint64_t *size = &primitive->scratchpad_offset;
  fit_scratchpad(primitive, &primitive->main);
  for (int i = 0; i < DNN_OPERANDS; i++) {
    if (spec->operands[i].layout.rank > 0) {
      TN_TRY(dnn_bind(call, spec, i, &primitive->main, size, &primitive->bindings[i]));
      fit_scratchpad(primitive, &primitive->bindings[i].reorder);
    }
  }
  primitive->totals_offset = dnn_reserve(size, dnn_slice_totals_size(spec));
  return TN_OK;
}

typedef struct build_job {
  const tn_call *call;
  dnn_primitive *primitive;
} build_job;

static tn_status build(void *data, int threads) {
  const tn_call *call = ((const build_job *)data)->call;
  dnn_primitive *primitive = ((const build_job *)data)->primitive;
  const dnn_spec *spec = &primitive->spec;
  TN_TRY(create_main(call, spec, &primitive->main));
  TN_TRY(dnn_check(call, dnnl_primitive_desc_query(dnn_stage_desc(&primitive->main),
                                                   dnnl_query_impl_info_str, 0,
                                                   (void *)&primitive->name)));
  const int is_hot = spec->kind == DNN_KIND_MATMUL || spec->kind == DNN_KIND_CONV;
  if (is_hot && strstr(primitive->name, "ref")) {
    return tn_decline(call, "oneDNN has only its slow '%s' for this case", primitive->name);
  }
  if (spec->only_code && !strstr(primitive->name, spec->only_code)) {
    return tn_decline(call, "oneDNN has no '%s' for this case", spec->only_code);
  }
  primitive->threads = threads;
  primitive->holds_signals = gemm_borrows_the_stack() && strstr(primitive->name, "gemm:jit");
  return bind_operands(call, primitive);
}

tn_status dnn_primitive_create(const tn_call *call, const dnn_spec *spec,
                               dnn_primitive **out_primitive) {
  dnn_primitive *primitive = tn_calloc(call->host, 1, sizeof *primitive);
  if (!primitive) {
    return tn_out_of_memory(call);
  }
  primitive->spec = *spec;
  if (spec->window) {
    primitive->window = *spec->window;
    primitive->spec.window = &primitive->window;
  }
  const tn_status status =
      dnn_with_team((int)call->threads, 0, build, &(build_job){call, primitive});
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
    dnn_binding_destroy(&primitive->bindings[i]);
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

typedef struct run_job {
  const tn_call *call;
  const dnn_primitive *primitive;
  const void *const *data;
  dnn_scratch scratch;
  dnn_stage main;
  void *main_scratchpad;
} run_job;

static tn_status run_slice(const run_job *job, int64_t slice) {
  const dnn_primitive *primitive = job->primitive;
  dnn_argument arguments[DNN_OPERANDS + 1];
  int count = 0;
  for (int i = 0; i < DNN_OPERANDS; i++) {
    const dnn_binding *bound = &primitive->bindings[i];
    if (bound->outer) {
      arguments[count] = (dnn_argument){bound->argument, bound->inner, NULL};
      TN_TRY(dnn_bring_in(job->call, &primitive->spec, i, bound, slice, job->data[i], &job->scratch,
                          &arguments[count++].data));
    }
  }
  TN_TRY(dnn_stage_run(job->call, &job->main, arguments, count, job->main_scratchpad));
  void *y = (void *)job->data[DNN_Y];
  TN_TRY(dnn_bring_out(job->call, &primitive->bindings[DNN_Y], y, &job->scratch));
  dnn_add_slice(job->call, &primitive->spec, slice, y,
                dnn_at(job->scratch.copies, primitive->totals_offset));
  return TN_OK;
}

static tn_status run_slices(const run_job *job) {
  for (int64_t slice = 0; slice < dnn_slice_count(&job->primitive->spec); slice++) {
    TN_TRY(run_slice(job, slice));
  }
  return TN_OK;
}

// A primitive that gets fewer threads than it was made for leaves the others' shares undone. So
// such a run, from inside a parallel region say, makes its own for the same layouts.
static tn_status run_on_smaller_team(void *data, int threads) {
  (void)threads;
  run_job *job = data;
  const tn_host *host = job->call->host;
  dnn_desc *descs[DNN_OPERANDS];
  for (int i = 0; i < DNN_OPERANDS; i++) {
    descs[i] = (dnn_desc *)job->primitive->bindings[i].inner;
  }
  TN_TRY(dnn_stage_create(job->call, &job->primitive->spec, descs, &job->main));
  job->main_scratchpad = host->allocate(host, dnn_stage_scratchpad(&job->main) + 1);
  const tn_status status = job->main_scratchpad ? run_slices(job) : tn_out_of_memory(job->call);
  tn_free(host, job->main_scratchpad);
  dnnl_primitive_destroy(job->main.primitive);
  return status;
}

static tn_status run(void *data, int threads) {
  run_job *job = data;
  if (threads == job->primitive->threads) {
    return run_slices(job);
  }
  // oneDNN may choose other code this time.
  return dnn_with_team(threads, gemm_borrows_the_stack(), run_on_smaller_team, job);
}

tn_status dnn_primitive_run(const tn_call *call, const dnn_primitive *primitive,
                            const void *const *data, void *scratch) {
  void *scratchpad = dnn_at(scratch, primitive->scratchpad_offset);
  run_job job = {call, primitive, data, {scratch, scratchpad}, primitive->main, scratchpad};
  return dnn_with_team(primitive->threads, primitive->holds_signals, run, &job);
}
