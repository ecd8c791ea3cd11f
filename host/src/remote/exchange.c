// Requests to a worker, and its replies.
#include "base/flags.h"
#include "remote/worker.h"

#include <descriptor.h>

enum { LONGEST_REPLY = 64 << 20, SENDING_PATIENCE_MS = 1000, SMALL_USES_BEFORE_TRIMMING = 256 };

// A send fails if the worker has gone. Waiting for its answer then finds that out.
static tn_status connect_channel(struct worker *worker, struct channel *channel) {
  int ends[2];
  *channel = NO_CHANNEL;
  if (!socket_pair(ends)) {
    return fail(TN_IO_ERROR, "cannot reach a worker: %s", system_error());
  }
  const uint64_t new_channel = 0;
  const tn_status status = channel_create(channel, ends[0]);
  if (status == TN_OK && message_send(ends[0], "", 1, channel->file, SENDING_PATIENCE_MS)) {
    (void)message_send(worker->process.socket, &new_channel, sizeof new_channel, ends[1],
                       SENDING_PATIENCE_MS);
  }
  descriptor_close(&ends[1]);
  return status;
}

static tn_status take_channel(struct worker *worker, struct pooled_channel **out_pooled) {
  lock(&worker->lock);
  struct pooled_channel *pooled = worker->idle;
  worker->idle = pooled ? pooled->next : NULL;
  unlock(&worker->lock);
  if (!pooled) {
    pooled = NEW(worker->runtime, struct pooled_channel);
    if (!pooled) {
      return out_of_memory();
    }
    const tn_status status = connect_channel(worker, &pooled->channel);
    if (status != TN_OK) {
      channel_close(&pooled->channel);
      DELETE(worker->runtime, pooled);
      return status;
    }
  }
  *out_pooled = pooled;
  return TN_OK;
}

tn_status exchange_begin(struct exchange *exchange, struct worker *worker) {
  *exchange = (struct exchange){.worker = worker, .arena = arena_make(&worker->runtime->platform)};
  TN_TRY(take_channel(worker, &exchange->pooled));
  exchange->channel = &exchange->pooled->channel;
  return TN_OK;
}

// One large call must not keep its memory for good, nor a run of them pay for it each time.
static void trim_if_oversized(struct pooled_channel *pooled) {
  struct channel *channel = &pooled->channel;
  pooled->small_uses = channel->used < channel->mapped / 16 ? pooled->small_uses + 1 : 0;
  if (pooled->small_uses == SMALL_USES_BEFORE_TRIMMING) {
    channel_trim(channel);
  }
}

void exchange_end(struct exchange *exchange) {
  struct worker *worker = exchange->worker;
  if (!worker) {
    return;
  }
  if (exchange->pooled) {
    trim_if_oversized(exchange->pooled);
    lock(&worker->lock);
    exchange->pooled->next = worker->idle;
    worker->idle = exchange->pooled;
    unlock(&worker->lock);
  }
  arena_free(&exchange->arena);
  worker_release(worker);
  exchange->worker = NULL;
}

struct wire *exchange_request(struct exchange *exchange) {
  exchange->channel->used = 0;
  exchange->out = wire_for_writing(&exchange->arena);
  return &exchange->out;
}

tn_status exchange_place(struct exchange *exchange, struct wire_tensor *tensor) {
  tensor->place = PLACE_CHANNEL;
  TN_TRY(channel_reserve(exchange->channel, tensor->bytes, &tensor->where));
  if (tensor->data && tensor->bytes != 0) {
    memcpy(exchange->channel->data + tensor->where, tensor->data, tensor->bytes);
  }
  return TN_OK;
}

static void pass_on_log(struct exchange *exchange) {
  const struct channel_header *header = exchange->channel->header;
  const size_t size = atomic_load(&header->log_size);
  char *log =
      size != 0 && size <= sizeof header->log ? arena_new(&exchange->arena, size + 1, 1) : NULL;
  if (!log) {
    return;
  }
  memcpy(log, header->log, size);
  for (const char *line = log; line < log + size; line += strlen(line) + 1) {
    if (*line >= '0' + TN_LOG_DEBUG && *line <= '0' + TN_LOG_ERROR) {
      log_message(exchange->worker->runtime, (uint32_t)(*line - '0'), "%s", line + 1);
    }
  }
}

// Only this side can tell that it is lost, and only a plugin's own function can decline.
static bool may_answer(enum request_kind kind, tn_status status) {
  return status == TN_DECLINED ? kind >= ASK_START && kind <= ASK_RUN : status != TN_WORKER_LOST;
}

static tn_status take_reply(struct exchange *exchange, enum request_kind kind) {
  struct channel *channel = exchange->channel;
  const struct channel_side *side = &channel->header->worker;
  const tn_status status = atomic_load(&side->code);
  const uint64_t changes = atomic_load(&channel->header->changes);
  if (changes > load_relaxed(&exchange->worker->changes)) {
    atomic_store(&exchange->worker->changes, changes);
  }
  pass_on_log(exchange);
  TN_TRY(channel_fetch(channel, side, LONGEST_REPLY, &exchange->arena, &exchange->in));
  if (status == TN_OK) {
    return TN_OK;
  }
  const char *message = NULL;
  wire_string(&exchange->in, &message);
  return plugin_status(fail(may_answer(kind, status) ? status : TN_FAILED, "%s",
                            *message ? message : tn_status_name(status)));
}

tn_status exchange_ask(struct exchange *exchange, enum request_kind kind) {
  TN_TRY(wire_status(&exchange->out));
  const tn_status status = exchange_post_and_wait(exchange, kind, exchange->pooled->number + 1);
  exchange->pooled->number += status == TN_OK;
  return status == TN_OK ? take_reply(exchange, kind) : status;
}

tn_status exchange_settings(struct exchange *exchange) {
  struct wire_settings settings = {0};
  TN_TRY(flags_as_variables(exchange->worker->runtime, &exchange->arena, &settings.items,
                            &settings.count));
  wire_settings(exchange_request(exchange), &settings);
  return exchange_ask(exchange, ASK_SETTINGS);
}

tn_status exchange_load(struct exchange *exchange, int descriptor, struct wire_load load) {
  wire_load(exchange_request(exchange), &load);
  TN_TRY(wire_status(&exchange->out));
  if (!message_send(exchange->channel->socket, "", 1, descriptor, SENDING_PATIENCE_MS)) {
    worker_end(exchange->worker, errno == EPIPE ? NULL : "could not be given a plugin's file");
  }
  return exchange_ask(exchange, ASK_LOAD);
}
