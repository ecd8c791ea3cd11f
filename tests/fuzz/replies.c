// Fuzzes all that an application does with a worker's replies. The input stands in for the worker
// of an isolated plugin: it is a list of replies, and a request gets the next one of its kind.
//
// With RECORD_REPLIES=FILE a real worker answers instead, and its replies are saved as a seed.
#include "fuzz.h"

#include <remote/worker.h>
#include <stdio.h>

// Each reply begins with it, so that a mutation of one's length leaves the others whole.
static const char mark[] = {'\xfe', 'R', 'E', '\xff'};

enum {
  ALSO_LOGS = 1 << 0,    // its message is its log too
  IS_MISPLACED = 1 << 1, // its message is the offset and the size of one
  DIES_INSTEAD = 1 << 2, // its message is what it was at
};

struct reply {
  uint8_t kind, flags, changes;
  int8_t status;
  char message[];
};

static FILE *recording;
static const char *input_end;
static const char *unread[ASK_STOP + 1]; // for each kind

static const struct reply *next_reply(enum request_kind kind, size_t *out_size) {
  const char *at = memmem(unread[kind], (size_t)(input_end - unread[kind]), mark, sizeof mark);
  while (at) {
    const char *start = at + sizeof mark;
    at = memmem(start, (size_t)(input_end - start), mark, sizeof mark);
    unread[kind] = at ? at : input_end;
    if ((size_t)(unread[kind] - start) >= sizeof(struct reply) && (uint8_t)*start == kind) {
      *out_size = (size_t)(unread[kind] - start) - sizeof(struct reply);
      return (const struct reply *)start;
    }
  }
  *out_size = 0;
  static const struct reply empty;
  return &empty;
}

static void record(const struct channel *channel, enum request_kind kind) {
  struct channel seen = *channel;
  const struct channel_side *side = &seen.header->worker;
  const struct reply reply = {(uint8_t)kind, 0, (uint8_t)seen.header->changes, (int8_t)side->code};
  CHECK(side->offset + side->size <= seen.mapped);
  CHECK(fwrite(mark, sizeof mark, 1, recording) && fwrite(&reply, sizeof reply, 1, recording));
  CHECK(fwrite(seen.data + side->offset, 1, side->size, recording) == side->size);
}

static size_t at_most(size_t size, size_t limit) {
  return size < limit ? size : limit;
}

static tn_status play(struct channel *channel, const struct reply *reply, size_t size,
                      uint32_t number) {
  struct channel_header *header = channel->header;
  const struct wire message = {.bytes = (char *)reply->message, .at = size};
  TN_TRY(channel_post(channel, &header->worker, number, reply->status, &message));
  header->changes = reply->changes;
  header->log_size = reply->flags & ALSO_LOGS ? (uint32_t)size : 0;
  memcpy(header->log, reply->message, at_most(header->log_size, sizeof header->log));
  if (reply->flags & IS_MISPLACED) {
    uint64_t place[2] = {0};
    memcpy(place, reply->message, at_most(size, sizeof place));
    header->worker.offset = place[0];
    header->worker.size = place[1];
  }
  return TN_OK;
}

// The linker sends libtenon's calls of these four here.
// NOLINTBEGIN(*-reserved-identifier,cert-dcl*,*-identifier-naming)
__typeof__(exchange_post_and_wait) __real_exchange_post_and_wait, __wrap_exchange_post_and_wait;
__typeof__(process_start) __real_process_start, __wrap_process_start;
__typeof__(process_has_ended) __real_process_has_ended, __wrap_process_has_ended;
__typeof__(message_send) __real_message_send, __wrap_message_send;

tn_status __wrap_exchange_post_and_wait(struct exchange *exchange, enum request_kind kind,
                                        uint32_t number) {
  struct channel_header *header = exchange->channel->header;
  if (recording) {
    CHECK(__real_exchange_post_and_wait(exchange, kind, number) == TN_OK);
    record(exchange->channel, kind);
    return TN_OK;
  }
  size_t size = 0;
  const struct reply *reply = next_reply(kind, &size);
  if (!(reply->flags & DIES_INSTEAD)) {
    return play(exchange->channel, reply, size, number);
  }
  header->taken = number;
  memcpy(header->activity, reply->message, at_most(size, sizeof header->activity));
  return __real_exchange_post_and_wait(exchange, kind, number);
}

tn_status __wrap_process_start(const char *role, bool is_quiet, struct process *out_process) {
  *out_process = NO_PROCESS;
  return recording ? __real_process_start(role, is_quiet, out_process) : TN_OK;
}

bool __wrap_process_has_ended(const struct process *process) {
  return recording && __real_process_has_ended(process);
}

bool __wrap_message_send(int socket, const void *bytes, size_t size, int descriptor,
                         int timeout_ms) {
  return !recording || __real_message_send(socket, bytes, size, descriptor, timeout_ms);
}
// NOLINTEND(*-reserved-identifier,cert-dcl*,*-identifier-naming)

