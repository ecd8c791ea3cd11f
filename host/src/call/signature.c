// Checks a call against its schema, and infers its outputs.
#include "call/signature.h"

#include "call/frame.h"
#include "call/order.h"

static void describe(struct text *text, const struct atom *op, uint32_t count, const void *inputs,
                     const tn_view *(*view_at)(const void *inputs, uint32_t index)) {
  enum { MOST_SHOWN = 8 };
  text_clear(text);
  text_add(text, "%s(", op->text);
  for (uint32_t i = 0; i < count && i < MOST_SHOWN; i++) {
    text_add(text, "%s", i ? ", " : "");
    text_add_view(text, view_at(inputs, i));
  }
  text_add(text, "%s)", count > MOST_SHOWN ? ", ..." : "");
}

static const tn_view *argument_view(const void *inputs, uint32_t index) {
  const struct layout *layout = ((const struct argument *)inputs)[index].layout;
  return layout ? &layout->view : NULL;
}

static const tn_view *operand_view(const void *inputs, uint32_t index) {
  const struct operand *operand = (const struct operand *)inputs + index;
  return operand->present ? &operand->layout.view : NULL;
}

void describe_request(struct text *text, const struct request *request) {
  describe(text, request->op, request->input_count, request->inputs, argument_view);
}

void describe_signature(struct text *text, const struct signature *signature) {
  describe(text, signature->op, signature->given_count, signature->inputs, operand_view);
}

static tn_status check_count(const char *what, const tn_port *ports, uint32_t port_count,
                             uint32_t count) {
  const bool variadic = port_count != 0 && (ports[port_count - 1].flags & TN_PORT_VARIADIC);
  const uint32_t most = variadic ? MAX_PORTS : port_count;
  if (count > most) {
    return invalid("it has at most %u %s%s, not %u", most, what, most == 1 ? "" : "s", count);
  }
  for (uint32_t i = count; i < port_count; i++) {
    if (!(ports[i].flags & TN_PORT_OPTIONAL)) {
      return invalid("%s '%s' is missing", what, ports[i].name);
    }
  }
  return TN_OK;
}

tn_status signature_check_counts(const tn_op_def *op, uint32_t input_count, uint32_t output_count) {
  TN_TRY(check_count("input", op->inputs, op->input_count, input_count));
  return check_count("output", op->outputs, op->output_count, output_count);
}

// Raises `revision` to the one that has the port, with that type.
static tn_status check_type(const char *what, const tn_port *port, tn_dtype dtype,
                            uint32_t *revision) {
  *revision = port->revision > *revision ? port->revision : *revision;
  if (port_takes(port, dtype, revision)) {
    return TN_OK;
  }
  struct text allowed;
  text_clear(&allowed);
  text_add_types(&allowed, port->types);
  for (uint32_t i = 0; i < port->addition_count; i++) {
    if (port->additions[i].types) {
      text_add(&allowed, ", or ");
      text_add_types(&allowed, port->additions[i].types);
    }
  }
  return invalid("%s '%s' has the wrong type: it must be %s, not %s", what, port->name,
                 allowed.data, tn_dtype_name(dtype));
}

static tn_status check_input(const tn_op_def *op, const struct request *request, uint32_t slot,
                             uint32_t *revision) {
  const tn_port *port = port_at(op->inputs, op->input_count, slot);
  const struct layout *layout = request->inputs[slot].layout;
  if (!layout) {
    return (port->flags & (TN_PORT_OPTIONAL | TN_PORT_VARIADIC)) == TN_PORT_OPTIONAL
               ? TN_OK
               : invalid("input '%s' is missing", port->name);
  }
  TN_TRY(check_type("input", port, layout->view.dtype, revision));
  if (port->group == 0) {
    return TN_OK;
  }
  for (uint32_t i = 0; i < slot && i < op->input_count; i++) {
    const struct layout *other = request->inputs[i].layout;
    if (other && op->inputs[i].group == port->group && other->view.dtype != layout->view.dtype) {
      return invalid("inputs '%s' and '%s' must have the same type, not %s and %s",
                     op->inputs[i].name, port->name, tn_dtype_name(other->view.dtype),
                     tn_dtype_name(layout->view.dtype));
    }
  }
  return TN_OK;
}

