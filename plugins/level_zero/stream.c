// Streams. Commands gather in batches, each a command list that is submitted whole and then reused.
#include "stream.h"

#include "event.h"

enum {
  // A long run is submitted in parts, so that the device works while the host queues the rest.
  BATCH_COMMANDS = 64,
  SPARE_BATCHES = 16
};

// Staging memory that a batch holds until it has ended.
typedef struct loan {
  void *block;
  uint64_t bytes;
} loan;

typedef struct batch {
  struct batch *next;
  ze_command_list_handle_t list;
  lz_signal end;
  lz_event *end_event; // an immediate list has no fences
  uint32_t commands;
  uint32_t timed_commands; // those up to and including its last timestamp
  uint32_t loan_count;
  loan loans[BATCH_COMMANDS]; // at most one for each command
} batch;

struct lz_stream {
  gpu_stream gpu;
  lz_device *device;
  ze_command_queue_handle_t queue;
  ze_command_list_handle_t immediate;
  bool owns_queue;
  tn_status failure; // of a submission: work is missing, so nothing may follow
  char reason[256];
  batch *open;
  batch *oldest; // in flight
  batch *newest;
  batch *spare;
  uint32_t spare_count;
  lz_readings *readings; // since its last event
};

static void return_loans(const lz_stream *stream, batch *ended) {
  while (ended->loan_count != 0) {
    const loan *each = &ended->loans[--ended->loan_count];
    tn_pool_give(&stream->device->staging, each->block, each->bytes);
  }
}

static void destroy_batch(lz_stream *stream, batch *ended) {
  lz_device *device = stream->device;
  if (ended->end_event) {
    lz_event_give(device, ended->end_event);
  }
  if (ended->end.fence) {
    device->ze.zeFenceDestroy(ended->end.fence);
  }
  if (ended->list && !stream->immediate) {
    device->ze.zeCommandListDestroy(ended->list);
  }
  return_loans(stream, ended);
  tn_free(device->host, ended);
}

tn_status lz_stream_create_list(lz_stream *stream, ze_command_list_handle_t *out_list,
                                ze_fence_handle_t *out_fence) {
  lz_device *device = stream->device;
  const ze_command_list_desc_t list = {.stype = ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC,
                                       .commandQueueGroupOrdinal = device->queue_group};
  const ze_fence_desc_t fence = {.stype = ZE_STRUCTURE_TYPE_FENCE_DESC};
  TN_TRY(LZ_CALL(device, zeCommandListCreate, device->context, device->handle, &list, out_list));
  return LZ_CALL(device, zeFenceCreate, stream->queue, &fence, out_fence);
}

static tn_status equip_batch(lz_stream *stream, batch *fresh) {
  lz_device *device = stream->device;
  if (stream->immediate) {
    TN_TRY(lz_event_take(device, &fresh->end_event));
    fresh->list = stream->immediate;
    fresh->end.event = fresh->end_event->handle;
    return TN_OK;
  }
  return lz_stream_create_list(stream, &fresh->list, &fresh->end.fence);
}

static bool reset_batch(const lz_stream *stream, const batch *ended) {
  const lz_api *ze = &stream->device->ze;
  return stream->immediate ? ze->zeEventHostReset(ended->end.event) == ZE_RESULT_SUCCESS
                           : ze->zeFenceReset(ended->end.fence) == ZE_RESULT_SUCCESS &&
                                 ze->zeCommandListReset(ended->list) == ZE_RESULT_SUCCESS;
}

// Takes back the batches that have ended; with `wait`, all of them.
static void recycle(lz_stream *stream, bool wait) {
  while (stream->oldest && (wait || lz_signal_done(stream->device, stream->oldest->end))) {
    batch *ended = stream->oldest;
    stream->oldest = ended->next;
    if (lz_signal_wait(stream->device, ended->end) != TN_OK ||
        stream->spare_count == SPARE_BATCHES || !reset_batch(stream, ended)) {
      destroy_batch(stream, ended);
      continue;
    }
    return_loans(stream, ended);
    ended->commands = ended->timed_commands = 0;
    ended->next = stream->spare;
    stream->spare = ended;
    stream->spare_count++;
  }
}

static tn_status execute(lz_stream *stream, batch *full) {
  lz_device *device = stream->device;
  if (stream->immediate) {
    return LZ_CALL(device, zeCommandListAppendBarrier, full->list, full->end.event, 0, NULL);
  }
  TN_TRY(LZ_CALL(device, zeCommandListClose, full->list));
  return LZ_CALL(device, zeCommandQueueExecuteCommandLists, stream->queue, 1, &full->list,
                 full->end.fence);
}

