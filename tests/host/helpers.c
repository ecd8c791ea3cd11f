// What the host's tests share.
#include "host/helpers.h"

#include <ftw.h>
#include <glob.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

char logged[1 << 14];
atomic_long allocations, live_allocations, failing_allocation;
atomic_bool keeps_failing;
static atomic_int errors_logged;

static const tn_manifest *next_manifest;

static const tn_manifest *inline_entry(const tn_host *host) {
  (void)host;
  return next_manifest;
}

tn_status load_manifest(const tn_manifest *manifest) {
  next_manifest = manifest;
  return tn_plugin_load_static(runtime, inline_entry);
}

static void *counted_allocate(void *data, size_t bytes, size_t alignment) {
  (void)data;
  void *memory = NULL;
  const long number = ++allocations;
  if (number == failing_allocation || (keeps_failing && number > failing_allocation) ||
      posix_memalign(&memory, alignment < sizeof(void *) ? sizeof(void *) : alignment, bytes) !=
          0) {
    return NULL;
  }
  live_allocations++;
  return memory;
}

static void counted_free(void *data, void *memory) {
  (void)data;
  live_allocations--;
  free(memory);
}

static void keep_log(void *data, uint32_t level, const char *message) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  (void)data;
  pthread_mutex_lock(&lock);
  errors_logged += level == TN_LOG_ERROR;
  const size_t length = strlen(logged);
  (void)snprintf(logged + length, sizeof logged - length, "%s\n", message);
  pthread_mutex_unlock(&lock);
}

const tn_platform observed_platform = {.size = sizeof(tn_platform),
                                       .allocate = counted_allocate,
                                       .free = counted_free,
                                       .log = keep_log};

void start_observed(const char *const *plugins, const char *const *settings) {
  const tn_runtime_options options = {.size = sizeof options,
                                      .flags = TN_RUNTIME_NO_DISCOVERY,
                                      .platform = &observed_platform,
                                      .plugins = plugins,
                                      .settings = settings};
  assert_ok(tn_runtime_create(&options, &runtime));
  assert_ok(tn_context_create(runtime, &context));
  assert_ok(tn_scope_begin(context));
}

void start_on_toy(const char *const *settings) {
  start_observed(STRINGS(BUNDLED("reference"), TOY), settings);
  assert_ok(tn_context_set_backend(context, "toy"));
}

void stop_clean(void) {
  stop();
  cr_assert_eq(live_allocations, 0, "%ld allocations are left", (long)live_allocations);
  cr_assert_eq(errors_logged, 0, "%s", logged);
}

size_t times_logged(const char *text) {
  size_t count = 0;
  for (const char *at = logged; (at = strstr(at, text)); at++) {
    count++;
  }
  return count;
}

tn_space_info space(const char *name) {
  tn_list *list = NULL;
  tn_space_info found = {0};
  assert_ok(tn_list_spaces(runtime, &list));
  for (size_t i = 0; i < tn_list_count(list); i++) {
    const tn_space_info *info = tn_list_at(list, i);
    found = strcmp(info->name, name) == 0 ? *info : found;
  }
  tn_list_release(list);
  cr_assert_neq(found.size, 0, "there is no space %s", name);
  return found;
}

tn_tensor_state state_of(tn_tensor *tensor) {
  tn_tensor_state state = {.size = sizeof state};
  assert_ok(tn_tensor_get_state(tensor, &state));
  return state;
}

tn_plugin_info plugin_in(uint32_t state, const char *name_or_file) {
  static char strings[2][4096];
  tn_list *list = NULL;
  tn_plugin_info found = {.reason = "", .version = ""};
  assert_ok(tn_list_plugins(runtime, &list));
  for (size_t i = 0; i < tn_list_count(list); i++) {
    const tn_plugin_info *info = tn_list_at(list, i);
    const char *file = strrchr(info->path, '/');
    if (info->state == state &&
        (strcmp(info->name, name_or_file) == 0 || (file && strcmp(file + 1, name_or_file) == 0))) {
      (void)snprintf(strings[0], sizeof strings[0], "%s", info->reason);
      (void)snprintf(strings[1], sizeof strings[1], "%s", info->version);
      found = (tn_plugin_info){.size = info->size,
                               .generation = info->generation,
                               .reason = strings[0],
                               .version = strings[1],
                               .is_isolated = info->is_isolated,
                               .worker = info->worker};
    }
  }
  tn_list_release(list);
  return found;
}

const toy_table *toy_driver(void) {
  const void *table = NULL;
  assert_ok(tn_backend_get_table(runtime, "toy", TOY_TABLE, 1, &table));
  return table;
}

float first_float(tn_tensor *tensor) {
  void *data = NULL;
  assert_ok(tn_tensor_map(tensor, TN_ACCESS_READ, &data));
  return *(float *)data;
}

tn_tensor *frozen(tn_tensor *tensor) {
  assert_ok(tn_tensor_freeze(tensor));
  return tensor;
}

