// A prepared call's list of launches.
#include "ops/ops.h"

typedef struct planned {
  gpu_kernel *kernel;
  gpu_step step;
} planned;

typedef struct plan {
  uint32_t group_bits; // the most that it may use
  uint32_t count;
  uint32_t capacity;
  planned steps[];
} plan;

static gpu_pointer pointer_to(gpu_source source, uint32_t index, const tn_view *view) {
  if (!view || view->count == 0) {
    return (gpu_pointer){.source = GPU_NULL};
  }
  return (gpu_pointer){source, index, -gpu_first(view) * (int64_t)TN_DTYPE_SIZE(view->dtype)};
}

gpu_pointer gpu_input(const tn_call *call, uint32_t index) {
  return pointer_to(GPU_INPUT, index, tn_input(call, index));
}

gpu_pointer gpu_output(const tn_call *call, uint32_t index) {
  return pointer_to(GPU_OUTPUT, index, tn_output(call, index));
}

static const char *variant_for(tn_dtype dtype) {
  switch (dtype) {
  case TN_FLOAT32:
    return "f32";
  case TN_FLOAT16:
    return "f16";
  case TN_FLOAT64:
    return "f64";
  default:
    return "any";
  }
}

static tn_status find_kernel(const tn_call *call, const gpu_step *step, gpu_kernel **out_kernel) {
  gpu_device *device = call->device_state;
  if (step->dtype == TN_FLOAT64 && !device->float64) {
    return tn_decline(call, "the device has no float64, or " GPU_BACKEND ".float64 is off");
  }
  const char *variant = variant_for(step->dtype);
  return gpu_kernel_get(device, step->source, variant, step->name, out_kernel);
}

uint32_t gpu_group_bits(const tn_call *call) {
  return ((const plan *)call->state)->group_bits;
}

tn_status gpu_add_step(tn_call *call, const gpu_step *step) {
  if (step->groups == 0) {
    return TN_OK;
  }
  gpu_kernel *kernel = NULL;
  TN_TRY(find_kernel(call, step, &kernel));
  plan *own = call->state;
  if (step->group_bits > gpu_kernel_group_bits(kernel)) {
    own->group_bits = gpu_kernel_group_bits(kernel);
    return tn_decline(call, "the kernel %s takes smaller groups", step->name);
  }
  if (own->count == own->capacity) {
    const uint32_t capacity = own->capacity ? 2 * own->capacity : 1;
    plan *grown = tn_calloc(call->host, 1, sizeof *grown + capacity * sizeof(planned));
    if (!grown) {
      return tn_out_of_memory(call);
    }
    memcpy(grown, own, sizeof *own + own->count * sizeof(planned));
    tn_free(call->host, own);
    grown->capacity = capacity;
    call->state = own = grown;
  }
  own->steps[own->count++] = (planned){kernel, *step};
  call->implementation = step->name;
  return TN_OK;
}

tn_status gpu_add_map(tn_call *call, gpu_step *step, int64_t count) {
  step->group_bits = tn_min(gpu_group_bits(call), gpu_bits(count));
  step->groups = gpu_groups(count, step->group_bits);
  return gpu_add_step(call, step);
}

static tn_status check_reach(const tn_call *call, const tn_view *const *views, uint32_t count,
                             bool *out_all_empty) {
  *out_all_empty = true;
  for (uint32_t i = 0; i < count; i++) {
    if (views[i]) {
      TN_TRY(gpu_check_reach(call->device_state, views[i]));
      *out_all_empty &= views[i]->count == 0;
    }
  }
  return TN_OK;
}

// A plan starts again whenever a kernel turns out to take smaller groups than the device.
static tn_status plan_within_limits(tn_call *call, const gpu_recipe *recipe) {
  plan *own = call->state = tn_calloc(call->host, 1, sizeof *own);
  if (!own) {
    return tn_out_of_memory(call);
  }
  own->group_bits = ((const gpu_device *)call->device_state)->group_bits;
  for (;;) {
    const uint32_t tried = gpu_group_bits(call);
    ((plan *)call->state)->count = 0;
    const tn_status status = recipe->plan(call, recipe->op);
    if (status != TN_DECLINED || gpu_group_bits(call) == tried) {
      return status;
    }
  }
}

tn_status gpu_prepare_with(tn_call *call, const gpu_recipe *recipe) {
  bool empty = false;
  TN_TRY(check_reach(call, call->inputs, call->input_count, &empty));
  TN_TRY(check_reach(call, call->outputs, call->output_count, &empty));
  const tn_status status = empty ? TN_OK : plan_within_limits(call, recipe);
  if (status != TN_OK) {
    tn_free_state(call);
    call->state = NULL;
  }
  return status;
}

tn_status gpu_prepare(tn_call *call) {
  return gpu_prepare_with(call, call->data);
}

static gpu_address resolve(const tn_call *call, const gpu_pointer *pointer) {
  if (pointer->source == GPU_NULL) {
    return (gpu_address){0};
  }
  if (pointer->source == GPU_SCRATCH) {
    return (gpu_address){call->scratch, 0};
  }
  const tn_view *view =
      (pointer->source == GPU_INPUT ? call->inputs : call->outputs)[pointer->index];
  return (gpu_address){view->handle, view->offset + pointer->offset};
}

static tn_status run_step(const tn_call *call, const planned *next) {
  const gpu_step *step = &next->step;
  gpu_launch launch = {.group_size = 1U << step->group_bits,
                       .groups = step->groups,
                       .params = &step->params,
                       .params_size = step->params_size};
  uint32_t count = 0;
  for (; step->pointers[count].source != GPU_END; count++) {
    launch.pointers[count] = resolve(call, &step->pointers[count]);
  }
  if (step->is_copy && launch.pointers[0].handle == launch.pointers[1].handle &&
      launch.pointers[0].offset == launch.pointers[1].offset) {
    return TN_OK;
  }
  uint64_t serial = 0;
  if (step->cause != GPU_NO_CAUSE) {
    TN_TRY(gpu_stream_arm(call->device_state, call->stream, step->cause, &launch.pointers[count],
                          &serial));
  }
  launch.pointer_count = count + step->takes_alarm;
  launch.serial = step->takes_alarm ? &serial : NULL;
  return gpu_queue(call->device_state, call->stream, next->kernel, &launch);
}

tn_status gpu_run(const tn_call *call) {
  const plan *own = call->state;
  if (!own) {
    return TN_OK;
  }
  for (uint32_t i = 0; i < own->count; i++) {
    TN_TRY(run_step(call, &own->steps[i]));
  }
  return TN_OK;
}
