// Runs a partition on ONNX Runtime's buffers.
#include "run/partition.h"
#include "run/pool.h"

#include <files/types.h>
#include <tenon/tenon.h>

// Its tensors belong to one scope of its context.
struct run {
  struct partition *partition;
  const struct ort *ort;
  OrtKernelContext *kernel;
  tn_context *context;
  tn_graph *graph;
  bool is_cautious;
  tn_tensor **inputs, **outputs;
  tn_tensor **homeward; // for each output: itself if it goes to host memory, or else null
  bool *is_supplied;    // for each output
};

static _Thread_local struct {
  const struct engine *engine;
  const volatile bool *flag;
} terminate;

void watch_terminate(const struct engine *engine, const volatile bool *flag) {
  terminate.engine = engine;
  terminate.flag = flag;
}

// A buffer of ONNX Runtime's, which may only stand for a tensor in places.h.
struct buffer {
  struct ort_tensor memory;
  bool is_placed;
};

// Even a provider of device memory is given host memory, for what ONNX Runtime's own nodes made.
static bool is_placed(const struct run *run, const struct port *port, const OrtValue *value) {
  const OrtMemoryDevice *ours = run->partition->engine->device_memory;
  return ours ? run->ort->MemoryDevice_AreEqual(run->ort->Value_GetMemoryDevice(value), ours)
              : port->stay.readers != 0;
}

static tn_status read_input(const struct run *run, const struct port *port,
                            struct buffer *out_buffer) {
  const OrtValue *value = NULL;
  ORT_TRY(run->ort, KernelContext_GetInput(run->kernel, port->index, &value));
  if (!value) {
    return invalid("the input '%s' is missing", port->name);
  }
  out_buffer->is_placed = is_placed(run, port, value);
  return ort_value_tensor(run->ort, value, &out_buffer->memory);
}

static tn_status find_weight(void *data, const char *name, tn_tensor **out_tensor) {
  const struct run *run = data;
  struct port *port = map_get(&run->partition->weights_by_name, name);
  struct buffer buffer;
  const struct ort_tensor *memory = &buffer.memory;
  if (!port) {
    return TN_OK;
  }
  TN_TRY(read_input(run, port, &buffer));
  if (port->is_captured && run->is_cautious) {
    return tn_tensor_create(run->context, memory->dtype, memory->rank, memory->shape, memory->data,
                            out_tensor);
  }
  if (port->is_captured) {
    port->address = memory->data;
  }
  return engine_weight(run->partition->engine, run->context, port->is_captured ? name : "", memory,
                       out_tensor);
}

static tn_status load(struct run *run, struct form *form) {
  struct partition *partition = run->partition;
  tn_status status = TN_OK;
  run->graph = form->graph;
  if (run->graph) {
    return TN_OK;
  }
  pthread_mutex_lock(&partition->loading);
  run->graph = form->graph;
  if (!run->graph) {
    status = part_load_file(run->context, form->file, find_weight, run, &run->graph);
    form->graph = run->graph;
  }
  pthread_mutex_unlock(&partition->loading);
  return status;
}

static tn_status choose_graph(struct run *run) {
  struct partition *partition = run->partition;
  const struct ports *weights = &partition->weights;
  TN_TRY(load(run, &partition->usual));
  for (const struct port *port = weights->items; port < weights->items + weights->count; port++) {
    const OrtValue *value = NULL;
    const void *address = NULL;
    if (port->address) {
      ORT_TRY(run->ort, KernelContext_GetInput(run->kernel, port->index, &value));
      ORT_TRY(run->ort, GetTensorData(value, &address));
      run->is_cautious = run->is_cautious || address != port->address;
    }
  }
  for (uint32_t i = 0; i < partition->inputs.count; i++) {
    const int32_t rank = partition->inputs.items[i].rank;
    const bool differs = rank != (int32_t)tn_tensor_describe(run->inputs[i])->rank;
    run->is_cautious = run->is_cautious || (rank != TN_ANY_RANK && differs);
  }
  return run->is_cautious ? load(run, &partition->cautious) : TN_OK;
}

static tn_status take_inputs(const struct run *run) {
  const struct ports *ports = &run->partition->inputs;
  for (uint32_t i = 0; i < ports->count; i++) {
    struct buffer buffer;
    TN_TRY(read_input(run, &ports->items[i], &buffer));
    TN_TRY(buffer.is_placed ? places_take(run->context, &buffer.memory, &run->inputs[i])
                            : ort_tensor_import(run->context, &buffer.memory, TN_IMPORT_READ_ONLY,
                                                &run->inputs[i]));
  }
  return TN_OK;
}

static tn_status make_output(const struct run *run, const struct port *port, const tn_view *view,
                             struct buffer *out_buffer) {
  struct ort_tensor *memory = &out_buffer->memory;
  int64_t sizes[TN_MAX_RANK];
  OrtValue *value = NULL;
  if (view->dtype != port->dtype) {
    return fail(TN_FAILED, "'%s' is %s, where ONNX Runtime expects %s", port->name,
                tn_dtype_name(view->dtype), tn_dtype_name(port->dtype));
  }
  *memory = (struct ort_tensor){.dtype = view->dtype, .rank = view->rank};
  memory->bytes = (size_t)view->count * TN_DTYPE_SIZE(view->dtype);
  for (uint32_t axis = 0; axis < view->rank; axis++) {
    const bool counts_pairs = type_is_4_bit(view->dtype) && axis + 1 == view->rank;
    memory->shape[axis] = view->shape[axis];
    sizes[axis] = counts_pairs ? type_row_length(view->shape[axis], false) : view->shape[axis];
  }
  ORT_TRY(run->ort, KernelContext_GetOutput(run->kernel, port->index, sizes, view->rank, &value));
  out_buffer->is_placed = is_placed(run, port, value);
  return ort_check(run->ort, run->ort->GetTensorMutableData(value, &memory->data));
}

