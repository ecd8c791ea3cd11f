// How the inputs of a call or a region get to a worker.
#include "isolation/operands.h"

#include "call/frame.h"
#include "tensor/attachment.h"

enum { MOST_INLINE_BYTES = 256 };

// That a worker has a run of a constant's bytes. It is attached to the constant's storage, so the
// worker forgets them when the application does.
struct sent_constant {
  struct proxy *proxy;
  uint64_t id;
  _Atomic uint64_t worker; // its serial
};

enum operand_use operand_use_of(const tn_call *call, uint32_t index) {
  const struct frame *frame = call->frame;
  const struct operand *operand = &frame->signature->inputs[index];
  if (!operand->present) {
    return USE_NONE;
  }
  if (operand->port & TN_PORT_SHAPE_ONLY) {
    return USE_SHAPE;
  }
  if (operand->port & TN_PORT_WRITE) {
    return USE_WRITE;
  }
  if (operand->constant) {
    return USE_CONSTANT;
  }
  return operand->port & TN_PORT_VALUE ? USE_VALUE : USE_READ;
}

static void forget_constant(const tn_host *host, void *data) {
  struct sent_constant *sent = data;
  (void)host;
  proxy_forget(sent->proxy, atomic_load(&sent->worker), sent->id);
  DELETE(sent->proxy->runtime, sent);
}

static tn_status find_record(struct proxy *proxy, struct storage *storage,
                             const struct wire_tensor *tensor, struct sent_constant **out_sent) {
  const uint64_t run[] = {(uintptr_t)tensor->data, tensor->bytes, tensor->dtype};
  const struct attachment_key key = {proxy->module, NULL, run, sizeof run};
  void *sent = attachment_find(storage, &key);
  if (!sent) {
    struct sent_constant *made = sent = NEW(proxy->runtime, struct sent_constant);
    if (!made) {
      return out_of_memory();
    }
    made->proxy = proxy;
    made->id = next_serial(proxy->runtime);
    TN_TRY(attachment_add(storage, &key, forget_constant, &sent));
  }
  *out_sent = sent;
  return TN_OK;
}

static tn_status send_run(struct exchange *exchange, uint64_t id,
                          const struct wire_tensor *tensor) {
  struct wire_tensor run = {.is_frozen = true,
                            .dtype = tensor->dtype,
                            .rank = 1,
                            .bytes = tensor->bytes,
                            .data = tensor->data,
                            .shape = {(int64_t)(tensor->bytes / TN_DTYPE_SIZE(tensor->dtype))},
                            .strides = {1}};
  struct wire *out = exchange_request(exchange);
  TN_TRY(exchange_place(exchange, &run));
  WIRE(out, id);
  wire_tensor(out, &run);
  const tn_status status = exchange_ask(exchange, ASK_KEEP_CONSTANT);
  channel_trim(exchange->channel);
  return status;
}

static tn_status describe_constant(struct proxy *proxy, struct exchange *exchange,
                                   const tn_view *view, struct wire_tensor *out_tensor) {
  *out_tensor = wire_tensor_like(view, PLACE_INLINE);
  out_tensor->is_frozen = true;
  if (out_tensor->bytes <= MOST_INLINE_BYTES || !view->tensor ||
      !(tag_of(view->tensor) & TAG_FROZEN)) {
    return TN_OK;
  }
  struct sent_constant *sent = NULL;
  TN_TRY(find_record(proxy, view->tensor->storage, out_tensor, &sent));
  const uint64_t serial = exchange->worker->serial;
  uint64_t holder = atomic_load(&sent->worker);
  if (holder != serial) {
    TN_TRY(send_run(exchange, sent->id, out_tensor));
    while (holder < serial && !atomic_compare_exchange_weak(&sent->worker, &holder, serial)) {
    }
  }
  out_tensor->place = PLACE_CONSTANT;
  out_tensor->where = sent->id;
  return TN_OK;
}

struct wire_tensor shape_stand_in(const tn_view *view) {
  struct wire_tensor tensor = wire_tensor_dense(view, PLACE_UNKNOWN);
  memset(tensor.strides, 0, sizeof tensor.strides);
  tensor.bytes = view->count != 0 ? TN_DTYPE_SIZE(view->dtype) : 0;
  return tensor;
}

tn_status describe_operand(struct proxy *proxy, struct exchange *exchange, const tn_view *view,
                           enum operand_use use, struct wire_tensor *out_tensor) {
  switch (use) {
  case USE_NONE:
    *out_tensor = (struct wire_tensor){.place = PLACE_ABSENT};
    return TN_OK;
  case USE_CONSTANT:
    return describe_constant(proxy, exchange, view, out_tensor);
  case USE_SHAPE:
    *out_tensor = shape_stand_in(view);
    return TN_OK;
  default:
    *out_tensor = wire_tensor_like(view, use == USE_VALUE ? PLACE_INLINE : PLACE_UNKNOWN);
    return TN_OK;
  }
}

tn_status describe_operands(struct proxy *proxy, struct exchange *exchange, const tn_call *call,
                            struct wire_tensors *out_tensors) {
  const uint32_t count = ((const struct frame *)call->frame)->signature->given_count;
  *out_tensors =
      (struct wire_tensors){ARENA_NEW(&exchange->arena, struct wire_tensor, count), count};
  TN_TRY(arena_status(&exchange->arena));
  for (uint32_t i = 0; i < count; i++) {
    TN_TRY(describe_operand(proxy, exchange, call->inputs[i], operand_use_of(call, i),
                            &out_tensors->items[i]));
  }
  return TN_OK;
}

tn_status describe_call(struct proxy *proxy, struct exchange *exchange, const tn_call *call,
                        struct wire_call *out_call) {
  const struct attrs attrs = ((const struct frame *)call->frame)->signature->given_attrs;
  *out_call = (struct wire_call){.op = call->op,
                                 .attrs = attrs.items,
                                 .attr_count = attrs.count,
                                 .output_count = call->output_count};
  return describe_operands(proxy, exchange, call, &out_call->inputs);
}
