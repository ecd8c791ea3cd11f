// Plans Concat, Where, Gather, the scatters, Pad and Tile, which take elements of any type.
#include "ops/ops.h"

#include <tenon/sdk/axes.h>

static uint32_t element_size(const tn_call *call) {
  return TN_DTYPE_SIZE(call->outputs[0]->dtype);
}

static tn_status add_walk(tn_call *call, gpu_step *step, const gpu_axes *axes) {
  step->source = "movement";
  step->params.map.element_size = element_size(call);
  step->params_size = sizeof step->params.map;
  TN_TRY(gpu_walk_from(call->device_state, axes, &step->params.map.walk));
  return gpu_add_map(call, step, step->params.map.walk.count);
}

static tn_status plan_concat(tn_call *call, gpu_op op) {
  (void)op;
  const tn_view *y = call->outputs[0];
  const uint32_t axis = tn_axis(tn_attr_int(call, "axis"), y->rank);
  int64_t start = 0;
  for (uint32_t i = 0; i < call->input_count; i++) {
    const tn_view *x = call->inputs[i];
    if (x->shape[axis] == 0) { // its other sizes may be anything
      continue;
    }
    gpu_step step = {.name = "copy", .pointers = {gpu_input(call, i), gpu_output(call, 0)}};
    gpu_axes axes = gpu_axes_of(x, x, y, NULL);
    axes.first[1] = start * y->strides[axis];
    TN_TRY(add_walk(call, &step, &axes));
    start += x->shape[axis];
  }
  return TN_OK;
}

static tn_status plan_where(tn_call *call, gpu_op op) {
  (void)op;
  gpu_step step = {.name = "where",
                   .pointers = {gpu_input(call, 0), gpu_input(call, 1), gpu_input(call, 2),
                                gpu_output(call, 0)}};
  const gpu_axes axes =
      gpu_axes_of(call->outputs[0], call->inputs[0], call->inputs[1], call->inputs[2]);
  return add_walk(call, &step, &axes);
}

// Such a launch needs no alarm, and so can be replayed.
static bool are_known_to_fit(const tn_view *indices, int64_t size) {
  bool fit = (indices->flags & TN_VIEW_CONSTANT) && indices->data;
  for (int64_t i = 0; fit && i < indices->count; i++) {
    fit = tn_index_at(indices, i) >= -size && tn_index_at(indices, i) < size;
  }
  return fit;
}

static tn_status plan_gather(tn_call *call, gpu_op op) {
  (void)op;
  const tn_view *x = call->inputs[0];
  const tn_view *indices = call->inputs[1];
  const uint32_t axis = tn_axis(tn_attr_int(call, "axis"), x->rank);
  gpu_step step = {.source = "movement",
                   .name = "gather",
                   .params.gather = {.count = (uint32_t)call->outputs[0]->count,
                                     .element_size = element_size(call),
                                     .index_size = TN_DTYPE_SIZE(indices->dtype),
                                     .axis_size = (int32_t)x->shape[axis],
                                     .inner = gpu_divisor_of(tn_view_span(x, axis + 1, x->rank)),
                                     .indices = gpu_divisor_of(indices->count)},
                   .params_size = sizeof(gpu_gather_params),
                   .pointers = {gpu_input(call, 0), gpu_input(call, 1), gpu_output(call, 0)},
                   .takes_alarm = true,
                   .cause =
                       are_known_to_fit(indices, x->shape[axis]) ? GPU_NO_CAUSE : GPU_BAD_INDEX};
  return gpu_add_map(call, &step, call->outputs[0]->count);
}

static tn_status add_scatter(tn_call *call, const gpu_scatter_params *p) {
  const gpu_pointer indices = gpu_input(call, 1);
  const gpu_pointer claims = {.source = GPU_SCRATCH};
  gpu_step step = {.source = "movement",
                   .name = "clear_claims",
                   .params.scatter = *p,
                   .params_size = sizeof *p,
                   .pointers = {indices, claims}};
  TN_TRY(gpu_add_map(call, &step, p->updates));
  gpu_step claim = step;
  claim.name = "claim_slices";
  claim.takes_alarm = true;
  claim.cause = GPU_BAD_SCATTER;
  TN_TRY(gpu_add_map(call, &claim, p->updates));
  step.name = "scatter";
  step.pointers[2] = gpu_input(call, 2);
  step.pointers[3] = gpu_output(call, 0);
  return gpu_add_map(call, &step, call->inputs[2]->count);
}

// The output starts as the first input, unless it has that one's memory.
static tn_status add_original(tn_call *call) {
  const gpu_axes axes = gpu_axes_of(call->outputs[0], call->inputs[0], call->outputs[0], NULL);
  gpu_step copy = {
      .name = "copy", .pointers = {gpu_input(call, 0), gpu_output(call, 0)}, .is_copy = true};
  return add_walk(call, &copy, &axes);
}

static tn_status plan_scatter(tn_call *call, gpu_op op) {
  (void)op;
  const tn_view *y = call->outputs[0];
  const tn_view *indices = call->inputs[1];
  const uint32_t depth = (uint32_t)indices->shape[indices->rank - 1];
  if (!tn_attr_is(call, "reduction", "none") || depth > GPU_MAX_AXES) {
    return tn_decline(call, "it takes no reduction, and indices of at most %d axes", GPU_MAX_AXES);
  }
  gpu_scatter_params p = {.updates = (uint32_t)tn_view_span(indices, 0, indices->rank - 1),
                          .depth = depth,
                          .index_size = TN_DTYPE_SIZE(indices->dtype),
                          .element_size = element_size(call),
                          .length = gpu_divisor_of(tn_view_span(y, depth, y->rank))};
  for (uint32_t axis = 0; axis < depth; axis++) {
    p.sizes[axis] = (int32_t)y->shape[axis];
  }
  call->scratch_size = (uint64_t)(1 + tn_view_span(y, 0, depth)) * sizeof(uint32_t);
  TN_TRY(add_original(call));
  return add_scatter(call, &p);
}

