// Lists all that a runtime and its plugins keep, by holder, and what has grown since a mark.
#include "tensor/holdings.h"

#include "base/list.h"
#include "device/buffer.h"

#include <inttypes.h>
#include <stdlib.h>

// A row in the making. Its strings are atoms, literals or null.
struct row {
  uint32_t kind;
  const char *holder, *op, *what, *phase;
  int64_t count, bytes;
};

struct tally {
  tn_runtime *runtime;
  VECTOR(struct row) rows;
  size_t last; // the row that was last added to, which is most often the next one too
  bool failed;
};

// One literal may have several addresses.
static bool same_words(const char *a, const char *b) {
  return a == b || (a && b && strcmp(a, b) == 0);
}

static bool same_row(const struct row *a, const struct row *b) {
  return same_words(a->holder, b->holder) && a->op == b->op && same_words(a->what, b->what) &&
         same_words(a->phase, b->phase);
}

static void add(struct tally *tally, struct row row) {
  if (row.count == 0 && row.bytes == 0) {
    return;
  }
  for (size_t i = 0; i < tally->rows.count; i++) {
    struct row *known = &tally->rows.items[(tally->last + i) % tally->rows.count];
    if (same_row(known, &row)) {
      known->count += row.count;
      known->bytes += row.bytes;
      tally->last = (size_t)(known - tally->rows.items);
      return;
    }
  }
  tally->failed |= !vector_push(&tally->runtime->platform, &tally->rows, row);
}

// A storage's bytes, the first time that a walk asks. A tensor in an arena keeps all of that.
static int64_t claim_bytes(const struct tally *tally, const struct storage *storage) {
  struct block *block = block_of(storage->base ? storage->base : storage);
  const uint64_t walk = tally->runtime->tracker->walks;
  const bool is_first = block->counted_in != walk;
  block->counted_in = walk;
  return is_first ? (int64_t)block->storage.bytes : 0;
}

static void count_plugins_tensors(struct block *block, void *tally) {
  for (const struct plugin_hold *hold = load_relaxed(&block->tensor.holds); hold;
       hold = hold->next) {
    add(tally,
        (struct row){TN_HOLDING_TENSORS, hold->actor.plugin, hold->actor.op, hold->what,
                     hold->actor.phase, hold->count, claim_bytes(tally, block->tensor.storage)});
  }
}

static void count_constants(struct block *block, void *tally) {
  const tn_tensor *tensor = &block->tensor;
  if (load_acquire(&tensor->refs) != 0 && load_relaxed(&tensor->in_graph)) {
    add(tally, (struct row){TN_HOLDING_TENSORS, TENON, tensor->storage->origin.op, "constants",
                            NULL, 1, claim_bytes(tally, tensor->storage)});
  }
}

static void count_applications_tensors(struct block *block, void *tally) {
  const tn_tensor *tensor = &block->tensor;
  int64_t refs = (int64_t)load_acquire(&tensor->refs);
  if (refs == 0 || load_relaxed(&tensor->in_graph)) {
    return;
  }
  refs -= tensor->listed;
  for (const struct plugin_hold *hold = load_relaxed(&tensor->holds); hold; hold = hold->next) {
    refs -= hold->count;
  }
  if (refs > 0) {
    add(tally, (struct row){TN_HOLDING_TENSORS, APPLICATION, tensor->storage->origin.op, "tensors",
                            NULL, refs, claim_bytes(tally, tensor->storage)});
  }
}

// All of a block that no holder has been charged for.
static void count_the_rest(struct block *block, void *data) {
  struct tally *tally = data;
  int64_t bytes = (int64_t)(block->capacity + load_relaxed(&block->borrowed));
  if (block->counted_in == tally->runtime->tracker->walks) {
    bytes -= (int64_t)block->storage.bytes;
  }
  add(tally, (struct row){TN_HOLDING_INTERNAL, TENON, NULL, "blocks of working memory", NULL, 1,
                          (int64_t)sizeof *block + (bytes > 0 ? bytes : 0)});
}