static tn_status note_failure(lz_stream *stream, tn_status status) {
  const tn_host *host = stream->device->host;
  if (stream->failure == TN_OK) {
    stream->failure = status;
    (void)snprintf(stream->reason, sizeof stream->reason, "%s", host->last_error(host));
  }
  return status;
}

static tn_status submit(lz_stream *stream) {
  batch *full = stream->open;
  const tn_status status = execute(stream, full);
  if (status != TN_OK) {
    return note_failure(stream, status);
  }
  stream->open = full->next = NULL;
  *(stream->oldest ? &stream->newest->next : &stream->oldest) = full;
  stream->newest = full;
  return TN_OK;
}

// Leaves nothing in flight. What an immediate list was given has started, so it must be waited for.
static void drain(lz_stream *stream) {
  gpu_tape_end(&stream->device->gpu, stream);
  if (stream->open && stream->immediate) {
    (void)submit(stream);
  }
  recycle(stream, true);
  if (stream->open) {
    destroy_batch(stream, stream->open);
    stream->open = NULL;
  }
  lz_readings_drop(stream->device, stream->readings);
  stream->readings = NULL;
}

static tn_status check_health(const lz_stream *stream) {
  if (stream->device->lost) {
    return tn_fail(stream->device, TN_DEVICE_LOST, "the device is lost");
  }
  if (stream->failure != TN_OK) {
    return tn_fail(stream->device, stream->failure, "earlier work was refused: %s", stream->reason);
  }
  return TN_OK;
}

tn_status lz_stream_execute(lz_stream *stream, ze_command_list_handle_t list,
                            ze_fence_handle_t fence) {
  TN_TRY(check_health(stream));
  if (stream->open) {
    TN_TRY(submit(stream));
  }
  return LZ_CALL(stream->device, zeCommandQueueExecuteCommandLists, stream->queue, 1, &list, fence);
}

// Makes sure of an open batch with room for a command.
static tn_status make_room(lz_stream *stream) {
  lz_device *device = stream->device;
  TN_TRY(check_health(stream));
  if (stream->open && stream->open->commands == BATCH_COMMANDS) {
    TN_TRY(submit(stream));
  }
  if (stream->open) {
    return TN_OK;
  }
  recycle(stream, false);
  if (stream->spare) {
    stream->open = stream->spare;
    stream->spare = stream->spare->next;
    stream->spare_count--;
    return TN_OK;
  }
  batch *fresh = tn_calloc(device->host, 1, sizeof *fresh);
  if (!fresh) {
    return tn_out_of_memory(device);
  }
  const tn_status status = equip_batch(stream, fresh);
  if (status != TN_OK) {
    destroy_batch(stream, fresh);
    return status;
  }
  stream->open = fresh;
  return TN_OK;
}

static tn_status append_barrier(lz_stream *stream, ze_event_handle_t signal,
                                ze_event_handle_t *awaited) {
  TN_TRY(make_room(stream));
  stream->open->commands++;
  return LZ_CALL(stream->device, zeCommandListAppendBarrier, stream->open->list, signal,
                 awaited != NULL, awaited);
}

// A batch's first barrier also orders it after the application's own work on the queue.
tn_status lz_stream_next_launch(lz_stream *stream, ze_command_list_handle_t *out_list) {
  TN_TRY(append_barrier(stream, NULL, NULL));
  *out_list = stream->open->list;
  return TN_OK;
}

tn_status lz_stream_next(lz_stream *stream, ze_command_list_handle_t *out_list) {
  TN_TRY(gpu_flush(stream));
  return lz_stream_next_launch(stream, out_list);
}

// Whatever the stream is given next starts with a barrier, and so does its next event. That orders
// another plugin's command exactly as it does ours.
tn_status lz_export_queue(const tn_backend_call *call, tn_native *native) {
  ze_command_list_handle_t list = NULL;
  TN_TRY(lz_stream_next(call->stream, &list));
  native->kind = TN_ZE_COMMAND_LIST;
  native->handle = list;
  return TN_OK;
}

// The device may idle between two batches, which would count as the time of a step that lay in
// both. So a batch that is half full ends between two timestamps: one step's last, and the next
// one's first.
static tn_status submit_between_steps(lz_stream *stream) {
  const batch *open = stream->open;
  if (stream->failure != TN_OK || !open || open->commands < BATCH_COMMANDS / 2 ||
      open->timed_commands != open->commands) {
    return TN_OK;
  }
  return submit(stream);
}