tn_tensor *filled(int64_t count, float value) {
  float *values = malloc((size_t)count * sizeof *values);
  for (int64_t i = 0; i < count; i++) {
    values[i] = value;
  }
  tn_tensor *tensor = floats(1, &count, values);
  free(values);
  return tensor;
}

tn_status fill_with_data(const tn_call *call) {
  for (int64_t i = 0; i < call->outputs[0]->count; i++) {
    tn_out(call, 0, float)[i] = *(const float *)call->data;
  }
  return TN_OK;
}

uint64_t register_fill(const char *op, const char *backend, const float *value) {
  uint64_t id = 0;
  const tn_kernel_def kernel =
      TN_KERNEL(.op = op, .backend = backend, .run = fill_with_data, .data = (void *)value);
  assert_ok(tn_register_kernel(runtime, &kernel, NULL, &id));
  return id;
}

tn_graph *new_graph(void) {
  tn_graph *graph = NULL;
  assert_ok(tn_graph_create(runtime, &graph));
  return graph;
}

tn_value_id add_input(tn_graph *graph, const char *name) {
  tn_value_id value = TN_NO_VALUE;
  const tn_graph_port port = {.size = sizeof port, .name = name, .rank = TN_ANY_RANK};
  assert_ok(tn_graph_add_input(graph, &port, &value));
  return value;
}

tn_value_id add_constant(tn_graph *graph, tn_tensor *tensor) {
  tn_value_id value = TN_NO_VALUE;
  assert_ok(tn_graph_add_constant(graph, tensor, &value));
  return value;
}

tn_value_id add_node(tn_graph *graph, const char *op, const tn_value_id *inputs, uint32_t count) {
  tn_value_id value = TN_NO_VALUE;
  assert_ok(tn_graph_add_node(graph, op, NULL, inputs, count, NO_ATTRS, &value, 1));
  return value;
}

void add_output(tn_graph *graph, tn_value_id value) {
  const tn_graph_port port = {.size = sizeof port, .name = "output", .rank = TN_ANY_RANK};
  assert_ok(tn_graph_add_output(graph, &port, value));
}

tn_tensor *run_graph(tn_graph *graph, tn_tensor *const *inputs, uint32_t count) {
  tn_tensor *output = NULL;
  assert_ok(tn_graph_run(context, graph, inputs, count, &output, 1));
  return output;
}

tn_value_id add_node_with(tn_graph *graph, const char *op, const tn_value_id *inputs,
                          uint32_t count, const tn_attr *attrs, uint32_t attr_count) {
  tn_value_id value = 0;
  assert_ok(tn_graph_add_node(graph, op, NULL, inputs, count, attrs, attr_count, &value, 1));
  return value;
}

tn_value_id add_cast(tn_graph *graph, tn_value_id value, tn_dtype dtype) {
  return add_node_with(graph, "Cast", IDS(value),
                       ATTRS(TN_INT_ATTR("to", tn_dtype_to_onnx(dtype))));
}

tn_tensor *scalar(int64_t value) {
  return tensor_of(TN_INT64, 0, NULL, &value);
}

tn_tensor *truth(bool value) {
  return tensor_of(TN_BOOL, 0, NULL, &value);
}

tn_tensor *cast(tn_tensor *tensor, tn_dtype dtype) {
  return call_op("Cast", TENSORS(tensor), ATTRS(TN_INT_ATTR("to", tn_dtype_to_onnx(dtype))));
}

const char *pieces_of(tn_graph *graph, tn_tensor *const *inputs, uint32_t count) {
  static char text[4096];
  tn_list *list = NULL;
  size_t length = 0;
  text[0] = '\0';
  assert_ok(tn_graph_explain_pieces(context, graph, inputs, count, &list));
  for (size_t i = 0; i < tn_list_count(list) && length < sizeof text; i++) {
    const tn_node_info *node = tn_list_at(list, i);
    if (node->placement != TN_PLACED_VIEW && node->placement != TN_PLACED_FOLDED) {
      length += (size_t)snprintf(text + length, sizeof text - length, "%s%s@%s", length ? " " : "",
                                 node->op, node->backend);
    }
  }
  tn_list_release(list);
  return text;
}

const char *placements(tn_graph *graph, tn_tensor *const *inputs, uint32_t count) {
  static const char *const names[] = {"",       "kernel",  "region", "view",    "folded",
                                      "unused", "dynamic", "pieces", "control", "nowhere"};
  static char text[1024];
  tn_list *list = NULL;
  size_t length = 0;
  assert_ok(tn_graph_explain(context, graph, inputs, count, &list));
  for (size_t i = 0; i < tn_list_count(list); i++) {
    const tn_node_info *node = tn_list_at(list, i);
    const bool runs = node->placement <= TN_PLACED_REGION;
    length += (size_t)snprintf(text + length, sizeof text - length, "%s%s%s%s", i ? " " : "",
                               names[node->placement], runs ? "@" : "", runs ? node->backend : "");
  }
  tn_list_release(list);
  return text;
}

