// Sums the time of work by node, kernel and kind.
#include "timing/profile.h"

#include "base/list.h"

enum { BUCKETS = 4096 };

void profile_init(tn_runtime *runtime) {
  lock_init(&runtime->profile->lock);
  runtime->profile->arena = arena_make(&runtime->platform);
}

void profile_destroy(tn_runtime *runtime) {
  struct profile *profile = runtime->profile;
  for (size_t i = 0; i < profile->debts.count; i++) {
    interval_release(runtime, &profile->debts.items[i].interval);
  }
  DELETE(runtime, profile->debts.items);
  memset(&profile->debts, 0, sizeof profile->debts);
  arena_free(&profile->arena);
  profile->buckets = NULL;
  profile->first = profile->last = NULL;
}

static struct profile_row row_of(const struct work *work) {
  static const tn_observation none = {
      .node = -1, .name = "", .part_of = "", .op = "", .plugin = ""};
  const tn_observation *step = work->step ? work->step : &none;
  return (struct profile_row){.graph = (uintptr_t)step->graph,
                              .entry = {.size = sizeof(tn_profile_entry),
                                        .kind = work->kind,
                                        .node = step->node,
                                        .node_count = step->node_count,
                                        .name = step->name,
                                        .part_of = step->part_of,
                                        .op = step->op,
                                        .flags = step->flags,
                                        .backend = work->place,
                                        .plugin = step->plugin}};
}

static bool is_same_row(const struct profile_row *a, const struct profile_row *b) {
  const tn_profile_entry *x = &a->entry;
  const tn_profile_entry *y = &b->entry;
  return a->graph == b->graph && x->kind == y->kind && x->node == y->node && x->flags == y->flags &&
         strcmp(x->op, y->op) == 0 && strcmp(x->backend, y->backend) == 0 &&
         strcmp(x->plugin, y->plugin) == 0 && strcmp(x->name, y->name) == 0;
}

// Null if there is no memory, which the arena remembers.
static struct profile_row *find_or_add(struct profile *profile, const struct profile_row *wanted) {
  if (!profile->buckets) {
    profile->buckets = ARENA_NEW(&profile->arena, struct profile_row *, BUCKETS);
  }
  if (!profile->buckets) {
    return NULL;
  }
  const uint64_t hash = hash_mix(hash_string(wanted->entry.op), (uint64_t)wanted->entry.node);
  struct profile_row **link = &profile->buckets[hash % BUCKETS];
  while (*link && !is_same_row(*link, wanted)) {
    link = &(*link)->next_alike;
  }
  if (*link) {
    return *link;
  }
  struct profile_row *row = *link = arena_copy(&profile->arena, wanted, 1, sizeof *row);
  if (row) {
    row->entry.name = arena_string(&profile->arena, wanted->entry.name);
    *(profile->last ? &profile->last->next : &profile->first) = row;
    profile->last = row;
  }
  return row;
}

static void charge(tn_profile_entry *entry, const struct interval *interval) {
  if (interval_has_timestamps(interval)) {
    entry->has_timestamps = 1;
    entry->ns += interval->last->ns - interval->first->ns;
  } else {
    entry->ns += interval->end_ns - interval->start_ns;
  }
}

// At the end, work that another thread has queued meanwhile counts by the host's clock.
static void settle_debts(tn_runtime *runtime, bool is_end) {
  struct profile *profile = runtime->profile;
  size_t kept = 0;
  for (size_t i = 0; i < profile->debts.count; i++) {
    const struct profile_debt debt = profile->debts.items[i];
    if (!is_end && interval_is_pending(&debt.interval)) {
      profile->debts.items[kept++] = debt;
    } else {
      charge(&debt.row->entry, &debt.interval);
      interval_release(runtime, &debt.interval);
    }
  }
  profile->debts.count = kept;
}

static bool make_room_for_debt(tn_runtime *runtime) {
  struct profile *profile = runtime->profile;
  if (profile->debts.count < profile->debts.capacity) {
    return true;
  }
  settle_debts(runtime, false);
  // Unless that has freed half, the next walk would come too soon.
  return 2 * profile->debts.count < profile->debts.capacity ||
         vector_grow(&runtime->platform, &profile->debts.items, &profile->debts.capacity,
                     sizeof *profile->debts.items);
}

static void add_work(tn_runtime *runtime, const struct work *work) {
  struct profile *profile = runtime->profile;
  const struct profile_row wanted = row_of(work);
  struct profile_row *row = find_or_add(profile, &wanted);
  if (!row) {
    return;
  }
  row->entry.count++;
  row->entry.bytes += work->bytes;
  row->entry.host_ns += work->interval.end_ns - work->interval.start_ns;
  if (!interval_is_pending(&work->interval)) {
    charge(&row->entry, &work->interval);
  } else if (make_room_for_debt(runtime)) {
    profile->debts.items[profile->debts.count++] =
        (struct profile_debt){row, interval_retain(work->interval)};
  } else {
    profile->arena.failed = true;
  }
}

void profile_add(tn_runtime *runtime, const struct work *work) {
  lock(&runtime->profile->lock);
  if (is_recording(runtime, RECORDS_PROFILE) && !work->is_within_kernel) {
    add_work(runtime, work);
  }
  unlock(&runtime->profile->lock);
}

tn_status tn_profile_start(tn_runtime *runtime) {
  REQUIRE(runtime);
  if (atomic_fetch_or(&runtime->recorders, RECORDS_PROFILE) & RECORDS_PROFILE) {
    return fail(TN_WRONG_STATE, "a profile is already being recorded");
  }
  (void)reclaim_advance(runtime); // contexts leave their fast path
  return TN_OK;
}

static tn_status list_rows(tn_runtime *runtime, tn_list **out_list) {
  tn_list *list = NULL;
  TN_TRY(arena_status(&runtime->profile->arena));
  TN_TRY(list_create(&runtime->platform, &list));
  settle_debts(runtime, true);
  for (const struct profile_row *row = runtime->profile->first; row; row = row->next) {
    tn_profile_entry entry = row->entry;
    const char **texts[] = {&entry.name, &entry.part_of, &entry.op, &entry.backend, &entry.plugin};
    for (size_t i = 0; i < COUNT(texts); i++) {
      *texts[i] = list_string(list, *texts[i]);
    }
    list_add(list, &entry);
  }
  return list_finish(list, TN_OK, out_list);
}

tn_status tn_profile_stop(tn_runtime *runtime, tn_list **out_list) {
  REQUIRE(runtime);
  if (reclaim_inside_call(runtime)) {
    return fail(TN_WRONG_STATE, "a profile cannot be stopped from inside a call");
  }
  if (out_list && is_recording(runtime, RECORDS_PROFILE)) {
    timestamps_await(runtime);
  }
  tn_status status = TN_OK;
  lock(&runtime->profile->lock);
  if (!(atomic_fetch_and(&runtime->recorders, ~(unsigned)RECORDS_PROFILE) & RECORDS_PROFILE)) {
    status = fail(TN_WRONG_STATE, "no profile was started");
  } else if (out_list) {
    status = list_rows(runtime, out_list);
  }
  profile_destroy(runtime);
  unlock(&runtime->profile->lock);
  (void)reclaim_advance(runtime);
  return status;
}
