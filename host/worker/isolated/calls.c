// Serves an isolated plugin's ops and kernels, and runs what has been prepared.
#include "isolated/desk.h"
#include "wire/internals.h"

#include <stdlib.h>

static tn_status take_call(struct desk *desk, struct wire_call *call, tn_tensor ***out_inputs) {
  wire_call(&desk->served->in, call);
  note_activity(desk->served->channel.header, call->op);
  return desk_tensors(desk, &call->inputs, out_inputs);
}

tn_status serve_infer(struct desk *desk) {
  struct wire_call call = {0};
  tn_tensor **inputs = NULL;
  TN_TRY(take_call(desk, &call, &inputs));
  return without_preamble(tni_infer(desk->context, &call, inputs, &desk->served->out), "): ");
}

static tn_status send_inline(void *arena, tn_tensor *tensor, struct wire_tensor *out_tensor) {
  *out_tensor = wire_tensor_dense(tn_tensor_describe(tensor), PLACE_INLINE);
  void *values = arena_new(arena, out_tensor->bytes, 1);
  TN_TRY(arena_status(arena));
  out_tensor->data = values;
  return tn_tensor_read(tensor, values, out_tensor->bytes);
}

tn_status serve_decompose(struct desk *desk) {
  struct served *served = desk->served;
  struct wire_call call = {0};
  tn_tensor **inputs = NULL;
  tn_graph *graph = NULL;
  TN_TRY(take_call(desk, &call, &inputs));
  tn_status status =
      tn_graph_from_decomposition(desk->context, call.op, inputs, call.inputs.count, call.attrs,
                                  call.attr_count, call.output_count, &graph);
  if (status != TN_OK) {
    return without_preamble(status == TN_UNSUPPORTED ? TN_DECLINED : status, ": ");
  }
  struct wire_graph described;
  status = wire_graph_of(&served->arena, graph, send_inline, &served->arena, &described);
  if (status == TN_OK) {
    wire_graph(&served->out, &described);
  }
  tn_graph_release(graph);
  return status;
}

static tn_status decline(const char *reason) {
  static const char start[] = "declined (";
  const size_t skipped = sizeof start - 1;
  return strncmp(reason, start, skipped) == 0
             ? fail(TN_DECLINED, "%.*s", (int)(strlen(reason) - skipped - 1), reason + skipped)
             : fail(TN_DECLINED, "in its worker it %s", reason);
}

// The application has asked the kernels that come before this one, so here too it has its turn.
static tn_status require_chosen(struct desk *desk, const tn_list *candidates, const char *kernel) {
  const char *reason = "is not asked";
  for (size_t i = tn_list_count(candidates); i-- > 0;) {
    const tn_candidate_info *candidate = tn_list_at(candidates, i);
    if (strcmp(candidate->plugin, desk->plugin) != 0 || strcmp(candidate->kernel, kernel) != 0 ||
        strcmp(candidate->backend, desk->backend) != 0) {
      continue;
    }
    if (candidate->flags & TN_CANDIDATE_CHOSEN) {
      wire_string(&desk->served->out, &candidate->implementation);
      return TN_OK;
    }
    reason = candidate->reason;
  }
  return decline(reason);
}

static tn_status prepare(struct desk *desk, const struct wire_call *call, tn_tensor *const *inputs,
                         const char *kernel, struct kept *kept) {
  kept->origin = strdup(arena_format(&desk->served->arena, "(%s/%s): ", desk->plugin, kernel));
  tn_list *candidates = NULL;
  tn_status status =
      tn_call_explain(desk->context, call->op, inputs, call->inputs.count, call->attrs,
                      call->attr_count, call->output_count, &candidates);
  if (status == TN_OK) {
    status = require_chosen(desk, candidates, kernel);
  }
  tn_list_release(candidates);
  TN_TRY(without_preamble(status == TN_NOT_FOUND ? TN_DECLINED : status, kept->origin));
  for (uint32_t i = 0; i < call->inputs.count; i++) {
    kept->tensors[i] = call->inputs.items[i].is_frozen ? inputs[i] : NULL;
    tn_tensor_retain(kept->tensors[i]);
  }
  const tn_op *op = NULL;
  TN_TRY(tn_op_find(tn_context_runtime(desk->context), call->op, &op));
  return tn_prepared_create(desk->context, op, inputs, call->inputs.count, call->attrs,
                            call->attr_count, call->output_count, &kept->prepared);
}

