// What a worker keeps for its application.
#include "isolated/kept.h"

#include <fail.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *tree;

static int by_id(const void *left, const void *right) {
  const uint64_t a = ((const struct kept *)left)->id;
  const uint64_t b = ((const struct kept *)right)->id;
  return (a > b) - (a < b);
}

struct kept *kept_new(uint64_t id, uint32_t tensor_count) {
  struct kept *kept = calloc(1, sizeof *kept + tensor_count * sizeof(tn_tensor *));
  if (kept) {
    kept->id = id;
    kept->tensor_count = tensor_count;
  }
  return kept;
}

void kept_free(struct kept *kept) {
  if (!kept) {
    return;
  }
  tn_prepared_release(kept->prepared);
  tn_graph_release(kept->graph);
  for (uint32_t i = 0; i < kept->tensor_count; i++) {
    tn_tensor_release(kept->tensors[i]);
  }
  free(kept->backend);
  free(kept->origin);
  free(kept);
}

tn_status kept_add(struct kept *kept) {
  pthread_mutex_lock(&lock);
  struct kept *const *place = tsearch(kept, &tree, by_id);
  const bool is_added = place && *place == kept;
  pthread_mutex_unlock(&lock);
  if (!is_added) {
    kept_free(kept);
  }
  return place ? TN_OK : out_of_memory();
}

static struct kept *look_up(uint64_t id, bool takes_out) {
  const struct kept wanted = {.id = id};
  pthread_mutex_lock(&lock);
  struct kept *const *place = tfind(&wanted, &tree, by_id);
  struct kept *kept = place ? *place : NULL;
  if (kept && takes_out) {
    (void)tdelete(&wanted, &tree, by_id);
  }
  pthread_mutex_unlock(&lock);
  return kept;
}

tn_status kept_find(uint64_t id, const struct kept **out_kept) {
  *out_kept = look_up(id, false);
  return *out_kept ? TN_OK : fail(TN_NOT_FOUND, "the worker has nothing under that id");
}

void kept_forget(uint64_t id) {
  kept_free(look_up(id, true));
}

static void free_item(void *kept) {
  kept_free(kept);
}

void kept_forget_all(void) {
  pthread_mutex_lock(&lock);
  void *all = tree;
  tree = NULL;
  pthread_mutex_unlock(&lock);
  tdestroy(all, free_item);
}