static void count_blocks(struct tally *tally) {
  struct tracker *tracker = tally->runtime->tracker;
  lock(&tracker->lock);
  tracker->walks++;
  // A storage is charged to the first of these that holds it.
  tracker_visit(tracker, count_plugins_tensors, tally);
  tracker_visit(tracker, count_constants, tally);
  tracker_visit(tracker, count_applications_tensors, tally);
  tracker_visit(tracker, count_the_rest, tally);
  unlock(&tracker->lock);
  add(tally, (struct row){TN_HOLDING_INTERNAL, TENON, NULL, "spare buffers", NULL,
                          (int64_t)atomic_load(&tracker->spares.count),
                          (int64_t)atomic_load(&tracker->spares.bytes)});
}

static void count_account(const struct account *account, void *tally) {
  add(tally,
      (struct row){account->kind, account->holder, account->op, account->what, account->phase,
                   load_relaxed(&account->count), load_relaxed(&account->bytes)});
}

static void count_devices(struct tally *tally) {
  for (struct instance *at = NULL; (at = instance_next(tally->runtime, at));) {
    if (at->space && !at->parent && at->status == TN_OK) {
      buffers_collect(at->space, false);
      lock(&at->space->lock);
      const int64_t bytes = (int64_t)at->space->reserved_bytes;
      unlock(&at->space->lock);
      add(tally, (struct row){TN_HOLDING_INTERNAL, TENON, NULL, "reserves", at->space->name,
                              bytes != 0, bytes});
    }
  }
}

static const tn_holding_info *find_earlier(const tn_list *since, const tn_holding_info *info) {
  for (size_t i = 0; i < tn_list_count(since); i++) {
    const tn_holding_info *earlier = tn_list_at(since, i);
    if (strcmp(earlier->holder, info->holder) == 0 && strcmp(earlier->op, info->op) == 0 &&
        strcmp(earlier->what, info->what) == 0) {
      return earlier;
    }
  }
  return NULL;
}

static void list_row(tn_list *list, const struct row *row, const tn_list *since) {
  tn_holding_info info = {.size = sizeof info,
                          .kind = row->kind,
                          .holder = list_string(list, row->holder),
                          .op = list_string(list, row->op),
                          .what = arena_format(&list->arena, "%s%s%s", row->what,
                                               row->phase ? " in " : "", or_empty(row->phase)),
                          .count = row->count,
                          .bytes = row->bytes};
  const tn_holding_info *earlier = find_earlier(since, &info);
  info.count -= earlier ? earlier->count : 0;
  info.bytes -= earlier ? earlier->bytes : 0;
  if (since && info.count <= 0 && info.bytes <= 0) {
    return;
  }
  info.text = arena_format(&list->arena, "%s%s%s: %" PRId64 " %s, %" PRId64 " bytes", info.holder,
                           *info.op ? ", " : "", info.op, info.count, info.what, info.bytes);
  list_add(list, &info);
}

static int largest_first(const void *left, const void *right) {
  const tn_holding_info *a = *(const tn_holding_info *const *)left;
  const tn_holding_info *b = *(const tn_holding_info *const *)right;
  return a->bytes != b->bytes ? (a->bytes < b->bytes) - (a->bytes > b->bytes)
                              : strcmp(a->text, b->text);
}

tn_status tn_list_holdings(tn_runtime *runtime, const tn_list *since, tn_list **out_list) {
  REQUIRE(runtime && out_list);
  if (since && !since->has_holdings) {
    return invalid("`since` must be a whole answer of tn_list_holdings, and not one of growth");
  }
  tn_list *list = NULL;
  reclaim_collect(runtime);
  TN_TRY(list_create(&runtime->platform, &list));
  list->has_holdings = !since;
  struct tally tally = {.runtime = runtime};
  count_devices(&tally);
  reclaim_collect(runtime);
  count_blocks(&tally);
  ledger_visit(runtime, count_account, &tally);
  for (size_t i = 0; i < tally.rows.count; i++) {
    list_row(list, &tally.rows.items[i], since);
  }
  DELETE(runtime, tally.rows.items);
  if (list->items.count != 0) {
    qsort(list->items.items, list->items.count, sizeof *list->items.items, largest_first);
  }
  return list_finish(list, tally.failed ? out_of_memory() : TN_OK, out_list);
}
