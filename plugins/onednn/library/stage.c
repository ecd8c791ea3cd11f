// A run brings its own stream and memory objects, so that any number of threads can share a stage.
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

void dnn_handles_destroy(dnn_handles *handles) {
  for (uint32_t i = 0; i < TN_COUNT(handles->memories) && handles->memories[i].memory; i++) {
    dnnl_memory_destroy(handles->memories[i].memory);
  }
  if (handles->stream) {
    dnnl_stream_destroy(handles->stream);
  }
}

static dnnl_status_t run_with(dnnl_engine_t engine, const dnn_stage *step,
                              const dnn_argument *arguments, int count, dnn_handles *handles) {
  if (!handles->stream) {
    DNN_TRY(dnnl_stream_create(&handles->stream, engine, dnnl_stream_default_flags));
  }
  for (int i = 0; i < count; i++) {
    dnnl_exec_arg_t *own = &handles->memories[i];
    void *data = (void *)arguments[i].data;
    own->arg = arguments[i].id;
    DNN_TRY(own->memory ? dnnl_memory_set_data_handle(own->memory, data)
                        : dnnl_memory_create(&own->memory, arguments[i].desc, engine, data));
  }
  DNN_TRY(dnnl_primitive_execute(step->primitive, handles->stream, count, handles->memories));
  return dnnl_stream_wait(handles->stream);
}

dnnl_status_t dnn_stage_run(const tn_call *call, const dnn_stage *step, dnn_argument *arguments,
                            int count, void *scratchpad, dnn_handles *kept) {
  if (dnn_stage_scratchpad(step) > 0) {
    arguments[count++] = (dnn_argument){DNNL_ARG_SCRATCHPAD, step->scratchpad, scratchpad};
  }
  dnn_handles own = {0};
  const dnnl_status_t status =
      run_with(dnn_backend_of(call)->engine, step, arguments, count, kept ? kept : &own);
  dnn_handles_destroy(&own);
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

static dnnl_status_t list_post_ops(dnnl_post_ops_t list, const dnn_spec *spec,
                                   const dnn_desc *addend) {
  if (addend) {
    DNN_TRY(dnnl_post_ops_append_binary(list, dnnl_binary_add, addend));
  }
  for (int i = 0; i < DNN_POST_OPS && spec->post_ops[i].algorithm; i++) {
    DNN_TRY(dnn_append_post_op(list, &spec->post_ops[i]));
  }
  return dnnl_success;
}

static dnnl_status_t set_ending(dnnl_primitive_attr_t attr, const dnn_spec *spec,
                                const dnn_desc *addend) {
  if (spec->scales) {
    DNN_TRY(dnn_attr_set_scales(attr, spec));
  }
  dnnl_post_ops_t list = NULL;
  DNN_TRY(dnnl_post_ops_create(&list));
  dnnl_status_t status = list_post_ops(list, spec, addend);
  if (status == dnnl_success) {
    status = dnnl_primitive_attr_set_post_ops(attr, list);
  }
  dnnl_post_ops_destroy(list);
  return status;
}

tn_status dnn_stage_create(const tn_call *call, const dnn_spec *spec, dnn_desc *const *descs,
                           dnn_stage *step) {
  dnnl_primitive_attr_t attr = NULL;
  dnnl_primitive_desc_t desc = NULL;
  dnnl_status_t status = create_attr(&attr);
  if (status == dnnl_success) {
    status = set_ending(attr, spec, descs[DNN_ADDEND]);
  }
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