static tn_status allocate(struct signature *signature, struct arena *arena,
                          const struct request *request, uint32_t slots) {
  *signature =
      (struct signature){.arena = arena,
                         .op = request->op,
                         .given_count = request->input_count,
                         .input_count = slots,
                         .output_count = request->output_count,
                         .inputs = ARENA_NEW(arena, struct operand, slots),
                         .outputs = ARENA_NEW(arena, struct result, request->output_count),
                         .input_views = ARENA_NEW(arena, const tn_view *, slots),
                         .output_views = ARENA_NEW(arena, const tn_view *, request->output_count)};
  return arena_status(arena);
}

static tn_status keep_layout(struct arena *arena, struct layout *copy,
                             const struct layout *source) {
  int64_t *dims = ARENA_NEW(arena, int64_t, 2 * (size_t)source->view.rank);
  if (!dims) {
    return out_of_memory();
  }
  layout_copy(copy, dims, source);
  copy->view.flags &= TN_VIEW_DENSE;
  copy->view.data = copy->view.tensor = NULL;
  return TN_OK;
}

static tn_status make_dense_view(struct arena *arena, struct operand *operand) {
  int64_t *dims = ARENA_NEW(arena, int64_t, 2 * (size_t)operand->layout.view.rank);
  if (!dims) {
    return out_of_memory();
  }
  layout_init_dense(&operand->kernel_layout, dims, &operand->layout.view);
  return TN_OK;
}

// The value is copied, since later calls are compared with it.
static tn_status copy_value(struct arena *arena, tn_context *context, struct operand *operand,
                            tn_tensor *tensor) {
  TN_TRY(make_dense_view(arena, operand));
  tn_view *view = &operand->kernel_layout.view;
  view->flags |= operand->constant ? TN_VIEW_CONSTANT : 0;
  view->data = arena_new(arena, dense_bytes(view), 1);
  TN_TRY(arena_status(arena));
  return tensor_read(&context->workspace, tensor, view->data, dense_bytes(view));
}

tn_status signature_set_kernel_view(struct arena *arena, tn_context *context,
                                    struct operand *operand, tn_tensor *tensor, bool strided) {
  const bool has_values = !(operand->port & TN_PORT_SHAPE_ONLY);
  operand->kernel_layout = operand->layout;
  operand->skipped = false;
  operand->densify = has_values && !strided && !is_dense(&operand->layout.view);
  if (operand->densify) {
    TN_TRY(make_dense_view(arena, operand));
  }
  if (operand->constant && has_values) {
    if (operand->densify) {
      TN_TRY(tensor_dense_constant(&context->workspace, tensor, &tensor));
    }
    operand->kernel_layout.view.flags |= TN_VIEW_CONSTANT;
    operand->kernel_layout.view.tensor = tensor;
    TN_TRY(tensor_host_data(&context->workspace, tensor, &operand->kernel_layout.view.data));
  }
  return TN_OK;
}

tn_status signature_set_kernel_views(struct signature *signature, tn_context *context,
                                     const struct argument *inputs, bool strided) {
  for (uint32_t i = 0; i < signature->given_count; i++) {
    struct operand *operand = &signature->inputs[i];
    if (operand->present && !(operand->port & TN_PORT_VALUE)) {
      TN_TRY(signature_set_kernel_view(signature->arena, context, operand, inputs[i].tensor,
                                       strided && !(operand->port & TN_PORT_DENSE)));
    }
  }
  return TN_OK;
}

