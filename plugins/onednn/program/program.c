// Makes, runs and destroys a program.
#include "program/program.h"

#include "sizes.h"

enum { HEADER = 64 };

void *dnn_allocate(const tn_host *host, dnn_allocation **list, size_t bytes) {
  dnn_allocation *block = tn_calloc(host, 1, HEADER + bytes);
  if (!block) {
    return NULL;
  }
  block->next = *list;
  *list = block;
  return (char *)block + HEADER;
}

void dnn_free_all(const tn_host *host, dnn_allocation *list) {
  while (list) {
    dnn_allocation *next = list->next;
    tn_free(host, list);
    list = next;
  }
}

static void destroy(const tn_call *call) {
  dnn_program *program = call->state;
  for (const dnn_step *step = program->steps; step; step = step->next) {
    dnn_primitive_destroy(call->host, step->primitive);
  }
  dnn_free_all(call->host, program->memory);
  tn_free(call->host, program);
}

static tn_status prepare(tn_call *call) {
  dnn_program *program = call->state = tn_calloc(call->host, 1, sizeof *program);
  if (!program) {
    return tn_out_of_memory(call);
  }
  program->kind = &dnn_program_region;
  const tn_status status = dnn_program_compile(call, program);
  if (status != TN_OK) {
    destroy(call);
    return status;
  }
  call->implementation = program->names[0] ? program->names : dnn_own_name(call, "chain");
  return TN_OK;
}

static void *address_of(const tn_call *call, dnn_place place) {
  switch (place.area) {
  case DNN_INPUT:
    return dnn_at(call->inputs[place.index]->data, place.offset);
  case DNN_OUTPUT:
    return dnn_at(call->outputs[place.index]->data, place.offset);
  case DNN_SCRATCH:
    return dnn_at(call->scratch, place.offset);
  case DNN_OWNED:
    return dnn_at(NULL, place.offset);
  default:
    return NULL;
  }
}

static tn_status run(const tn_call *call) {
  const dnn_program *program = call->state;
  for (const dnn_step *step = program->steps; step && !tn_is_cancelled(call); step = step->next) {
    void *data[DNN_MOST_PLACES];
    for (int i = 0; i < step->place_count; i++) {
      data[i] = address_of(call, step->places[i]);
    }
    TN_TRY(step->run(call, step->state, data));
  }
  return TN_OK;
}

const dnn_region_kind dnn_program_region = {prepare, run, destroy};
