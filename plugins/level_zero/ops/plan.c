// A prepared call's list of launches.
#include "memory.h"
#include "ops/ops.h"

typedef struct planned {
  lz_kernel *kernel;
  lz_step step;
} planned;

typedef struct plan {
  uint32_t count;
  uint32_t capacity;
  planned steps[];
} plan;

static lz_pointer pointer_to(lz_source source, uint32_t index, const tn_view *view) {
  if (!view || view->count == 0) {
    return (lz_pointer){.source = LZ_NULL};
  }
  return (lz_pointer){source, index, -lz_first(view) * (int64_t)TN_DTYPE_SIZE(view->dtype)};
}

lz_pointer lz_input(const tn_call *call, uint32_t index) {
  return pointer_to(LZ_INPUT, index, tn_input(call, index));
}

lz_pointer lz_output(const tn_call *call, uint32_t index) {
  return pointer_to(LZ_OUTPUT, index, tn_output(call, index));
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

static tn_status find_kernel(const tn_call *call, const lz_step *step, lz_kernel **out_kernel) {
  lz_device *device = call->device_state;
  if (step->dtype == TN_FLOAT64 && !device->abilities.float64) {
    return tn_decline(call, "the device has no float64, or " LZ_BACKEND ".float64 is off");
  }
  const char *variant = variant_for(step->dtype);
  return lz_kernel_get(device, step->source, variant, step->name, out_kernel);
}

tn_status lz_add_step(tn_call *call, const lz_step *step) {
  if (step->groups == 0) {
    return TN_OK;
  }
  lz_kernel *kernel = NULL;
  TN_TRY(find_kernel(call, step, &kernel));
  plan *own = call->state;
  if (!own || own->count == own->capacity) {
    const uint32_t capacity = own ? 2 * own->capacity : 1;
    plan *grown = tn_calloc(call->host, 1, sizeof *grown + capacity * sizeof(planned));
    if (!grown) {
      return tn_out_of_memory(call);
    }
    if (own) {
      memcpy(grown, own, sizeof *own + own->count * sizeof(planned));
    }
    tn_free(call->host, own);
    grown->capacity = capacity;
    call->state = own = grown;
  }
  own->steps[own->count++] = (planned){kernel, *step};
  call->implementation = step->name;
  return TN_OK;
}

tn_status lz_add_map(tn_call *call, lz_step *step, int64_t count) {
  const lz_device *device = call->device_state;
  step->group_bits = tn_min(device->group_bits, lz_bits(count));
  step->groups = lz_groups(count, step->group_bits);
  return lz_add_step(call, step);
}

static tn_status check_reach(const tn_call *call, const tn_view *const *views, uint32_t count,
                             bool *out_all_empty) {
  *out_all_empty = true;
  for (uint32_t i = 0; i < count; i++) {
    if (views[i]) {
      TN_TRY(lz_check_reach(call->device_state, views[i]));
      *out_all_empty &= views[i]->count == 0;
    }
  }
  return TN_OK;
}

tn_status lz_prepare_with(tn_call *call, const lz_recipe *recipe) {
  bool empty = false;
  TN_TRY(check_reach(call, call->inputs, call->input_count, &empty));
  TN_TRY(check_reach(call, call->outputs, call->output_count, &empty));
  const tn_status status = empty ? TN_OK : recipe->plan(call, recipe->op);
  if (status != TN_OK) {
    tn_free_state(call);
    call->state = NULL;
  }
  return status;
}

tn_status lz_prepare(tn_call *call) {
  return lz_prepare_with(call, call->data);
}

static void *resolve(const tn_call *call, const lz_pointer *pointer) {
  if (pointer->source == LZ_NULL) {
    return NULL;
  }
  if (pointer->source == LZ_SCRATCH) {
    return lz_address(call->scratch, 0);
  }
  const tn_view *view =
      (pointer->source == LZ_INPUT ? call->inputs : call->outputs)[pointer->index];
  return lz_address(view->handle, view->offset + pointer->offset);
}

static tn_status run_step(const tn_call *call, const planned *next) {
  const lz_step *step = &next->step;
  lz_launch launch = {.kernel = next->kernel,
                      .group_size = 1U << step->group_bits,
                      .groups = step->groups,
                      .params = &step->params,
                      .params_size = step->params_size};
  uint32_t count = 0;
  for (; step->pointers[count].source != LZ_END; count++) {
    launch.pointers[count] = resolve(call, &step->pointers[count]);
  }
  uint64_t serial = 0;
  if (step->cause != LZ_NO_CAUSE) {
    TN_TRY(lz_stream_arm(call->stream, step->cause, &launch.pointers[count], &serial));
  }
  launch.pointer_count = count + step->takes_alarm;
  launch.serial = step->takes_alarm ? &serial : NULL;
  return lz_kernel_launch(call->device_state, call->stream, &launch);
}

tn_status lz_run(const tn_call *call) {
  const plan *own = call->state;
  if (!own) {
    return TN_OK;
  }
  for (uint32_t i = 0; i < own->count; i++) {
    TN_TRY(run_step(call, &own->steps[i]));
  }
  return TN_OK;
}