static tn_status add_operand(struct signature *signature, tn_context *context, uint32_t slot,
                             const struct argument *argument, uint32_t port) {
  struct operand *operand = &signature->inputs[slot];
  if (!argument->layout) {
    return TN_OK;
  }
  operand->present = true;
  operand->port = port;
  operand->constant = argument->constant;
  operand->identity =
      argument->constant ? identity_of(argument->tensor) : plain_tag(context->runtime);
  operand->offset = argument->constant ? argument->tensor->offset : 0;
  signature->input_views[slot] = &operand->kernel_layout.view;
  TN_TRY(keep_layout(signature->arena, &operand->layout, argument->layout));
  return port & TN_PORT_VALUE ? copy_value(signature->arena, context, operand, argument->tensor)
                              : TN_OK;
}

static struct signature *inferring(const tn_call *call) {
  const struct frame *frame = call->frame;
  return frame->phase == PHASE_INFER ? frame->signature : NULL;
}

static tn_status set_result(struct signature *signature, uint32_t index, tn_dtype dtype,
                            uint32_t rank, const int64_t *shape, const int64_t *strides) {
  struct result *result = &signature->outputs[index];
  int64_t *dims = ARENA_NEW(signature->arena, int64_t, rank <= TN_MAX_RANK ? 2 * rank : 0);
  TN_TRY(arena_status(signature->arena));
  const bool dynamic = (signature->op_flags & TN_OP_DYNAMIC) && rank <= TN_MAX_RANK && shape;
  if (dynamic) { // a size of -1 is checked as 0, and then put back
    int64_t known[TN_MAX_RANK];
    for (uint32_t axis = 0; axis < rank; axis++) {
      known[axis] = shape[axis] == -1 ? 0 : shape[axis];
    }
    TN_TRY(layout_init(&result->layout, dims, dtype, rank, known, strides));
    memcpy(dims, shape, rank * sizeof *dims);
  } else {
    TN_TRY(layout_init(&result->layout, dims, dtype, rank, shape, strides));
  }
  signature->output_views[index] = &result->layout.view;
  return TN_OK;
}

tn_status host_set_output(const tn_call *call, uint32_t index, tn_dtype dtype, uint32_t rank,
                          const int64_t *shape) {
  REQUIRE(call);
  struct signature *signature = inferring(call);
  if (!signature || (signature->op_flags & TN_OP_VIEW)) {
    return fail(TN_WRONG_STATE, "set_output is for the infer function of an op that is no view");
  }
  return index < signature->output_count ? set_result(signature, index, dtype, rank, shape, NULL)
                                         : TN_OK;
}

tn_status host_set_view(const tn_call *call, uint32_t index, uint32_t rank, const int64_t *shape,
                        const int64_t *strides, int64_t offset) {
  REQUIRE(call);
  struct signature *signature = inferring(call);
  if (!signature || !(signature->op_flags & TN_OP_VIEW)) {
    return fail(TN_WRONG_STATE, "set_view is for the infer function of a view op");
  }
  if (index >= signature->output_count) {
    return TN_OK;
  }
  const struct layout *source = &signature->inputs[0].kernel_layout;
  struct result *result = &signature->outputs[index];
  TN_TRY(set_result(signature, index, source->view.dtype, rank, shape, strides));
  if (result->layout.view.count == 0) {
    return TN_OK;
  }
  TN_TRY(offset_in_bytes(source->view.dtype, offset, &result->offset));
  const bool inside = result->offset + result->layout.low >= source->low &&
                      result->offset + result->layout.high <= source->high;
  return inside ? TN_OK : invalid("the view reaches outside its input");
}

tn_status host_need_revision(const tn_call *call, uint32_t revision) {
  REQUIRE(call);
  struct signature *signature = inferring(call);
  if (!signature) {
    return fail(TN_WRONG_STATE, "need_revision is for an op's infer function");
  }
  signature->revision = revision > signature->revision ? revision : signature->revision;
  return TN_OK;
}

