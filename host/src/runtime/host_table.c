// The table of functions that each plugin is given.
#include "base/float_mode.h"
#include "base/parallel.h"
#include "call/native.h"
#include "call/order.h"
#include "graph/builder.h"
#include "graph/offer.h"
#include "runtime/generation.h"

static const tn_platform *platform_of(const tn_host *host) {
  return &module_of(host)->runtime->platform;
}

static const void *get_table(const tn_host *host, const char *name, uint32_t version) {
  (void)host;
  if (name && strcmp(name, TN_TENSOR_TABLE) == 0 && version <= tensor_table.version) {
    return &tensor_table;
  }
  if (name && strcmp(name, TN_REGISTRY_TABLE) == 0 && version <= registry_table.version) {
    return &registry_table;
  }
  if (name && strcmp(name, TN_BUILDER_TABLE) == 0 && version <= builder_table.version) {
    return &builder_table;
  }
  return NULL;
}

static tn_status report_failure(const tn_host *host, tn_status status, const char *message) {
  (void)host;
  return fail(status, "%s", message ? message : tn_status_name(status));
}

static const char *last_error(const tn_host *host) {
  (void)host;
  return tn_last_error();
}

static void write_log(const tn_host *host, uint32_t level, const char *message) {
  log_message(module_of(host)->runtime, level, "%s: %s", module_of(host)->name, or_empty(message));
}

static void *allocate(const tn_host *host, uint64_t bytes) {
  return bytes <= (uint64_t)MAX_TENSOR_BYTES ? ledger_allocate(module_of(host), bytes) : NULL;
}

static void free_memory(const tn_host *host, void *memory) {
  ledger_free(module_of(host)->runtime, memory);
}

static void report_memory(const tn_host *host, const char *op, const char *what, int64_t count,
                          int64_t bytes) {
  const struct module *module = module_of(host);
  tn_runtime *runtime = module->runtime;
  if (what && atom_intern_text(runtime, what, &what) == TN_OK &&
      (!op || atom_intern_text(runtime, op, &op) == TN_OK)) {
    account_add(ledger_account(runtime, TN_HOLDING_REPORTED, module->name, op, what, NULL), count,
                bytes);
  }
}

static uint64_t now(const tn_host *host) {
  return now_ns(module_of(host)->runtime);
}

static const char *environment(const tn_host *host, const char *name) {
  tn_runtime *runtime = module_of(host)->runtime;
  const char *value = name ? get_env(runtime, name) : NULL;
  const char *kept = NULL; // a copy, which no later change of the environment reaches
  return value && atom_intern_text(runtime, value, &kept) == TN_OK ? kept : value;
}

struct task {
  void (*run)(void *data, uint32_t worker);
  void *data;
  struct actor actor;
};

static void run_task(void *data, uint32_t worker) {
  const struct task *task = data;
  const uint32_t mode = float_mode_enter();
  const struct actor outer = actor_swap(task->actor);
  task->run(task->data, worker);
  (void)actor_swap(outer);
  float_mode_leave(mode);
}

static void parallel_for(const tn_host *host, uint32_t workers, void (*task)(void *, uint32_t),
                         void *data) {
  if (task && workers > 1) {
    parallel_run(platform_of(host), workers, run_task,
                 &(struct task){task, data, actor_for_helpers(module_of(host))});
  } else if (task && workers == 1) {
    task(data, 0);
  }
}

static tn_status get_flag(const tn_host *host, const char *name, tn_attr *out_value) {
  REQUIRE(host);
  return flag_consume(module_of(host)->runtime, name, out_value);
}

static tn_status detect_flag(const tn_host *host, const char *name, const char *value) {
  REQUIRE(host && name);
  const struct catalog *catalog = &generation_of(host)->catalog;
  for (size_t i = 0; i < catalog->flag_count; i++) {
    if (strcmp(catalog->flags[i].def.name, name) == 0) {
      return flag_detect(module_of(host)->runtime, name, value);
    }
  }
  return fail(TN_NOT_FOUND, "'%s' is not one of the plugin's own flags", name);
}

void host_table_init(tn_host *table) {
  *table = (tn_host){.size = sizeof *table,
                     .abi_major = TN_ABI_MAJOR,
                     .abi_minor = TN_ABI_MINOR,
                     .get_table = get_table,
                     .fail = report_failure,
                     .last_error = last_error,
                     .log = write_log,
                     .allocate = allocate,
                     .free = free_memory,
                     .now_ns = now,
                     .get_env = environment,
                     .parallel_for = parallel_for,
                     .get_flag = get_flag,
                     .detect_flag = detect_flag,
                     .set_output = host_set_output,
                     .set_view = host_set_view,
                     .skip_input = host_skip_input,
                     .allocate_output = host_allocate_output,
                     .claim_region = host_claim_region,
                     .get_native = host_get_native,
                     .need_revision = host_need_revision,
                     .is_cancelled = host_is_cancelled,
                     .report_memory = report_memory,
                     .get_native_memory = host_get_native_memory,
                     .get_native_queue = host_get_native_queue,
                     .get_parent_native = host_get_parent_native,
                     .get_parent_table = host_get_parent_table,
                     .report_host_access = host_report_host_access,
                     .ask_order = host_ask_order,
                     .make_dense = host_make_dense};
}
