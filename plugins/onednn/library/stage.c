// A run makes its own stream and memory objects, so that any number of threads can share a stage.
#include "library/stage.h"

#include <oneapi/dnnl/dnnl_debug.h>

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

tn_status dnn_check_run(const tn_call *call, dnnl_status_t status) {
  if (status == dnnl_success) {
    return TN_OK;
  }
  return tn_fail(call, status == dnnl_out_of_memory ? TN_OUT_OF_MEMORY : TN_FAILED,
                 "oneDNN failed: %s", dnnl_status2str(status));
}

dnnl_status_t dnn_stage_run(const tn_call *call, const dnn_stage *step, dnn_argument *arguments,
                            int count, void *scratchpad) {
  dnnl_engine_t engine = dnn_backend_of(call)->engine;
  if (dnn_stage_scratchpad(step) > 0) {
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
  return status;
}

const_dnnl_primitive_desc_t dnn_stage_desc(const dnn_stage *step) {
  const_dnnl_primitive_desc_t desc = NULL;
  dnnl_primitive_get_primitive_desc(step->primitive, &desc);
  return desc;
}

uint64_t dnn_stage_scratchpad(const dnn_stage *step) {
  return dnnl_memory_desc_get_size(step->scratchpad);
}

static dnnl_status_t create_attr(dnnl_primitive_attr_t *out_attr) {
  dnnl_status_t status = dnnl_primitive_attr_create(out_attr);
  if (status == dnnl_success) {
    // The library's own scratchpad belongs to the thread that made the primitive.
    status = dnnl_primitive_attr_set_scratchpad_mode(*out_attr, dnnl_scratchpad_mode_user);
  }
  if (status == dnnl_success) {
    // The environment or the application may have let oneDNN round float32 to a narrower type.
    status = dnnl_primitive_attr_set_fpmath_mode(*out_attr, dnnl_fpmath_mode_strict);
  }
  return status;
}

// Takes over the attributes and the descriptor. `status` is that of making them.
static tn_status finish_stage(const tn_call *call, dnnl_status_t status, dnnl_primitive_attr_t attr,
                              dnnl_primitive_desc_t desc, dnn_stage *step) {
  if (status == dnnl_success) {
    status = dnnl_primitive_create(&step->primitive, desc);
    dnnl_primitive_desc_destroy(desc);
  }
  dnnl_primitive_attr_destroy(attr);
  TN_TRY(dnn_check(call, status));
  step->scratchpad =
      dnnl_primitive_desc_query_md(dnn_stage_desc(step), dnnl_query_scratchpad_md, 0);
  return TN_OK;
}

tn_status dnn_stage_create(const tn_call *call, const dnn_spec *spec, dnn_desc *const *descs,
                           dnn_stage *step) {
  dnnl_primitive_attr_t attr = NULL;
  dnnl_primitive_desc_t desc = NULL;
  dnnl_status_t status = create_attr(&attr);
  if (status == dnnl_success) {
    status = dnn_primitive_desc_create(&desc, dnn_backend_of(call)->engine, spec, descs, attr);
  }
  return finish_stage(call, status, attr, desc, step);
}

tn_status dnn_stage_create_reorder(const tn_call *call, const dnn_desc *from, const dnn_desc *to,
                                   dnn_stage *step) {
  dnnl_engine_t engine = dnn_backend_of(call)->engine;
  dnnl_primitive_attr_t attr = NULL;
  dnnl_primitive_desc_t desc = NULL;
  dnnl_status_t status = create_attr(&attr);
  if (status == dnnl_success) {
    status = dnnl_reorder_primitive_desc_create(&desc, from, engine, to, engine, attr);
  }
  return finish_stage(call, status, attr, desc, step);
}
