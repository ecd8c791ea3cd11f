// Saves what a run overwrites in its variables, so that a failure can put it back.
//
// The op's schema says which elements those are. Runs that follow a pattern, such as one position
// in each head of a cache, are saved by one strided copy.
#include "graph/undo.h"

#include "call/execute.h"
#include "call/frame.h"

// A part costs about as much as copying this many bytes would. A few are always worth it.
enum { PART_BYTES = 1024, FEW_PARTS = 64 };

// Takes a footprint from a schema.
struct collector {
  tn_footprint footprint;
  struct undo_log *log;
  const tn_platform *platform;
  const tn_view *whole;
  int64_t first, length; // the latest run, which the next may lengthen
  tn_status status;
};

static bool extends(struct runs *runs, int64_t first, int64_t length) {
  const int64_t stride = runs->count == 1 ? first - runs->first : runs->stride;
  if (length != runs->length || stride < length || first != runs->first + runs->count * stride) {
    return false;
  }
  runs->stride = stride;
  runs->count++;
  return true;
}

static tn_status close_run(struct collector *collector) {
  struct undo_log *log = collector->log;
  const size_t count = log->footprint.count;
  const struct runs run = {collector->first, collector->length, 1, collector->length};
  if (run.length == 0 ||
      (count != 0 && extends(&log->footprint.items[count - 1], run.first, run.length))) {
    return TN_OK;
  }
  if (count >= FEW_PARTS && count * PART_BYTES >= dense_bytes(collector->whole)) {
    return TN_DECLINED;
  }
  return vector_push(collector->platform, &log->footprint, run) ? TN_OK : out_of_memory();
}

static void add_run(const tn_footprint *footprint, int64_t first, int64_t count) {
  struct collector *collector = footprint->frame;
  if (collector->status != TN_OK) {
    return;
  }
  if (first < 0 || count < 0 || first > collector->whole->count - count) {
    collector->status = fail(TN_BAD_PLUGIN, "its footprint lies outside its output");
    return;
  }
  if (first != collector->first + collector->length) {
    collector->status = close_run(collector);
    collector->first = first;
    collector->length = 0;
  }
  collector->length += count;
}

// The inputs of a call of `footprint`. Only those that it reads have data.
struct footprint_inputs {
  tn_view views[MOST_FOOTPRINT_INPUTS];
  const tn_view *pointers[MOST_FOOTPRINT_INPUTS];
  tn_tensor *copies[MOST_FOOTPRINT_INPUTS]; // of those that were strided
};

static tn_status take_input(tn_context *context, struct footprint_inputs *inputs, uint32_t slot,
                            tn_tensor *tensor) {
  if (!is_dense(&tensor->layout.view)) {
    TN_TRY(dense_copy(context, NULL, tensor, &inputs->copies[slot]));
    tensor = inputs->copies[slot];
  }
  inputs->views[slot] = tensor->layout.view;
  return tensor_host_data(&context->workspace, tensor, &inputs->views[slot].data);
}

static tn_status take_inputs(tn_context *context, const struct update *update, uint64_t reads,
                             tn_tensor *const *values, struct footprint_inputs *inputs) {
  for (uint32_t i = 0; i < update->signature->given_count; i++) {
    if (update->inputs[i] < 0) {
      continue;
    }
    inputs->views[i] = update->signature->inputs[i].layout.view;
    inputs->views[i].data = NULL;
    inputs->pointers[i] = &inputs->views[i];
    if (reads >> i & 1) {
      TN_TRY(take_input(context, inputs, i, values[update->inputs[i]]));
    }
    inputs->views[i].tensor = NULL;
  }
  return TN_OK;
}

static tn_status collect(tn_context *context, struct undo_log *log, const struct update *update,
                         const struct schema *schema, const tn_view *const *inputs) {
  struct collector collector = {
      .footprint = {sizeof(tn_footprint), update->output, add_run, &collector},
      .log = log,
      .platform = &context->runtime->platform,
      .whole = update->signature->output_views[update->output]};
  struct frame frame;
  frame_for_query(&frame, context, schema, update->signature);
  frame.call.inputs = inputs;
  log->footprint.count = 0;
  error_deliver();
  TN_TRY(plugin_status(schema->def.footprint(&frame.call, &collector.footprint)));
  TN_TRY(collector.status);
  return close_run(&collector);
}

tn_status undo_find_footprint(tn_context *context, struct undo_log *log,
                              const struct update *update, tn_tensor *const *values) {
  if (!update->signature) {
    return TN_DECLINED;
  }
  const struct schema *schema = snapshot_op(context->snapshot, update->signature->op)->schema;
  assert(schema && schema->def.footprint); // the plan is current
  struct footprint_inputs inputs = {0};
  tn_status status = take_inputs(context, update, schema->def.footprint_reads, values, &inputs);
  if (status == TN_OK) {
    status = collect(context, log, update, schema, inputs.pointers);
  }
  for (uint32_t i = 0; i < update->signature->given_count; i++) {
    tensor_release(inputs.copies[i]);
  }
  return status;
}

static tn_status save_runs(tn_context *context, struct saved_part *part, tn_tensor *variable,
                           const struct runs *runs) {
  const tn_dtype dtype = variable->layout.view.dtype;
  struct layout layout;
  int64_t dims[4];
  TN_TRY(layout_init(&layout, dims, dtype, 2, (const int64_t[]){runs->count, runs->length},
                     (const int64_t[]){runs->stride, 1}));
  TN_TRY(tensor_new_view(context->workspace.pool, variable, &layout,
                         runs->first * (int64_t)TN_DTYPE_SIZE(dtype), &part->place));
  const tn_status status = dense_copy(context, part->space, part->place, &part->values);
  if (status != TN_OK) {
    tensor_release(part->place);
  }
  return status;
}

tn_status undo_save(tn_context *context, struct undo_log *log, struct space *space,
                    tn_tensor *variable, uint32_t input) {
  assert(is_dense(&variable->layout.view));
  for (size_t i = 0; i < log->footprint.count; i++) {
    if (!vector_room(&context->runtime->platform, &log->parts)) {
      return out_of_memory();
    }
    struct saved_part part = {.space = space, .input = input};
    TN_TRY(save_runs(context, &part, variable, &log->footprint.items[i]));
    log->parts.items[log->parts.count++] = part;
  }
  return TN_OK;
}

tn_status undo_restore(tn_context *context, const struct saved_part *part) {
  return copy_into_supplied(context, part->space, part->place, part->values);
}

void undo_clear(struct undo_log *log) {
  for (size_t i = 0; i < log->parts.count; i++) {
    tensor_release(log->parts.items[i].place);
    tensor_release(log->parts.items[i].values);
  }
  log->parts.count = 0;
}

void undo_free(tn_runtime *runtime, struct undo_log *log) {
  assert(log->parts.count == 0);
  DELETE(runtime, log->parts.items);
  DELETE(runtime, log->footprint.items);
}
