// Charges memory to the plugin and the op that hold it.
#ifndef BASE_LEDGER_H
#define BASE_LEDGER_H

#include "base/module.h"

#include <tenon/tracker.h>

// The holders that are no plugin. The first sorts before every plugin's name, and so wins ties.
#define APPLICATION "(application)"
#define TENON "(tenon)"

enum { LEDGER_BUCKETS = 256 };

// One row of tn_list_holdings. Its strings are atoms or literals, and it lasts as long as the
// runtime, so what a plugin leaks is still listed once that has gone.
struct account {
  struct account *next; // in its bucket
  uint32_t kind;
  const char *holder, *op, *what, *phase;
  _Atomic int64_t count, bytes;
};

// Where a plugin's code lies, which tells whose thread has called a function that takes no table.
struct code_range {
  struct link link;
  uintptr_t begin, end;
  const char *plugin;
};

// Accounts are only ever added, so they are found without the lock.
struct ledger {
  pthread_mutex_t lock;
  _Atomic(struct account *) buckets[LEDGER_BUCKETS];
  struct link code;
  struct account unattributed; // stands in for an account that there was no memory for
  struct account bindings, graphs, plans, plugin_copies;
};

void ledger_init(tn_runtime *runtime);
void ledger_destroy(tn_runtime *runtime);

// `op` and `phase` may be null.
struct account *ledger_account(tn_runtime *runtime, uint32_t kind, const char *holder,
                               const char *op, const char *what, const char *phase);
void ledger_visit(tn_runtime *runtime, void (*visit)(const struct account *account, void *data),
                  void *data);

static inline void account_add(struct account *account, int64_t count, int64_t bytes) {
  atomic_fetch_add_explicit(&account->count, count, memory_order_relaxed);
  atomic_fetch_add_explicit(&account->bytes, bytes, memory_order_relaxed);
}

// As `allocate` and `free` in tn_host.
void *ledger_allocate(const struct module *module, uint64_t bytes);
void ledger_free(tn_runtime *runtime, void *memory);

// Makes the calling thread work for an actor, and returns the one to go back to.
struct actor actor_swap(struct actor actor);

static inline struct actor actor_enter(const struct module *module, const char *op,
                                       const char *phase) {
  return actor_swap((struct actor){module->runtime, module->name, op, phase, 0});
}

// Whom the calling thread is working for in this runtime; all null if nobody.
struct actor actor_current(tn_runtime *runtime);
// The same for the threads that help this one to take on. It takes no lock.
struct actor actor_for_helpers(const struct module *module);
// As actor_current, or else the plugin that has this code, as on a thread of its own.
struct actor actor_of_caller(tn_runtime *runtime, const void *code);

void ledger_add_code(tn_runtime *runtime, struct code_range *range);
void ledger_remove_code(tn_runtime *runtime, struct code_range *range);

#endif
