// What the fuzz targets share.
#include "fuzz.h"

#include <malloc.h>
#include <stdio.h>
#include <unistd.h>

// Tensors are the allocations that are aligned to a cache line. Their size bounds a kernel's time.
enum { CACHE_LINE = 64, LARGEST_TENSOR = 130 << 10, MOST_MEMORY = 32 << 20 };

static size_t memory_in_use;
static tn_runtime *runtime;
static tn_context *context;
static char scratch[32];

void report_broken(const char *condition, const char *file, int line) {
  fprintf(stderr, "%s:%d: broken: %s\nThe last error: %s\n", file, line, condition,
          tn_last_error());
  abort();
}

void forget_error(void) {
  tn_set_error(TN_OK, "%s", "");
}

bool has_succeeded(tn_status status) {
  CHECK(status != TN_DECLINED && strcmp(tn_status_name(status), "unknown") != 0);
  CHECK(status == TN_OK || *tn_last_error());
  return status == TN_OK;
}

static void *allocate(void *data, size_t bytes, size_t alignment) {
  (void)data;
  void *memory = NULL;
  if (bytes > (alignment == CACHE_LINE ? LARGEST_TENSOR : MOST_MEMORY) ||
      memory_in_use + bytes > MOST_MEMORY || posix_memalign(&memory, CACHE_LINE, bytes) != 0) {
    return NULL;
  }
  memory_in_use += malloc_usable_size(memory);
  return memory;
}

static void release(void *data, void *memory) {
  (void)data;
  memory_in_use -= malloc_usable_size(memory);
  free(memory);
}

static void check_log(void *data, uint32_t level, const char *message) {
  (void)data;
  CHECK(level <= TN_LOG_ERROR && !strpbrk(message, "\n\033"));
}

static void run_in_turn(void *data, uint32_t workers, void (*task)(void *, uint32_t),
                        void *task_data) {
  (void)data;
  for (uint32_t worker = 0; worker < workers; worker++) {
    task(task_data, worker);
  }
}

static const char *no_variable(void *data, const char *name) {
  (void)data, (void)name;
  return NULL;
}

const tn_platform small_machine = {.size = sizeof small_machine,
                                   .allocate = allocate,
                                   .free = release,
                                   .log = check_log,
                                   .parallel_for = run_in_turn,
                                   .get_env = no_variable};

tn_context *begin_input(tn_runtime **out_runtime) {
  // The sanitizer could not see a pooled tensor's use after its release, nor name a copy's code.
  const tn_runtime_options options = {
      .size = sizeof options,
      .flags = TN_RUNTIME_NO_DISCOVERY,
      .platform = &small_machine,
      .plugins = (const char *[]){REFERENCE_PLUGIN, BACKEND_PLUGIN, NULL},
      .settings = (const char *[]){"cpu.threads=1", "memory.pool_bytes=0",
                                   "loader.private_copy=false", NULL}};
  CHECK(runtime || tn_runtime_create(&options, &runtime) == TN_OK);
  CHECK(tn_context_create(runtime, &context) == TN_OK && tn_scope_begin(context) == TN_OK);
  *out_runtime = runtime;
  return context;
}

void end_input(void) {
  tn_counters counters = {.size = sizeof counters};
  tn_context_release(context);
  CHECK(tn_runtime_get_counters(runtime, &counters) == TN_OK && counters.tensors == 0);
}

static void remove_scratch(void) {
  unlink(scratch);
}

const char *scratch_path(void) {
  if (!*scratch) {
    snprintf(scratch, sizeof scratch, "scratch-%d", getpid());
    CHECK(atexit(remove_scratch) == 0);
  }
  return scratch;
}

void write_scratch(const void *data, size_t size) {
  unlink(scratch_path()); // to overwrite a file makes some file systems flush it
  FILE *file = fopen(scratch_path(), "wb");
  CHECK(file && fwrite(data, 1, size, file) == size && fclose(file) == 0);
}