// Like any command, a timestamp waits for the work before it only because of the barrier.
tn_status lz_queue_timestamp(const tn_backend_call *call, uint64_t *target) {
  lz_stream *stream = call->stream;
  ze_command_list_handle_t list = NULL;
  TN_TRY(lz_readings_reserve(stream->device, &stream->readings));
  TN_TRY(gpu_flush(stream));
  TN_TRY(submit_between_steps(stream));
  TN_TRY(lz_stream_next(stream, &list));
  stream->open->timed_commands = stream->open->commands;
  return lz_readings_append(stream->device, stream->readings, list, target);
}

tn_status lz_stream_stage(lz_stream *stream, uint64_t bytes, void **out_block) {
  TN_TRY(gpu_flush(stream));
  TN_TRY(make_room(stream));
  TN_TRY(tn_pool_take(&stream->device->staging, bytes, out_block));
  stream->open->loans[stream->open->loan_count++] = (loan){*out_block, bytes};
  return TN_OK;
}

static tn_status record(lz_stream *stream, lz_event **out_event) {
  TN_TRY(gpu_flush(stream));
  TN_TRY(lz_event_take(stream->device, out_event));
  gpu_watches_prune(&stream->device->gpu, &stream->gpu.watches);
  TN_TRY(gpu_watches_merge(&stream->device->gpu, &(*out_event)->watches, &stream->gpu.watches));
  TN_TRY(append_barrier(stream, (*out_event)->handle, NULL));
  TN_TRY(submit(stream));
  if (stream->readings) {
    (*out_event)->readings = stream->readings;
    stream->readings = NULL;
  }
  return TN_OK;
}

tn_status lz_record_event(const tn_backend_call *call, void **out_event) {
  lz_stream *stream = call->stream;
  lz_event *event = NULL;
  const tn_status status = record(stream, &event);
  if (status == TN_OK) {
    *out_event = event;
    return TN_OK;
  }
  // With no event to wait for, the host takes the stream's work to be over.
  note_failure(stream, status);
  drain(stream);
  if (event) {
    lz_event_give(stream->device, event);
  }
  return status;
}

tn_status lz_queue_wait(const tn_backend_call *call, void *event) {
  lz_stream *stream = call->stream;
  lz_event *awaited = event;
  TN_TRY(gpu_flush(stream));
  TN_TRY(gpu_watches_merge(&stream->device->gpu, &stream->gpu.watches, &awaited->watches));
  return append_barrier(stream, NULL, &awaited->handle);
}

static tn_status bind(lz_stream *stream, const tn_native *native) {
  lz_device *device = stream->device;
  if (!native) { // streams that share an engine would wait for each other
    const ze_command_queue_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                          .ordinal = device->queue_group,
                                          .index = device->next_engine++ % device->engines,
                                          .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS};
    stream->owns_queue = true;
    return LZ_CALL(device, zeCommandQueueCreate, device->context, device->handle, &desc,
                   &stream->queue);
  }
  stream->queue = strcmp(native->kind, TN_ZE_COMMAND_QUEUE) == 0 ? native->handle : NULL;
  stream->immediate = strcmp(native->kind, TN_ZE_IMMEDIATE_LIST) == 0 ? native->handle : NULL;
  stream->gpu.never_replays = stream->immediate != NULL;
  if (!stream->queue && !stream->immediate) {
    return tn_invalid(device,
                      "a stream must be a " TN_ZE_COMMAND_QUEUE " or a " TN_ZE_IMMEDIATE_LIST
                      " that is not null, but is a '%s'",
                      native->kind);
  }
  return TN_OK;
}

tn_status lz_create_stream(const tn_backend_call *call, const tn_native *native,
                           void **out_stream) {
  lz_stream *stream = tn_calloc(call->host, 1, sizeof *stream);
  if (!stream) {
    return tn_out_of_memory(call);
  }
  stream->device = call->backend_state;
  const tn_status status = bind(stream, native);
  if (status != TN_OK) {
    tn_free(call->host, stream);
    return status;
  }
  *out_stream = stream;
  return TN_OK;
}

void lz_destroy_stream(const tn_backend_call *call) {
  lz_stream *stream = call->stream;
  lz_device *device = stream->device;
  drain(stream); // a batch's fence comes a moment after its last event
  while (stream->spare) {
    batch *spare = stream->spare;
    stream->spare = spare->next;
    destroy_batch(stream, spare);
  }
  if (stream->owns_queue) {
    device->ze.zeCommandQueueDestroy(stream->queue);
  }
  gpu_stream_end(&device->gpu, &stream->gpu);
  tn_free(call->host, stream);
}
