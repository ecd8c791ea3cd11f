// Prepares and runs an isolated plugin's kernels and regions.
//
// Tensors are copied into the channel and out again. So a worker can reach no memory of the
// application's, and an output is written only once its call has succeeded.
#include "call/binding.h"
#include "call/order.h"
#include "isolation/callbacks.h"

#include <stdio.h>

// A view whose gaps take more than this crosses faster as a dense copy.
enum { MOST_GAP_BYTES = 4096, IMPLEMENTATION_SIZE = 128 };

// The state of a kernel or a region. It has all that preparing takes besides the call, whose `run`
// gets the constants too. So any run can prepare it again, in a new worker.
struct remote_call {
  uint64_t id;
  _Atomic uint64_t worker;     // the serial of the last that has it
  const tn_kernel_def *kernel; // null for a region
  const char *backend;
  size_t structure_size;
  char implementation[IMPLEMENTATION_SIZE];
  char structure[]; // of a region
};

static const struct binding *binding_of(const tn_call *call) {
  return CONTAINER_OF(((const struct frame *)call->frame)->signature, struct binding, signature);
}

static tn_status send_preparation(struct proxy *proxy, struct exchange *exchange,
                                  const tn_call *call, struct remote_call *remote) {
  const struct setting *own = &binding_of(call)->setting;
  struct wire_setting setting = {remote->backend, call->threads, own->fallback || own->folding};
  struct wire_call described;
  TN_TRY(proxy_equip(proxy, exchange));
  TN_TRY(describe_call(proxy, exchange, call, &described));
  struct wire *out = exchange_request(exchange);
  WIRE(out, remote->id);
  wire_setting(out, &setting);
  if (remote->kernel) {
    wire_string(out, &remote->kernel->name);
    wire_call(out, &described);
  } else {
    wire_tensors(out, &described.inputs);
    wire_bytes(out, remote->structure, remote->structure_size);
  }
  TN_TRY(exchange_ask(exchange, remote->kernel ? ASK_PREPARE_KERNEL : ASK_PREPARE_REGION));
  const uint64_t serial = exchange->worker->serial;
  uint64_t holder = atomic_load(&remote->worker);
  while (holder < serial && !atomic_compare_exchange_weak(&remote->worker, &holder, serial)) {
  }
  return TN_OK;
}

static tn_status prepare_first(struct proxy *proxy, struct exchange *exchange, void *data) {
  const tn_call *call = data;
  struct remote_call *remote = call->state;
  const char *implementation = "";
  TN_TRY(send_preparation(proxy, exchange, call, remote));
  if (remote->kernel) {
    wire_string(&exchange->in, &implementation);
  }
  (void)snprintf(remote->implementation, sizeof remote->implementation, "%s%sin a worker",
                 implementation, *implementation ? ", " : "");
  return TN_OK;
}

static tn_status choose_layouts(const tn_call *call) {
  for (uint32_t i = 0; i < call->input_count; i++) {
    const enum operand_use use = operand_use_of(call, i);
    const tn_view *view = call->inputs[i];
    // Copying a written one back with its gaps would undo what others write there meanwhile.
    if (use == USE_WRITE || (use == USE_READ && wire_tensor_like(view, PLACE_UNKNOWN).bytes >
                                                    2 * dense_bytes(view) + MOST_GAP_BYTES)) {
      TN_TRY(host_make_dense(call, i));
    }
  }
  return TN_OK;
}

static tn_status prepare(tn_call *call, const tn_kernel_def *kernel, const struct wire *structure) {
  struct proxy *proxy = call->plugin_state;
  const struct binding *binding = binding_of(call);
  if (binding->space) {
    return fail(TN_DECLINED, "'%s' has device memory of its own, which a worker cannot share",
                binding->origin.backend);
  }
  if (proxy_has_given_up(proxy)) {
    return fail(TN_DECLINED, "its worker has ended too often, and is not started again");
  }
  TN_TRY(choose_layouts(call));
  struct remote_call *remote =
      memory_new(&proxy->runtime->platform, 1, sizeof *remote + structure->at);
  if (!remote) {
    return out_of_memory();
  }
  remote->id = next_serial(proxy->runtime);
  remote->kernel = kernel;
  remote->backend = binding->origin.backend;
  remote->structure_size = structure->at;
  memcpy(remote->structure, structure->at ? structure->bytes : "", structure->at);
  call->state = remote;
  call->implementation = remote->implementation;
  const tn_status status = proxy_ask(proxy, NULL, prepare_first, call);
  if (status != TN_OK) {
    proxy_destroy(call);
  }
  return status;
}

tn_status proxy_prepare_kernel(tn_call *call) {
  const struct proxy *proxy = call->plugin_state;
  TN_TRY(require_reachable_op(proxy->runtime, call->op));
  return prepare(call, call->data, &(struct wire){0});
}

tn_status proxy_prepare_region(tn_call *call, const struct wire *structure) {
  return prepare(call, NULL, structure);
}