static char folder[] = BUILD_DIR "/tests/scratch-XXXXXX";

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
  (void)status, (void)kind, (void)walk;
  return remove(path);
}

static void remove_folder(void) {
  (void)nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_folder(void) {
  if (strstr(folder, "XXXXXX")) {
    cr_assert_not_null(mkdtemp(folder));
    (void)atexit(remove_folder);
  }
  return folder;
}

const char *scratch_path(const char *name) {
  static char paths[8][1024];
  static size_t next;
  char *path = paths[next++ % TN_COUNT(paths)];
  (void)snprintf(path, sizeof paths[0], "%s/%s", scratch_folder(), name);
  return path;
}

const char *copy_file(const char *source, const char *name, long size) {
  const char *path = scratch_path(name);
  FILE *from = fopen(source, "rb");
  FILE *to = fopen(path, "wb");
  cr_assert(from && to, "cannot copy %s to %s", source, path);
  for (int byte = 0; size-- != 0 && (byte = getc_unlocked(from)) != EOF;) {
    (void)putc_unlocked(byte, to);
  }
  cr_assert(fclose(from) == 0 && fclose(to) == 0);
  return path;
}

const char *read_file(const char *path) {
  static char text[1 << 16];
  FILE *file = fopen(path, "r");
  cr_assert_not_null(file, "cannot read %s", path);
  text[fread(text, 1, sizeof text - 1, file)] = '\0';
  (void)fclose(file);
  return text;
}

// The file starts with the system call's number, and has the count of descriptors as its third
// word.
static bool polls_one_descriptor(const char *path) {
#ifdef SYS_poll
  enum { POLL = SYS_poll };
#else
  enum { POLL = SYS_ppoll };
#endif
  char line[256] = "";
  FILE *file = fopen(path, "r");
  if (!file) {
    return false;
  }
  char *rest = fgets(line, sizeof line, file);
  (void)fclose(file);
  if (!rest || strtol(rest, &rest, 10) != POLL) {
    return false;
  }
  (void)strtoull(rest, &rest, 16);
  return strtoull(rest, NULL, 16) == 1;
}

bool wait_until_a_thread_polls(void) {
  enum { PATIENCE_MS = 30000 };
  bool polls = false;
  for (int waited = 0; waited < PATIENCE_MS && !polls; waited++) {
    glob_t threads = {0};
    (void)glob("/proc/self/task/*/syscall", 0, NULL, &threads);
    for (size_t i = 0; i < threads.gl_pathc; i++) {
      polls = polls || polls_one_descriptor(threads.gl_pathv[i]);
    }
    globfree(&threads);
    (void)usleep(1000);
  }
  return polls;
}

float version_of(const char *op) {
  return first_float(call_op(op, TENSORS(filled(1, 0)), NO_ATTRS));
}

tn_holding_info held_by(const char *holder, const char *what) {
  tn_holding_info sum = {0};
  tn_list *list = NULL;
  assert_ok(tn_list_holdings(runtime, NULL, &list));
  for (size_t i = 0; i < tn_list_count(list); i++) {
    const tn_holding_info *row = tn_list_at(list, i);
    if (strcmp(row->holder, holder) == 0 && strstr(row->what, what)) {
      sum.count += row->count;
      sum.bytes += row->bytes;
    }
  }
  tn_list_release(list);
  return sum;
}

static sem_t has_begun, may_end;
static pthread_t hung_thread;

static tn_status hang(const tn_call *call) {
  (void)call;
  (void)sem_post(&has_begun);
  while (sem_wait(&may_end) != 0) {
  }
  return TN_OK;
}

static void *call_and_hang(void *unused) {
  (void)unused;
  tn_context *own = NULL;
  tn_tensor *input = NULL;
  tn_tensor *y = NULL;
  const bool called = tn_context_create(runtime, &own) == TN_OK &&
                      tn_tensor_create(own, TN_FLOAT32, 0, NULL, NULL, &input) == TN_OK &&
                      tn_call_by_name(own, "Abs", TENSORS(input), NO_ATTRS, &y, 1) == TN_OK;
  tn_tensor_release(input);
  tn_tensor_release(y);
  tn_context_release(own);
  return called ? NULL : &has_begun;
}

void begin_hung_call(void) {
  static const tn_kernel_def kernel = TN_KERNEL(.op = "Abs", .backend = "reference", .run = hang);
  cr_assert(sem_init(&has_begun, 0, 0) == 0 && sem_init(&may_end, 0, 0) == 0);
  assert_ok(tn_register_kernel(runtime, &kernel, NULL, NULL));
  cr_assert_eq(pthread_create(&hung_thread, NULL, call_and_hang, NULL), 0);
  cr_assert_eq(sem_wait(&has_begun), 0);
}

void end_hung_call(void) {
  void *failure = NULL;
  cr_assert(sem_post(&may_end) == 0 && pthread_join(hung_thread, &failure) == 0 && !failure);
}