static tn_status plan_append(tn_call *call, gpu_op op) {
  (void)op;
  const tn_view *y = call->outputs[0];
  const tn_view *update = call->inputs[1];
  const uint32_t axis = tn_axis(tn_attr_int(call, "axis"), y->rank);
  if (update->count == 0) {
    return tn_decline(call, "with no update, no work-item would check the indices");
  }
  gpu_step step = {.source = "movement",
                   .name = "append",
                   .params.append = {.count = (uint32_t)update->count,
                                     .element_size = element_size(call),
                                     .capacity = (uint32_t)y->shape[axis],
                                     .is_circular = tn_attr_is(call, "mode", "circular"),
                                     .width = gpu_divisor_of(tn_view_span(y, axis + 1, y->rank)),
                                     .length = gpu_divisor_of(update->shape[axis]),
                                     .lines = gpu_divisor_of(tn_view_span(y, 1, axis))},
                   .params_size = sizeof(gpu_append_params),
                   .pointers = {gpu_input(call, 1), gpu_input(call, 2), gpu_output(call, 0)},
                   .takes_alarm = true,
                   .cause = GPU_FULL_CACHE};
  TN_TRY(add_original(call));
  return gpu_add_map(call, &step, update->count);
}

// `before` has an entry for each axis.
static tn_status add_padding(tn_call *call, gpu_pad_mode mode, const int64_t *before) {
  const tn_view *x = call->inputs[0];
  const tn_view *y = call->outputs[0];
  if (x->rank > GPU_MAX_AXES) {
    return tn_decline(call, "more than %d axes", GPU_MAX_AXES);
  }
  gpu_step step = {.source = "movement",
                   .name = "pad",
                   .params.pad = {.rank = x->rank,
                                  .count = (uint32_t)y->count,
                                  .element_size = element_size(call),
                                  .mode = mode},
                   .params_size = sizeof(gpu_pad_params),
                   .pointers = {gpu_input(call, 0), gpu_input(call, 2), gpu_output(call, 0)}};
  for (uint32_t axis = 0; axis < x->rank; axis++) {
    const uint32_t from = x->rank - 1 - axis;
    if (x->shape[from] > INT32_MAX / 2 || y->shape[from] > INT32_MAX / 2 ||
        llabs(before[from]) > INT32_MAX / 2) {
      return tn_decline(call, "an axis is over the limit of %d", INT32_MAX / 2);
    }
    step.params.pad.output[axis] = gpu_divisor_of(y->shape[from]);
    step.params.pad.input[axis] = (int32_t)x->shape[from];
    step.params.pad.before[axis] = (int32_t)before[from];
  }
  return gpu_add_map(call, &step, y->count);
}

static tn_status plan_pad(tn_call *call, gpu_op op) {
  static const char *const modes[] = {[GPU_PAD_CONSTANT] = "constant",
                                      [GPU_PAD_EDGE] = "edge",
                                      [GPU_PAD_REFLECT] = "reflect",
                                      [GPU_PAD_WRAP] = "wrap"};
  (void)op;
  gpu_pad_mode mode = GPU_PAD_CONSTANT;
  while (mode < GPU_PAD_WRAP && !tn_attr_is(call, "mode", modes[mode])) {
    mode++;
  }
  const tn_view *pads = call->inputs[1];
  const tn_view *axes = tn_input(call, 3);
  int64_t before[TN_MAX_RANK] = {0};
  for (int64_t i = 0; i < pads->count; i++) {
    if (mode != GPU_PAD_CONSTANT && tn_index_at(pads, i) < 0) {
      return tn_decline(call, "negative pads need the constant mode");
    }
    if (i < pads->count / 2) {
      before[axes ? tn_axis(tn_index_at(axes, i), call->inputs[0]->rank) : i] =
          tn_index_at(pads, i);
    }
  }
  return add_padding(call, mode, before);
}

static tn_status plan_tile(tn_call *call, gpu_op op) {
  (void)op;
  return add_padding(call, GPU_PAD_WRAP, (const int64_t[TN_MAX_RANK]){0});
}

static const tn_kernel_def kernels[] = {
    GPU_KERNEL("Concat", plan_concat, GPU_IDENTITY, GPU_STRIDED, .revision = 1),
    GPU_KERNEL("Where", plan_where, GPU_IDENTITY, GPU_STRIDED),
    GPU_KERNEL("Gather", plan_gather, GPU_IDENTITY, GPU_DENSE, .revision = 1),
    GPU_KERNEL("ScatterND", plan_scatter, GPU_IDENTITY, GPU_DENSE,
               .traits = TN_KERNEL_TRAIT_UPDATES),
    GPU_KERNEL("TensorScatter", plan_append, GPU_IDENTITY, GPU_DENSE, .revision = 1,
               .traits = TN_KERNEL_TRAIT_UPDATES),
    GPU_KERNEL("Pad", plan_pad, GPU_IDENTITY, GPU_DENSE),
    GPU_KERNEL("Tile", plan_tile, GPU_IDENTITY, GPU_DENSE),
};

const tn_manifest gpu_movement = TN_PART(TN_KERNELS(kernels));