// A real worker must get through it all, or the seed would reach little.
static bool goes_on(tn_status status) {
  CHECK(!recording || status == TN_OK);
  return has_succeeded(status);
}

// Reading it shows whether a view that the worker has described lies within its storage.
static void read_whole(tn_tensor *tensor) {
  static char values[1 << 16];
  const tn_view *view = tn_tensor_describe(tensor);
  if (view->count <= (int64_t)sizeof values / 8) {
    forget_error();
    (void)goes_on(tn_tensor_read(tensor, values, (size_t)view->count * TN_DTYPE_SIZE(view->dtype)));
  }
}

static void call_ops(tn_context *context, tn_tensor *x) {
  static const struct {
    const char *op;
    uint32_t inputs, outputs;
  } calls[] = {{"Neg", 1, 1},        {"Abs", 1, 1},          {"Add", 2, 1},
               {"moody.Odd", 1, 1},  {"moody.Shares", 1, 1}, {"moody.Positives", 1, 1},
               {"moody.Bump", 1, 0}, {"moody.Facts", 0, 1}};
  for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
    tn_tensor *y = NULL;
    forget_error();
    if (goes_on(tn_call_by_name(context, calls[i].op, (tn_tensor *[]){x, x}, calls[i].inputs, NULL,
                                0, &y, calls[i].outputs)) &&
        y) {
      read_whole(y);
    }
  }
}

static void run_graph(tn_runtime *runtime, tn_context *context, tn_tensor *x) {
  static const char *const ops[] = {"Neg", "Abs", "Exp", "moody.Shares", "Neg"};
  tn_graph *graph = NULL;
  tn_value_id value = 0;
  tn_tensor *y = NULL;
  CHECK(tn_graph_create(runtime, &graph) == TN_OK);
  tn_status status = tn_graph_add_input(
      graph, &(tn_graph_port){.size = sizeof(tn_graph_port), .name = "x", .rank = TN_ANY_RANK},
      &value);
  forget_error();
  for (size_t i = 0; status == TN_OK && i < sizeof ops / sizeof *ops; i++) {
    status = tn_graph_add_node(graph, ops[i], NULL, &(tn_value_id){value}, 1, NULL, 0, &value, 1);
  }
  if (goes_on(status) &&
      goes_on(tn_graph_add_output(
          graph, &(tn_graph_port){.size = sizeof(tn_graph_port), .name = "y", .rank = TN_ANY_RANK},
          value)) &&
      goes_on(tn_graph_run(context, graph, &x, 1, &y, 1))) {
    read_whole(y);
  }
  tn_graph_release(graph);
}

static void use(tn_runtime *runtime) {
  tn_context *context = NULL;
  tn_tensor *x = NULL;
  tn_counters counters = {.size = sizeof counters};
  CHECK(tn_context_create(runtime, &context) == TN_OK && tn_scope_begin(context) == TN_OK);
  CHECK(tn_tensor_create(context, TN_FLOAT32, 1, (int64_t[]){4}, (float[]){1, -2, 3, 4}, &x) ==
        TN_OK);
  call_ops(context, x);
  run_graph(runtime, context, x);
  tn_context_release(context);
  CHECK(tn_runtime_get_counters(runtime, &counters) == TN_OK && counters.tensors == 0);
}

// A trial's worker sends nothing else.
static void read_finding(const uint8_t *data, size_t size) {
  struct arena arena = arena_make(&small_machine);
  struct wire wire = wire_for_reading(&arena, arena_copy(&arena, data, size, 1), size);
  struct wire_finding finding = {0};
  wire_finding(&wire, &finding);
  CHECK(wire_status(&wire) != TN_OK || strlen(finding.reason) + strlen(finding.folder) < size);
  arena_free(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  const char *path = getenv("RECORD_REPLIES");
  CHECK(!path || (recording = fopen(path, "wbe")));
  input_end = (const char *)data + size;
  for (size_t kind = 0; kind <= ASK_STOP; kind++) {
    unread[kind] = (const char *)data;
  }
  const tn_runtime_options options = {
      .size = sizeof options,
      .flags = TN_RUNTIME_NO_DISCOVERY,
      .platform = &small_machine,
      .plugins = (const char *[]){REFERENCE_PLUGIN, NULL},
      .settings = (const char *[]){"cpu.threads=1", "memory.pool_bytes=0",
                                   "loader.private_copy=false", "loader.worker_restarts=1", NULL}};
  // The first is never released, since libFuzzer needs the reference plugin to stay mapped.
  static tn_runtime *first;
  tn_runtime *runtime = NULL;
  CHECK(first || tn_runtime_create(&options, &first) == TN_OK);
  CHECK(tn_runtime_create(&options, &runtime) == TN_OK);
  forget_error();
  if (goes_on(tn_plugin_isolate(runtime, MOODY_PLUGIN))) {
    use(runtime);
  }
  tn_runtime_release(runtime);
  read_finding(data, size);
  CHECK(!recording || fclose(recording) == 0);
  return 0;
}