static bool overlaps_an_input(const struct run *run, const struct ort_tensor *buffer) {
  const uintptr_t start = (uintptr_t)buffer->data;
  for (uint32_t i = 0; i < run->partition->inputs.count; i++) {
    const tn_view *input = tn_tensor_describe(run->inputs[i]);
    const uintptr_t other = (uintptr_t)input->data;
    if (other && other < start + buffer->bytes &&
        start < other + (size_t)input->count * TN_DTYPE_SIZE(input->dtype)) {
      return true;
    }
  }
  return false;
}

// An application may bind one buffer as an input and as an output. That one is written afterwards.
static tn_status supply_output(const struct run *run, uint32_t index, const tn_view *view) {
  const struct port *port = &run->partition->outputs.items[index];
  struct buffer buffer;
  if (run->partition->engine->device_memory || port->stay.readers != 0 || !view->dtype) {
    return TN_OK;
  }
  TN_TRY(make_output(run, port, view, &buffer));
  run->is_supplied[index] =
      (uintptr_t)buffer.memory.data % TN_DTYPE_SIZE(buffer.memory.dtype) == 0 &&
      !overlaps_an_input(run, &buffer.memory);
  return run->is_supplied[index]
             ? ort_tensor_import(run->context, &buffer.memory, 0, &run->outputs[index])
             : TN_OK;
}

static tn_status supply_outputs(const struct run *run) {
  const struct partition *partition = run->partition;
  tn_list *views = NULL;
  tn_status status =
      tn_graph_plan(run->context, run->graph, run->inputs, partition->inputs.count, &views);
  for (uint32_t i = 0; status == TN_OK && i < partition->outputs.count; i++) {
    status = supply_output(run, i, tn_list_at(views, i));
  }
  tn_list_release(views);
  return status;
}

// One wait brings back all that does not stay on a device.
static tn_status fetch_outputs(const struct run *run) {
  const uint32_t count = run->partition->outputs.count;
  for (uint32_t i = 0; i < count; i++) {
    struct buffer buffer = {0};
    if (!run->is_supplied[i]) {
      TN_TRY(make_output(run, &run->partition->outputs.items[i],
                         tn_tensor_describe(run->outputs[i]), &buffer));
    }
    run->homeward[i] = buffer.is_placed ? NULL : run->outputs[i];
  }
  return tn_tensors_to_host(run->context, run->homeward, count);
}

static tn_status deliver_output(const struct run *run, uint32_t index) {
  const struct port *port = &run->partition->outputs.items[index];
  tn_tensor *tensor = run->outputs[index];
  struct buffer buffer;
  if (run->is_supplied[index]) {
    return TN_OK;
  }
  TN_TRY(make_output(run, port, tn_tensor_describe(tensor), &buffer));
  if (buffer.is_placed) {
    return places_put(&buffer.memory, tensor, port->stay);
  }
  return buffer.memory.bytes == 0 ? TN_OK
                                  : tn_tensor_read(tensor, buffer.memory.data, buffer.memory.bytes);
}

static tn_status run_graph(struct run *run) {
  const struct partition *partition = run->partition;
  TN_TRY(take_inputs(run));
  TN_TRY(choose_graph(run));
  TN_TRY(supply_outputs(run));
  TN_TRY(tn_graph_run(run->context, run->graph, run->inputs, partition->inputs.count, run->outputs,
                      partition->outputs.count));
  TN_TRY(fetch_outputs(run));
  TN_TRY(tn_context_wait(run->context));
  for (uint32_t i = 0; i < partition->outputs.count; i++) {
    TN_TRY(deliver_output(run, i));
  }
  return TN_OK;
}

// The buffers are ONNX Runtime's again when this returns, so a device must be done with them.
static OrtStatus *run_in_scope(struct run *run) {
  struct pool pool = {run->ort, run->kernel};
  tn_status status = tn_scope_begin(run->context);
  if (status != TN_OK) {
    return ort_status(run->ort, status);
  }
  pool_enter(&pool);
  status = run_graph(run);
  OrtStatus *failure = ort_status(run->ort, status);
  if (failure) {
    (void)tn_context_wait(run->context);
  }
  (void)tn_scope_end(run->context);
  pool_leave();
  return failure;
}

OrtStatus *partition_compute(OrtNodeComputeInfo *info, void *state, OrtKernelContext *kernel) {
  (void)state;
  struct partition *partition = (struct partition *)info;
  struct engine *engine = partition->engine;
  struct worker *worker = NULL;
  struct arena arena = arena_make(engine->arena.platform);
  struct run run = {.partition = partition,
                    .ort = engine->ort,
                    .kernel = kernel,
                    .inputs = ARENA_NEW(&arena, tn_tensor *, partition->inputs.count),
                    .outputs = ARENA_NEW(&arena, tn_tensor *, partition->outputs.count),
                    .homeward = ARENA_NEW(&arena, tn_tensor *, partition->outputs.count),
                    .is_supplied = ARENA_NEW(&arena, bool, partition->outputs.count)};
  const tn_status status = arena.failed ? out_of_memory() : engine_take_worker(engine, &worker);
  OrtStatus *failure = ort_status(engine->ort, status);
  if (status == TN_OK) {
    worker->terminate = terminate.engine == engine ? terminate.flag : NULL;
    run.context = worker->context;
    failure = run_in_scope(&run);
    engine_return_worker(engine, worker);
  }
  arena_free(&arena);
  return failure;
}