static tn_status infer(struct signature *signature, tn_context *context,
                       const struct schema *schema, uint32_t threads) {
  const tn_op_def *op = &schema->def;
  struct frame frame = {.phase = PHASE_INFER, .context = context, .signature = signature};
  frame.call = call_of(signature, schema->module, NULL, threads);
  frame.call.outputs = NULL;
  frame.call.data = op->data;
  frame.call.frame = &frame;
  if (op->infer) {
    TN_TRY(plugin_status(op->infer(&frame.call)));
  }
  for (uint32_t i = 0; i < signature->output_count; i++) {
    const tn_view *like = op->infer ? NULL : signature->input_views[0];
    if (like) {
      TN_TRY(set_result(signature, i, like->dtype, like->rank, like->shape, NULL));
    }
    if (!signature->output_views[i]) {
      return fail(TN_BAD_PLUGIN, "the schema's infer function did not set output %u", i);
    }
    const tn_port *port = port_at(op->outputs, op->output_count, i);
    TN_TRY(check_type("output", port, signature->output_views[i]->dtype, &signature->revision));
    signature->outputs[i].updates = port->updates <= signature->given_count ? port->updates : 0;
  }
  return TN_OK;
}

static void allow_orders(struct signature *signature, const struct request *request) {
  for (uint32_t i = 0; i < signature->output_count && i < 64; i++) {
    struct result *result = &signature->outputs[i];
    result->may_be_ordered = (request->orderable >> i & 1) && result->updates == 0 &&
                             !(signature->op_flags & TN_OP_DYNAMIC);
  }
}

static tn_status build(struct signature *signature, struct arena *arena, tn_context *context,
                       const struct schema *schema, const struct request *request) {
  const tn_op_def *op = &schema->def;
  TN_TRY(signature_check_counts(op, request->input_count, request->output_count));
  const uint32_t slots =
      request->input_count > op->input_count ? request->input_count : op->input_count;
  TN_TRY(allocate(signature, arena, request, slots));
  signature->op_flags = op->flags;
  signature->revision = op->first_revision;
  signature->has_effects = has_effects(schema);
  signature->compatibility_id = schema->compatibility_id;
  signature->attr_count = op->attr_count;
  for (uint32_t i = 0; i < request->input_count; i++) {
    const tn_port *port = port_at(op->inputs, op->input_count, i);
    TN_TRY(check_input(op, request, i, &signature->revision));
    TN_TRY(add_operand(signature, context, i, &request->inputs[i], port->flags));
  }
  TN_TRY(attrs_copy(arena, request->attrs, &signature->given_attrs));
  TN_TRY(attrs_resolve(arena, schema, signature->given_attrs, &signature->attrs,
                       &signature->revision));
  TN_TRY(signature_set_kernel_views(signature, context, request->inputs, true));
  TN_TRY(infer(signature, context, schema, request->setting.threads));
  allow_orders(signature, request);
  return order_reshape(signature, request);
}

tn_status signature_build(struct signature *signature, struct arena *arena, tn_context *context,
                          struct schema *schema, const struct request *request) {
  if (!load_relaxed(&schema->used)) {
    store_relaxed(&schema->used, true);
  }
  const tn_status status = build(signature, arena, context, schema, request);
  if (status == TN_OK) {
    return TN_OK;
  }
  struct text call;
  describe_request(&call, request);
  return fail_within(status == TN_DECLINED ? TN_INVALID_ARGUMENT : status, "%s", call.data);
}

tn_status signature_of_region(struct signature *signature, struct arena *arena, tn_context *context,
                              const struct request *request, const struct result *outputs) {
  TN_TRY(allocate(signature, arena, request, request->input_count));
  for (uint32_t i = 0; i < request->input_count; i++) {
    TN_TRY(add_operand(signature, context, i, &request->inputs[i], 0));
  }
  for (uint32_t i = 0; i < request->output_count; i++) {
    const tn_view *view = &outputs[i].layout.view;
    signature->outputs[i].updates = outputs[i].updates;
    TN_TRY(set_result(signature, i, view->dtype, view->rank, view->shape, NULL));
  }
  allow_orders(signature, request);
  return TN_OK;
}
