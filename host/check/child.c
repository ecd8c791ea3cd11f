// Starts, hears and stops the kit's worker.
#include "child.h"

#include <descriptor.h>
#include <heap.h>
#include <math.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <time.h>
#include <wire/channel.h>

double check_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

tn_status child_open(check_child *child, const tn_check_options *options) {
  *child = (check_child){options, NO_PROCESS, shared_file_create(sizeof(verdict)), NULL};
  void *page = mmap(NULL, sizeof(verdict), PROT_READ, MAP_SHARED, child->page_file, 0);
  child->page = page != MAP_FAILED ? page : NULL;
  return child->page ? TN_OK : fail(TN_IO_ERROR, "cannot share memory with a worker");
}

void child_stop(check_child *child) {
  (void)process_reap(&child->process);
  descriptor_close(&child->process.socket);
}

void child_close(check_child *child) {
  child_stop(child);
  if (child->page) {
    munmap(child->page, sizeof(verdict));
  }
  descriptor_close(&child->page_file);
}

// A send fails if the worker has ended, which waiting for it then tells.
static tn_status start(check_child *child) {
  struct arena arena = arena_make(plain_heap());
  struct wire options = wire_for_writing(&arena);
  wire_options(&options, (tn_check_options *)child->options,
               &(uint32_t){child->options->log != NULL});
  tn_status status = options.at <= LONGEST_OPTIONS
                         ? wire_status(&options)
                         : invalid("the options take more than %d bytes", LONGEST_OPTIONS);
  status = status == TN_OK ? process_start(ROLE_CHECK, false, &child->process) : status;
  if (status == TN_OK) {
    (void)message_send(child->process.socket, options.bytes, options.at, child->page_file, 0);
  }
  arena_free(&arena);
  return status;
}

tn_status child_order(check_child *child, const order *given) {
  TN_TRY(child->process.id == 0 ? start(child) : TN_OK);
  (void)message_send(child->process.socket, given, sizeof *given, -1, 0);
  return TN_OK;
}

static child_news receive(const check_child *child, double deadline, record *out_record) {
  for (;;) {
    const double left = deadline - check_seconds();
    struct pollfd waiting = {.fd = child->process.socket, .events = POLLIN};
    if (poll(&waiting, 1, (int)ceil(1000 * fmin(fmax(left, 0), 1))) > 0) {
      const ssize_t size = recv(waiting.fd, out_record, sizeof *out_record, MSG_DONTWAIT);
      if (size != sizeof *out_record || out_record->kind != RECORD_LOG) {
        return size == sizeof *out_record ? CHILD_ANSWERED : CHILD_ENDED;
      }
      if (child->options->log) {
        out_record->text[sizeof out_record->text - 1] = '\0';
        child->options->log(NULL, (uint32_t)out_record->code, out_record->text);
      }
    } else if (process_has_ended(&child->process)) {
      return CHILD_ENDED;
    }
    if (left <= 0) {
      return CHILD_HUNG;
    }
  }
}

child_news child_await(check_child *child, double timeout, record *out_record,
                       check_message *out_fate) {
  const child_news news = receive(child, check_seconds() + timeout, out_record);
  if (news == CHILD_ANSWERED) {
    return news;
  }
  const struct ending ending = process_reap(&child->process);
  child_stop(child);
  message_add_fate(out_fate, news == CHILD_HUNG ? timeout : 0, ending.signal, ending.status);
  return news;
}
