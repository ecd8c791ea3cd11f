// Makes today's libtenon the next release's, by wrapping two of its functions as it is linked.
#include "future.h"
#include "registry/catalog.h"

static _Atomic uint64_t sum;
static const void *(*get_older_table)(const tn_host *host, const char *name, uint32_t version);

uint64_t tn_future_sum(void) {
  return sum;
}

tn_status __real_catalog_read(struct catalog *catalog, struct arena *arena, struct module *module,
                              const tn_manifest *manifest);

tn_status __wrap_catalog_read(struct catalog *catalog, struct arena *arena, struct module *module,
                              const tn_manifest *manifest) {
  TN_TRY(__real_catalog_read(catalog, arena, module, manifest));
  sum += manifest->future;
  for (size_t i = 0; i < catalog->kernel_count; i++) {
    sum += catalog->kernels[i].def.future;
  }
  return TN_OK;
}

static uint32_t host_answer(const tn_host *host) {
  (void)host;
  return FUTURE_HOST_ANSWER;
}

static uint32_t table_answer(void) {
  return FUTURE_TABLE_ANSWER;
}

static const void *get_table(const tn_host *host, const char *name, uint32_t version) {
  static const tn_future_table table = {sizeof table, 1, table_answer};
  const bool is_new = name && strcmp(name, TN_FUTURE_TABLE) == 0 && version <= table.version;
  return is_new ? &table : get_older_table(host, name, version);
}

void __real_host_table_init(tn_host *table);

void __wrap_host_table_init(tn_host *table) {
  __real_host_table_init(table);
  get_older_table = table->get_table;
  table->get_table = get_table;
  table->future = host_answer;
}
