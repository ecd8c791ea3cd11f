// Lays out a program's memory, and runs its steps.
#include "fusion/images.h"

static void destroy(const tn_call *call) {
  dnn_program *program = call->state;
  for (uint32_t i = 0; i < program->step_count; i++) {
    tn_free(call->host, program->steps[i].affine);
    dnn_primitive_destroy(call->host, program->steps[i].primitive);
  }
  tn_free(call->host, program->steps);
  tn_free(call->host, program->buffers);
  tn_free(call->host, program);
}

// Each buffer takes the lowest gap that is free throughout its life, which keeps the images that
// are in use in the same, cached memory. Returns the size of all.
static uint64_t place_buffers(dnn_program *program) {
  uint64_t size = 0;
  for (uint32_t i = 0; i < program->buffer_count; i++) {
    dnn_buffer *buffer = &program->buffers[i];
    buffer->bytes += -buffer->bytes % 64;
    for (int moved = 1; moved;) {
      moved = 0;
      for (const dnn_buffer *other = program->buffers; other < buffer; other++) {
        if (other->last_step >= buffer->first_step &&
            other->offset < buffer->offset + buffer->bytes &&
            buffer->offset < other->offset + other->bytes) {
          buffer->offset = other->offset + other->bytes;
          moved = 1;
        }
      }
    }
    size = buffer->offset + buffer->bytes > size ? buffer->offset + buffer->bytes : size;
  }
  return size;
}

static int reads_input(const dnn_program *program, uint32_t slot) {
  for (uint32_t i = 0; i < program->step_count; i++) {
    const dnn_step *step = &program->steps[i];
    const dnn_place places[] = {step->x, step->other, step->weights};
    for (uint32_t j = 0; j < TN_COUNT(places); j++) {
      if (places[j].area == DNN_INPUT && places[j].index == slot) {
        return 1;
      }
    }
  }
  return 0;
}

static tn_status prepare(tn_call *call) {
  dnn_program *program = call->state = tn_calloc(call->host, 1, sizeof *program);
  if (!program) {
    return tn_out_of_memory(call);
  }
  program->kind = &dnn_images_region;
  const tn_status status = dnn_program_compile(call, program);
  if (status != TN_OK) {
    destroy(call);
    return status;
  }
  for (uint32_t slot = 0; slot < call->input_count; slot++) {
    if (dnn_is_constant(call->inputs[slot]) && !reads_input(program, slot)) {
      call->host->skip_input(call, slot);
    }
  }
  call->scratch_size = place_buffers(program);
  call->implementation = program->names;
  return TN_OK;
}

static float *address_of(const tn_call *call, dnn_place place) {
  const dnn_program *program = call->state;
  switch (place.area) {
  case DNN_INPUT:
    return call->inputs[place.index]->data;
  case DNN_OUTPUT:
    return call->outputs[place.index]->data;
  case DNN_BUFFER:
    return dnn_at(call->scratch, program->buffers[place.index].offset);
  default:
    return NULL;
  }
}

static tn_status run_step(const tn_call *call, const dnn_step *step) {
  dnn_conv_data data = {.x = address_of(call, step->x),
                        .weights = address_of(call, step->weights),
                        .y = address_of(call, step->y),
                        .epilogue = step->epilogue,
                        .scratch = address_of(call, step->scratch)};
  const float *other = data.epilogue.residual = address_of(call, step->other);
  const int64_t rows = step->count * step->rows;
  switch (step->action) {
  case DNN_STEP_TRANSPOSE:
    dnn_transpose(call, data.y, data.x, step->count, step->columns, step->rows);
    break;
  case DNN_STEP_DIRECT:
    dnn_direct_run(call, &step->conv, &data);
    break;
  case DNN_STEP_WINOGRAD:
    dnn_winograd_run(call, &step->conv, &data);
    break;
  case DNN_STEP_PRIMITIVE:
    TN_TRY(dnn_primitive_run(call, step->primitive,
                             (const void *[DNN_OPERANDS]){data.y, data.x, data.weights},
                             data.scratch));
    dnn_apply_epilogue(call, &data.epilogue, data.y, data.y, rows, step->columns);
    break;
  case DNN_STEP_POOL:
    dnn_pool(call, step->pooling, &step->window, data.y, data.x, step->count, step->columns);
    break;
  case DNN_STEP_EPILOGUE:
    dnn_apply_epilogue(call, &data.epilogue, data.y, data.x, rows, step->columns);
    break;
  case DNN_STEP_COMBINE:
    dnn_combine(call, step->op, &step->loop, data.y, data.x, other, rows * step->columns);
    break;
  }
  return TN_OK;
}

static tn_status run(const tn_call *call) {
  const dnn_program *program = call->state;
  for (uint32_t i = 0; i < program->step_count && !tn_is_cancelled(call); i++) {
    TN_TRY(run_step(call, &program->steps[i]));
  }
  return TN_OK;
}

const dnn_region_kind dnn_images_region = {prepare, run, destroy};
