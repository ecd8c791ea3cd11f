// Remembers the files that were not loaded, and lists them with the plugins that were.
#include "base/list.h"
#include "base/text.h"
#include "runtime/install.h"
#include "runtime/remnants.h"

#include <tenon/query.h>

enum { MOST_RECORDS = 1024 };

// Needs the lock, unless the runtime is being destroyed.
static void forget(struct plugins *plugins, struct record *record) {
  ring_remove(&record->link);
  plugins->record_count--;
  arena_free(&record->arena);
}

void record_remove(tn_runtime *runtime, const char *path) {
  lock(&runtime->plugins->lock);
  RING_EACH(struct record, record, &runtime->plugins->records) {
    if (strcmp(record->path, path) == 0) {
      forget(runtime->plugins, record);
    }
  }
  unlock(&runtime->plugins->lock);
}

void records_destroy(tn_runtime *runtime) {
  RING_EACH(struct record, record, &runtime->plugins->records) {
    forget(runtime->plugins, record);
  }
}

// Without memory the record is lost, but the caller still has the failure itself.
void record_add(tn_runtime *runtime, uint32_t state, const struct image *image,
                const char *reason) {
  struct plugins *plugins = runtime->plugins;
  struct arena arena = arena_make(&runtime->platform);
  struct record *record = ARENA_NEW(&arena, struct record, 1);
  record_remove(runtime, image->path);
  if (!record) {
    return;
  }
  record->state = state;
  record->path = arena_string(&arena, image->path);
  record->name = arena_string(&arena, note_value(&image->file, "name"));
  record->version = arena_string(&arena, note_value(&image->file, "version"));
  record->reason = arena_string(&arena, reason);
  record->arena = arena;
  lock(&plugins->lock);
  ring_append(&plugins->records, &record->link);
  if (++plugins->record_count > MOST_RECORDS) {
    forget(plugins, CONTAINER_OF(plugins->records.next, struct record, link));
  }
  unlock(&plugins->lock);
}

static void describe_holds(struct text *text, const struct generation *generation) {
  static const char *const names[HOLD_KINDS] = {
      [HOLD_PREPARED] = "prepared calls",
      [HOLD_BACKEND] = "backends with memory that is imported, exported or could not be moved",
      [HOLD_ATTACHMENT] = "attachments",
      [HOLD_HOOK] = "calls of its hook",
      [HOLD_REGISTRATION] = "kernels and ops that it registered",
      [HOLD_REPLACEMENT] = "a replacement in progress"};
  if (!atomic_load(&generation->module.retired)) {
    text_add(text, "calls in flight");
    return;
  }
  for (size_t kind = 0; kind < HOLD_KINDS; kind++) {
    const unsigned count = atomic_load(&generation->module.holds[kind]);
    if (count != 0) {
      text_separate(text, "; ");
      text_add(text, "%s: %u", names[kind], count);
    }
  }
}

static void list_generations(tn_list *list, struct link *generations, uint32_t state) {
  RING_EACH(struct generation, generation, generations) {
    if (!is_plugin(generation) || !generation->published) {
      continue;
    }
    struct text holds;
    text_clear(&holds);
    if (state == TN_PLUGIN_STATE_RETIRING) {
      describe_holds(&holds, generation);
    }
    const bool is_shadowed = state == TN_PLUGIN_STATE_LOADED && stands_by(generation, NULL, NULL);
    if (is_shadowed) {
      text_add(&holds, "it yields to another plugin of its name, until that is unloaded");
    }
    list_add(list,
             &(tn_plugin_info){.size = sizeof(tn_plugin_info),
                               .state = is_shadowed ? TN_PLUGIN_STATE_SHADOWED : state,
                               .name = list_string(list, generation->module.name),
                               .version = list_string(list, generation->manifest.version),
                               .path = list_string(list, generation->image.path),
                               .reason = list_string(list, holds.data),
                               .generation = generation->module.load_number,
                               .is_isolated = generation->proxy != NULL,
                               .worker = generation->proxy ? proxy_process(generation->proxy) : 0});
  }
}

static void list_remnants(tn_list *list, struct link *remnants) {
  RING_EACH(struct remnant, remnant, remnants) {
    list_add(list,
             &(tn_plugin_info){.size = sizeof(tn_plugin_info),
                               .state = TN_PLUGIN_STATE_RETIRING,
                               .name = list_string(list, remnant->name),
                               .version = list_string(list, remnant->version),
                               .path = list_string(list, remnant->path),
                               .reason = arena_format(&list->arena, "its code is kept mapped by %s",
                                                      remnant->reason),
                               .generation = remnant->load_number});
  }
}

tn_status tn_list_plugins(tn_runtime *runtime, tn_list **out_list) {
  REQUIRE(runtime && out_list);
  struct plugins *plugins = runtime->plugins;
  tn_list *list = NULL;
  reclaim_collect(runtime);
  remnants_retry(runtime, SIZE_MAX);
  TN_TRY(list_create(&runtime->platform, &list));
  lock(&plugins->lock);
  list_generations(list, &plugins->active, TN_PLUGIN_STATE_LOADED);
  list_generations(list, &plugins->retiring, TN_PLUGIN_STATE_RETIRING);
  list_remnants(list, &plugins->remnants);
  RING_EACH(struct record, record, &plugins->records) {
    list_add(list, &(tn_plugin_info){.size = sizeof(tn_plugin_info),
                                     .state = record->state,
                                     .name = list_string(list, record->name),
                                     .version = list_string(list, record->version),
                                     .path = list_string(list, record->path),
                                     .reason = list_string(list, record->reason)});
  }
  unlock(&plugins->lock);
  return list_finish(list, TN_OK, out_list);
}
