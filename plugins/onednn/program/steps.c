// Keeps the compiler's lists: of values, steps and buffers.
#include "program/compiler.h"

#include "weights.h"

dnn_value *dnn_value_of_node(const dnn_compiler *compiler, int32_t node) {
  const int32_t position =
      node < 0 ? -1 : tn_region_find_node(compiler->call->region, (uint32_t)node);
  return position < 0 ? NULL : &compiler->values[position];
}

dnn_value *dnn_value_of(const dnn_compiler *compiler, int32_t value) {
  return value < 0 ? NULL
                   : dnn_value_of_node(compiler, compiler->graph.view->values[value]->producer);
}

dnn_value *dnn_free_sole_user(const dnn_compiler *compiler, int32_t value) {
  dnn_value *user = dnn_value_of_node(compiler, tn_value_sole_user(compiler->graph.view, value));
  return user && !user->is_grouped ? user : NULL;
}

dnn_place dnn_new_buffer(dnn_compiler *compiler, uint64_t bytes) {
  compiler->buffers[compiler->buffer_count] = (dnn_buffer){.bytes = bytes + -bytes % 64};
  return (dnn_place){DNN_SCRATCH, compiler->buffer_count++, 0};
}

tn_status dnn_new_floats(dnn_compiler *compiler, int64_t count, float **out_floats) {
  *out_floats =
      dnn_allocate(compiler->call->host, &compiler->program->memory, count * sizeof(float));
  if (!*out_floats) {
    (void)tn_out_of_memory(compiler->call);
    return TN_OUT_OF_MEMORY;
  }
  return TN_OK;
}

tn_status dnn_add_step(dnn_compiler *compiler, dnn_step_fn *run, size_t state_size,
                       const dnn_place *places, int place_count, dnn_step **out_step) {
  const size_t step_size = sizeof(dnn_step) + place_count * sizeof *places;
  dnn_step *step =
      dnn_allocate(compiler->call->host, &compiler->program->memory, step_size + state_size);
  if (!step) {
    (void)tn_out_of_memory(compiler->call);
    return TN_OUT_OF_MEMORY;
  }
  step->run = run;
  step->state = (char *)step + step_size;
  step->place_count = place_count;
  compiler->step_count++;
  for (int i = 0; i < place_count; i++) {
    step->places[i] = places[i];
    if (places[i].area == DNN_SCRATCH) {
      dnn_buffer *buffer = &compiler->buffers[places[i].index];
      buffer->first_step = buffer->first_step ? buffer->first_step : compiler->step_count;
      buffer->last_step = compiler->step_count;
    }
  }
  *compiler->last_link = *out_step = step;
  compiler->last_link = &step->next;
  return TN_OK;
}

void dnn_add_name(dnn_compiler *compiler, const char *name) {
  char *names = compiler->program->names;
  const size_t used = strlen(names);
  if (!strstr(names, name)) {
    (void)snprintf(names + used, DNN_NAMES_SIZE - used, "%s%s", used ? ", " : "", name);
  }
}

static int collide(const dnn_buffer *a, const dnn_buffer *b) {
  return a->last_step >= b->first_step && b->last_step >= a->first_step &&
         a->offset < b->offset + b->bytes && b->offset < a->offset + a->bytes;
}

// Each buffer takes the lowest gap that is free throughout its life, which keeps the images that
// are in use in the same, cached memory. Returns the size of all.
static uint64_t place_buffers(dnn_compiler *compiler) {
  uint64_t size = 0;
  for (uint32_t i = 0; i < compiler->buffer_count; i++) {
    dnn_buffer *buffer = &compiler->buffers[i];
    buffer->bytes = buffer->first_step ? buffer->bytes : 0;
    for (int moved = 1; moved;) {
      moved = 0;
      for (const dnn_buffer *other = compiler->buffers; other < buffer; other++) {
        if (collide(buffer, other)) {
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
  for (const dnn_step *step = program->steps; step; step = step->next) {
    for (int i = 0; i < step->place_count; i++) {
      if (step->places[i].area == DNN_INPUT && step->places[i].index == slot) {
        return 1;
      }
    }
  }
  return 0;
}

void dnn_lay_out_memory(dnn_compiler *compiler) {
  tn_call *call = compiler->call;
  call->scratch_size = place_buffers(compiler);
  for (dnn_step *step = compiler->program->steps; step; step = step->next) {
    for (dnn_place *place = step->places; place < step->places + step->place_count; place++) {
      place->offset +=
          place->area == DNN_SCRATCH ? (int64_t)compiler->buffers[place->index].offset : 0;
    }
  }
  for (uint32_t slot = 0; slot < call->input_count; slot++) {
    if (dnn_is_constant(call->inputs[slot]) && !reads_input(compiler->program, slot)) {
      call->host->skip_input(call, slot);
    }
  }
}