void proxy_destroy(const tn_call *call) {
  struct proxy *proxy = call->plugin_state;
  struct remote_call *remote = call->state;
  proxy_forget(proxy, atomic_load(&remote->worker), remote->id);
  DELETE(proxy->runtime, remote);
}

static tn_status place_inputs(struct exchange *exchange, const tn_call *call,
                              struct wire_tensors *inputs) {
  for (uint32_t i = 0; i < inputs->count; i++) {
    const enum operand_use use = operand_use_of(call, i);
    if (use == USE_SHAPE) {
      inputs->items[i] = shape_stand_in(call->inputs[i]);
    } else if (use != USE_NONE && use != USE_CONSTANT) {
      inputs->items[i] = wire_tensor_like(call->inputs[i], PLACE_CHANNEL);
      TN_TRY(exchange_place(exchange, &inputs->items[i]));
    }
  }
  return TN_OK;
}

static tn_status place_outputs(struct exchange *exchange, const tn_call *call,
                               struct wire_tensors *outputs) {
  for (uint32_t i = 0; i < outputs->count; i++) {
    outputs->items[i] = wire_tensor_dense(call->outputs[i], PLACE_CHANNEL);
    outputs->items[i].data = NULL;
    TN_TRY(exchange_place(exchange, &outputs->items[i]));
  }
  return TN_OK;
}

// The size is the view's own, whatever the worker says.
static tn_status copy_out(struct channel *channel, uint64_t offset, const tn_view *view) {
  const uint64_t bytes = dense_bytes(view);
  TN_TRY(channel_reach(channel, offset, bytes));
  if (bytes != 0) {
    memcpy(view->data, channel->data + offset, bytes);
  }
  return TN_OK;
}

static tn_status take_dynamic_outputs(struct exchange *exchange, const tn_call *call) {
  struct wire *in = &exchange->in;
  struct wire_tensors outputs = {0};
  wire_tensors(in, &outputs);
  (void)wire_require(in, outputs.count == call->output_count);
  TN_TRY(wire_status(in));
  for (uint32_t i = 0; i < outputs.count; i++) {
    const struct wire_tensor *output = &outputs.items[i];
    const tn_view *view = call->outputs[i];
    (void)wire_require(in, output->dtype == view->dtype && output->rank == view->rank &&
                               wire_tensor_is_whole(output));
    TN_TRY(wire_status(in));
    TN_TRY(channel_reach(exchange->channel, output->where, output->bytes));
    TN_TRY(host_allocate_output(call, i, output->shape, &view));
    TN_TRY(copy_out(exchange->channel, output->where, view));
  }
  return TN_OK;
}

static tn_status take_results(struct exchange *exchange, const tn_call *call,
                              const struct wire_tensors *inputs,
                              const struct wire_tensors *outputs) {
  for (uint32_t i = 0; i < inputs->count; i++) {
    if (operand_use_of(call, i) == USE_WRITE) {
      TN_TRY(copy_out(exchange->channel, inputs->items[i].where, call->inputs[i]));
    }
  }
  if (outputs->count != 0 && outputs->items[0].place == PLACE_ABSENT) {
    return take_dynamic_outputs(exchange, call);
  }
  for (uint32_t i = 0; i < outputs->count; i++) {
    TN_TRY(copy_out(exchange->channel, outputs->items[i].where, call->outputs[i]));
  }
  return TN_OK;
}

static tn_status run(struct proxy *proxy, struct exchange *exchange, void *data) {
  const tn_call *call = data;
  const struct signature *signature = &binding_of(call)->signature;
  struct remote_call *remote = call->state;
  if (atomic_load(&remote->worker) != exchange->worker->serial) {
    TN_TRY(send_preparation(proxy, exchange, call, remote));
  }
  struct wire_tensor *all = ARENA_NEW(&exchange->arena, struct wire_tensor,
                                      (size_t)signature->given_count + call->output_count);
  TN_TRY(arena_status(&exchange->arena));
  struct wire_tensors inputs = {all, signature->given_count};
  struct wire_tensors outputs = {all + inputs.count, call->output_count};
  struct wire *out = exchange_request(exchange);
  TN_TRY(place_inputs(exchange, call, &inputs));
  TN_TRY(signature->op_flags & TN_OP_DYNAMIC ? TN_OK : place_outputs(exchange, call, &outputs));
  WIRE(out, remote->id);
  wire_tensors(out, &inputs);
  wire_tensors(out, &outputs);
  TN_TRY(exchange_ask(exchange, ASK_RUN));
  if (load_relaxed(&proxy->deaths) != 0 && !atomic_load(&exchange->worker->has_ended)) {
    atomic_store(&proxy->deaths, 0);
  }
  return take_results(exchange, call, &inputs, &outputs);
}

tn_status proxy_run(const tn_call *call) {
  return proxy_ask(call->plugin_state, call, run, (void *)call);
}