tn_status serve_prepare_kernel(struct desk *desk) {
  struct wire *in = &desk->served->in;
  uint64_t id = 0;
  struct wire_setting setting = {0};
  const char *kernel = NULL;
  struct wire_call call = {0};
  tn_tensor **inputs = NULL;
  WIRE(in, id);
  wire_setting(in, &setting);
  wire_string(in, &kernel);
  TN_TRY(take_call(desk, &call, &inputs));
  TN_TRY(desk_use(desk, &setting));
  struct kept *kept = kept_new(id, call.inputs.count);
  const tn_status status = kept ? prepare(desk, &call, inputs, kernel, kept) : out_of_memory();
  if (status != TN_OK) {
    kept_free(kept);
    return status;
  }
  return kept_add(kept);
}

static tn_status run_region(struct desk *desk, const struct kept *region, tn_tensor **inputs,
                            uint32_t input_count, tn_tensor **outputs, uint32_t output_count) {
  uint32_t given = 0; // its constants are in its graph
  for (uint32_t i = 0; i < input_count; i++) {
    inputs[given] = inputs[i];
    given += inputs[i] != NULL;
  }
  TN_TRY(
      desk_use(desk, &(struct wire_setting){region->backend, region->threads, region->fallback}));
  return tn_graph_run(desk->context, region->graph, inputs, given, outputs, output_count);
}

static tn_status run_kernel(struct desk *desk, const struct kept *call, tn_tensor **inputs,
                            tn_tensor **outputs) {
  for (uint32_t i = 0; i < call->tensor_count; i++) {
    inputs[i] = call->tensors[i] ? call->tensors[i] : inputs[i];
  }
  return without_preamble(tn_prepared_run(desk->context, call->prepared, inputs, outputs),
                          call->origin);
}

static tn_status send_output(struct channel *channel, tn_tensor *output, struct wire_tensor *sent) {
  *sent = wire_tensor_dense(tn_tensor_describe(output), PLACE_CHANNEL);
  TN_TRY(channel_reserve(channel, sent->bytes, &sent->where));
  return tn_tensor_read(output, channel->data + sent->where, sent->bytes);
}

// Making room for them may move the channel, so the tensors that lie in it go first.
static tn_status send_dynamic_outputs(struct desk *desk, tn_tensor *const *outputs,
                                      struct wire_tensors *sent) {
  for (uint32_t i = 0; i < sent->count; i++) {
    tn_tensor_retain(outputs[i]);
  }
  tn_status status = tn_scope_end(desk->context);
  desk_recall_channel(desk);
  for (uint32_t i = 0; i < sent->count; i++) {
    status =
        status == TN_OK ? send_output(&desk->served->channel, outputs[i], &sent->items[i]) : status;
    tn_tensor_release(outputs[i]);
  }
  wire_tensors(&desk->served->out, sent);
  (void)tn_scope_begin(desk->context);
  return status;
}

tn_status serve_run(struct desk *desk) {
  struct wire *in = &desk->served->in;
  uint64_t id = 0;
  struct wire_tensors given[2] = {{0}};
  tn_tensor **inputs = NULL;
  tn_tensor **outputs = NULL;
  const struct kept *kept = NULL;
  WIRE(in, id);
  wire_tensors(in, &given[0]);
  wire_tensors(in, &given[1]);
  TN_TRY(desk_tensors(desk, &given[0], &inputs));
  TN_TRY(desk_tensors(desk, &given[1], &outputs));
  TN_TRY(kept_find(id, &kept));
  if (kept->graph) {
    return run_region(desk, kept, inputs, given[0].count, outputs, given[1].count);
  }
  const bool is_dynamic = given[1].count != 0 && !outputs[0];
  TN_TRY(run_kernel(desk, kept, inputs, outputs));
  return is_dynamic ? send_dynamic_outputs(desk, outputs, &given[1]) : TN_OK;
}
