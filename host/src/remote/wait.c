// Waits for a worker's reply, its end, or the deadline.
#include "base/clock.h"
#include "base/flags.h"
#include "remote/worker.h"

#include <inttypes.h>
#include <plain.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>

// A small call is answered sooner than a thread can be woken. A long one needs this core.
#define SPIN (50 * MICROSECOND)
enum { SLICE_MS = 10, LONGEST_GRACE_MS = 3600000 };

struct vigil {
  uint64_t since, beats;
};

static bool is_answered(const struct exchange *exchange, uint32_t number) {
  return atomic_load(&exchange->channel->header->worker.number) == number;
}

// What it has started may keep its end of the socket open.
static bool is_dying(struct worker *worker, const struct pollfd *socket) {
  lock(&worker->lock);
  const bool has_ended = process_has_ended(&worker->process);
  unlock(&worker->lock);
  return has_ended || (socket->revents & (POLLHUP | POLLERR | POLLNVAL));
}

static void end_if_late(struct exchange *exchange, struct vigil *vigil) {
  const struct channel_header *header = exchange->channel->header;
  if (exchange->timeout_ms == 0) {
    exchange->timeout_ms = (uint64_t)flag_host(exchange->worker->runtime, FLAG_WORKER_TIMEOUT);
  }
  uint64_t allowed_ms = exchange->timeout_ms;
  if (exchange->heeds_beats) {
    const uint64_t grace_ms = atomic_load(&header->grace_ms);
    const uint64_t beats = atomic_load(&header->beats);
    allowed_ms += grace_ms < LONGEST_GRACE_MS ? grace_ms : LONGEST_GRACE_MS;
    *vigil = (struct vigil){beats == vigil->beats ? vigil->since : clock_ns(), beats};
  }
  if (clock_ns() - vigil->since > allowed_ms * MILLISECOND) {
    char fate[64];
    (void)snprintf(fate, sizeof fate, "hung for %" PRIu64 " ms, and was ended by SIGKILL",
                   allowed_ms);
    worker_end(exchange->worker, fate);
  }
}

static void sleep_until_answered(struct exchange *exchange, uint32_t number) {
  struct worker *worker = exchange->worker;
  struct vigil vigil = {clock_ns(), atomic_load(&exchange->channel->header->beats)};
  while (!is_answered(exchange, number) && !atomic_load(&worker->has_ended)) {
    struct pollfd socket = {.fd = exchange->channel->socket, .events = POLLIN};
    if (poll(&socket, 1, SLICE_MS) > 0) {
      (void)recv(socket.fd, &(char){0}, 1, MSG_DONTWAIT);
    }
    if (is_answered(exchange, number)) {
      return;
    }
    if (is_dying(worker, &socket)) {
      worker_end(worker, NULL);
      return;
    }
    if (exchange->on_wait) {
      exchange->on_wait(exchange);
    }
    end_if_late(exchange, &vigil);
  }
}

static tn_status lost(struct exchange *exchange, uint32_t number) {
  const struct channel_header *header = exchange->channel->header;
  char activity[ACTIVITY_SIZE] = "";
  exchange->was_taken = atomic_load(&header->taken) == number;
  memcpy(activity, header->activity, exchange->was_taken ? sizeof activity - 1 : 0);
  plain_copy(exchange->activity, sizeof exchange->activity, activity, PLAIN_ESCAPED);
  return fail(TN_WORKER_LOST, "%s%s%s", exchange->worker->fate, *activity ? " in " : "",
              exchange->activity);
}

tn_status exchange_post_and_wait(struct exchange *exchange, enum request_kind kind,
                                 uint32_t number) {
  struct channel_header *header = exchange->channel->header;
  store_relaxed(&header->is_cancelled, false);
  TN_TRY(channel_post(exchange->channel, &header->application, number, kind, &exchange->out));
  if (channel_spin(&header->worker, number, SPIN)) {
    return TN_OK;
  }
  atomic_store(&header->application.sleeps, true);
  sleep_until_answered(exchange, number);
  atomic_store(&header->application.sleeps, false);
  if (is_answered(exchange, number)) {
    return TN_OK;
  }
  // It has ended by now, unless it has taken its answer back.
  worker_end(exchange->worker, "broke the protocol, and was ended by SIGKILL");
  return lost(exchange, number);
}
