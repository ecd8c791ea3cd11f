// The kit's role in tenon-worker: it plans, or tries the cases that it is given.
#include "child.h"
#include "plan/plan.h"

#include <heap.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static int to_kit = -1;

static void send_record(const record *sent) {
  if (!message_send(to_kit, sent, sizeof *sent, -1, -1)) {
    _exit(EXIT_FAILURE);
  }
}

static void send_text(record_kind kind, int32_t code, const char *text) {
  record sent = {.kind = kind, .code = code};
  (void)snprintf(sent.text, sizeof sent.text, "%s", text);
  send_record(&sent);
}

static void send_log(void *data, uint32_t level, const char *message) {
  (void)data;
  send_text(RECORD_LOG, (int32_t)level, message);
}

static void send_group(const group *g, void *data) {
  (void)data;
  send_record(&(record){.kind = RECORD_GROUP, .group = *g});
}

// From here on `plugins` has all the files under test. Loading one again changes nothing.
static void count_isolated_as_plugins(struct arena *arena, tn_check_options *options) {
  const char *const *const lists[] = {options->isolated, options->plugins};
  const char **all = NULL;
  size_t count = 0;
  size_t room = 0;
  for (size_t i = 0; i < COUNT(lists); i++) {
    for (const char *const *file = lists[i]; *file; file++) {
      all = arena_grow(arena, (void *)all, sizeof *all, count, count + 2, &room);
      if (!all) {
        _exit(EXIT_FAILURE);
      }
      all[count++] = *file;
    }
  }
  options->plugins = all;
}

static bool take_options(struct arena *arena, tn_check_options *options, verdict **out_page) {
  static char bytes[LONGEST_OPTIONS];
  int file = -1;
  const ssize_t size = message_receive(to_kit, bytes, sizeof bytes, 0, &file);
  struct wire in = wire_for_reading(arena, bytes, size > 0 ? (size_t)size : 0);
  uint32_t hears_log = 0;
  wire_options(&in, options, &hears_log);
  *out_page = mmap(NULL, sizeof(verdict), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (wire_status(&in) != TN_OK || *out_page == MAP_FAILED) {
    return false;
  }
  options->log = hears_log ? send_log : NULL;
  count_isolated_as_plugins(arena, options);
  return true;
}

void check_serve(int socket) {
  static tn_check_options options;
  static session s = {.options = &options, .memory.lock = PTHREAD_MUTEX_INITIALIZER};
  static struct arena arena;
  static order given;
  to_kit = socket;
  arena = arena_make(plain_heap());
  dup2(STDERR_FILENO, STDOUT_FILENO); // what a plugin prints is no part of the report
  if (!take_options(&arena, &options, &s.verdict)) {
    return;
  }
  const group *g = NULL; // the session tells groups apart by their addresses
  size_t number = 0;
  while (message_receive(socket, &given, sizeof given, 0, &(int){-1}) == sizeof given) {
    if (given.is_to_plan) {
      const tn_status status = plan_groups(&s, send_group, NULL);
      send_text(RECORD_END, status, tn_last_error());
      continue;
    }
    if (!g || given.group_number != number) {
      g = memcpy(worker_alloc(sizeof *g), &given.group, sizeof *g);
      number = given.group_number;
    }
    try_case(&s, g, given.index);
    send_text(RECORD_END, TN_OK, "");
  }
}
