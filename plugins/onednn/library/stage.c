// A run makes its own stream and memory objects, so that any number of threads can share a stage.
#include "library/stage.h"

#include <oneapi/dnnl/dnnl_debug.h>

// Weak, to bind to whichever OpenMP library oneDNN brought, if it brought one.
extern int omp_get_max_threads(void) __attribute__((weak, visibility("default")));
extern void omp_set_num_threads(int count) __attribute__((weak, visibility("default")));

int dnn_swap_threads(int count) {
  const int before = omp_get_max_threads ? omp_get_max_threads() : count;
  if (before != count && omp_set_num_threads) {
    omp_set_num_threads(count);
  }
  return before;
}

tn_status dnn_check(const tn_call *call, dnnl_status_t status) {
  switch (status) {
  case dnnl_success:
    return TN_OK;
  case dnnl_out_of_memory:
    return tn_out_of_memory(call);
  case dnnl_unimplemented:
  case dnnl_invalid_arguments:
    return tn_decline(call, "oneDNN does not implement this case");
  default:
    return tn_fail(call, TN_FAILED, "oneDNN failed: %s", dnnl_status2str(status));
  }
}

tn_status dnn_stage_run(const tn_call *call, const dnn_stage *step, dnn_argument *arguments,
                        int count, void *scratchpad) {
  dnnl_engine_t engine = dnn_backend_of(call)->engine;
  if (dnnl_memory_desc_get_size(step->scratchpad) > 0) {
    arguments[count++] = (dnn_argument){DNNL_ARG_SCRATCHPAD, step->scratchpad, scratchpad};
  }
  dnnl_exec_arg_t memories[DNN_OPERANDS + 1] = {{0}};
  dnnl_stream_t stream = NULL;
  dnnl_status_t status = dnnl_stream_create(&stream, engine, dnnl_stream_default_flags);
  for (int i = 0; i < count && status == dnnl_success; i++) {
    memories[i].arg = arguments[i].id;
    status = dnnl_memory_create(&memories[i].memory, arguments[i].desc, engine,
                                (void *)arguments[i].data);
  }
  if (status == dnnl_success) {
    status = dnnl_primitive_execute(step->primitive, stream, count, memories);
  }
  if (status == dnnl_success) {
    status = dnnl_stream_wait(stream);
  }
  for (int i = 0; i < count && memories[i].memory; i++) {
    dnnl_memory_destroy(memories[i].memory);
  }
  if (stream) {
    dnnl_stream_destroy(stream);
  }
  return status == dnnl_success
             ? (tn_status)TN_OK
             : tn_fail(call, TN_FAILED, "oneDNN failed: %s", dnnl_status2str(status));
}

const_dnnl_primitive_desc_t dnn_stage_desc(const dnn_stage *step) {
  const_dnnl_primitive_desc_t desc = NULL;
  dnnl_primitive_get_primitive_desc(step->primitive, &desc);
  return desc;
}

tn_status dnn_stage_create(const tn_call *call, dnnl_primitive_desc_t desc, dnn_stage *step) {
  const dnnl_status_t status = dnnl_primitive_create(&step->primitive, desc);
  dnnl_primitive_desc_destroy(desc);
  TN_TRY(dnn_check(call, status));
  step->scratchpad =
      dnnl_primitive_desc_query_md(dnn_stage_desc(step), dnnl_query_scratchpad_md, 0);
  return TN_OK;
}
