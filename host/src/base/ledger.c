// Keeps the accounts, and knows whom each thread is working for.
#include "base/ledger.h"

#include "base/platform.h"
#include "base/poison.h"

#define UNKNOWN_PLUGIN "(a plugin)"

// It lies before each of a plugin's allocations.
struct receipt {
  _Alignas(CACHE_LINE) struct account *account;
  int64_t bytes;
};

// The warm call cannot afford to set this, so it leaves its actor in its reader.
static _Thread_local struct actor current;

static struct account own_account(const char *what) {
  return (struct account){.kind = TN_HOLDING_INTERNAL, .holder = TENON, .what = what};
}

void ledger_init(tn_runtime *runtime) {
  struct ledger *ledger = runtime->ledger;
  lock_init(&ledger->lock);
  ring_init(&ledger->code);
  ledger->unattributed = (struct account){
      .kind = TN_HOLDING_ALLOCATIONS, .holder = UNKNOWN_PLUGIN, .what = "allocations"};
  ledger->bindings = own_account("prepared calls");
  ledger->graphs = own_account("graphs");
  ledger->plans = own_account("plans");
  ledger->plugin_copies = own_account("copies of plugins");
}

void ledger_destroy(tn_runtime *runtime) {
  for (size_t i = 0; i < LEDGER_BUCKETS; i++) {
    for (struct account *account = runtime->ledger->buckets[i], *next = NULL; account;
         account = next) {
      next = account->next;
      DELETE(runtime, account);
    }
  }
}

static struct account *find(struct account *account, const struct account *wanted) {
  while (account && (account->holder != wanted->holder || account->op != wanted->op ||
                     account->what != wanted->what || account->phase != wanted->phase)) {
    account = account->next;
  }
  return account;
}

struct account *ledger_account(tn_runtime *runtime, uint32_t kind, const char *holder,
                               const char *op, const char *what, const char *phase) {
  struct ledger *ledger = runtime->ledger;
  const struct account wanted = {
      .kind = kind, .holder = holder, .op = op, .what = what, .phase = phase};
  const uint64_t hash = hash_mix(hash_mix(0, (uintptr_t)holder), (uintptr_t)op);
  _Atomic(struct account *) *bucket = &ledger->buckets[hash % LEDGER_BUCKETS];
  struct account *account = find(load_acquire(bucket), &wanted);
  if (account) {
    return account;
  }
  struct account *made = NEW(runtime, struct account);
  lock(&ledger->lock);
  account = find(load_relaxed(bucket), &wanted);
  if (!account && made) {
    *made = wanted;
    made->next = load_relaxed(bucket);
    store_release(bucket, made);
    account = made;
  }
  unlock(&ledger->lock);
  if (account != made) {
    DELETE(runtime, made);
  }
  return account ? account : &ledger->unattributed;
}

void ledger_visit(tn_runtime *runtime, void (*visit)(const struct account *account, void *data),
                  void *data) {
  struct ledger *ledger = runtime->ledger;
  const struct account *const own[] = {&ledger->unattributed, &ledger->bindings, &ledger->graphs,
                                       &ledger->plans, &ledger->plugin_copies};
  for (size_t i = 0; i < COUNT(own); i++) {
    visit(own[i], data);
  }
  for (size_t i = 0; i < LEDGER_BUCKETS; i++) {
    for (struct account *at = load_acquire(&ledger->buckets[i]); at; at = at->next) {
      visit(at, data);
    }
  }
}

void *ledger_allocate(const struct module *module, uint64_t bytes) {
  tn_runtime *runtime = module->runtime;
  struct receipt *receipt = memory_aligned(&runtime->platform, sizeof *receipt + bytes);
  if (!receipt) {
    return NULL;
  }
  struct actor actor = actor_current(runtime);
  if (actor.plugin != module->name) { // as in a hook, beneath another plugin's kernel
    actor = (struct actor){0};
  }
  receipt->account = ledger_account(runtime, TN_HOLDING_ALLOCATIONS, module->name, actor.op,
                                    "allocations", actor.phase);
  receipt->bytes = (int64_t)bytes;
  account_add(receipt->account, 1, receipt->bytes);
  ASAN_POISON_MEMORY_REGION(receipt, sizeof *receipt);
  return receipt + 1;
}

void ledger_free(tn_runtime *runtime, void *memory) {
  if (memory) {
    struct receipt *receipt = (struct receipt *)memory - 1;
    ASAN_UNPOISON_MEMORY_REGION(receipt, sizeof *receipt);
    account_add(receipt->account, -1, -receipt->bytes);
    DELETE(runtime, receipt);
  }
}

struct actor actor_swap(struct actor actor) {
  const struct actor before = current;
  current = actor;
  return before;
}

struct actor actor_current(tn_runtime *runtime) {
  if (current.runtime != runtime) {
    return reader_actor(runtime, this_thread());
  }
  return current.plugin ? current : reader_actor(runtime, current.thread);
}

struct actor actor_for_helpers(const struct module *module) {
  return current.runtime == module->runtime
             ? current
             : (struct actor){.runtime = module->runtime, .thread = this_thread()};
}

struct actor actor_of_caller(tn_runtime *runtime, const void *code) {
  struct actor actor = actor_current(runtime);
  if (actor.plugin) {
    return actor;
  }
  actor.plugin = UNKNOWN_PLUGIN;
  lock(&runtime->ledger->lock);
  RING_EACH(struct code_range, range, &runtime->ledger->code) {
    if ((uintptr_t)code - range->begin < range->end - range->begin) {
      actor.plugin = range->plugin;
    }
  }
  unlock(&runtime->ledger->lock);
  return actor;
}

void ledger_add_code(tn_runtime *runtime, struct code_range *range) {
  lock(&runtime->ledger->lock);
  ring_append(&runtime->ledger->code, &range->link);
  unlock(&runtime->ledger->lock);
}

void ledger_remove_code(tn_runtime *runtime, struct code_range *range) {
  lock(&runtime->ledger->lock);
  ring_remove(&range->link);
  unlock(&runtime->ledger->lock);
}
