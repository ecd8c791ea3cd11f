// The table of tensors by address.
#include "run/places.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <tenon/tensor.h>

struct place {
  uintptr_t start, end;
  tn_tensor *tensor; // dense
  uint32_t readers;
  const void *owner;
  LIST_ENTRY(place) link;
};

LIST_HEAD(place_list, place);

static struct {
  pthread_mutex_t lock;
  void *tree;
  struct place_list all;
} table = {.lock = PTHREAD_MUTEX_INITIALIZER};

// Ranges that overlap are equal.
static int compare(const void *left, const void *right) {
  const struct place *a = left;
  const struct place *b = right;
  return (a->start >= b->end) - (a->end <= b->start);
}

static struct place *find(const void *start, size_t bytes) {
  const struct place range = {.start = (uintptr_t)start, .end = (uintptr_t)start + bytes};
  struct place **found = bytes == 0 ? NULL : tfind(&range, &table.tree, compare);
  return found ? *found : NULL;
}

static void remove_place(struct place *place, struct place_list *removed) {
  (void)tdelete(place, &table.tree, compare);
  LIST_REMOVE(place, link);
  LIST_INSERT_HEAD(removed, place, link);
}

static void remove_range(const void *start, size_t bytes, struct place_list *removed) {
  for (struct place *place = find(start, bytes); place; place = find(start, bytes)) {
    remove_place(place, removed);
  }
}

// A release may wait for a device, or run a plugin's hook, so it comes after the lock.
static void unlock_and_free(struct place_list *removed) {
  pthread_mutex_unlock(&table.lock);
  for (struct place *place = LIST_FIRST(removed), *next = NULL; place; place = next) {
    next = LIST_NEXT(place, link);
    tn_tensor_release(place->tensor);
    free(place);
  }
}

tn_status places_put(const struct ort_tensor *buffer, tn_tensor *tensor, uint32_t readers,
                     const void *owner) {
  struct place_list removed = {0};
  if (buffer->bytes == 0) {
    return TN_OK;
  }
  struct place *place = malloc(sizeof *place);
  if (!place) {
    return out_of_memory();
  }
  const uintptr_t start = (uintptr_t)buffer->data;
  *place = (struct place){start, start + buffer->bytes, tensor, readers, owner, {0}};
  tn_tensor_retain(tensor);
  pthread_mutex_lock(&table.lock);
  remove_range(buffer->data, buffer->bytes, &removed);
  const bool is_filed = tsearch(place, &table.tree, compare) != NULL;
  struct place_list *list = is_filed ? &table.all : &removed;
  LIST_INSERT_HEAD(list, place, link);
  unlock_and_free(&removed);
  return is_filed ? TN_OK : out_of_memory();
}

// An application may bind a part of a buffer, or give it another shape.
static tn_status view_of(tn_context *context, const struct place *place,
                         const struct ort_tensor *buffer, tn_tensor **out_tensor) {
  const tn_view *view = tn_tensor_describe(place->tensor);
  const uintptr_t start = (uintptr_t)buffer->data;
  const size_t size = TN_DTYPE_SIZE(buffer->dtype);
  if (view->dtype != buffer->dtype || start < place->start || start + buffer->bytes > place->end ||
      (start - place->start) % size != 0) {
    return invalid("a value in device memory is read with another type or extent than it was "
                   "written with");
  }
  return tn_tensor_view(context, place->tensor, buffer->rank, buffer->shape, NULL,
                        (int64_t)((start - place->start) / size), out_tensor);
}

tn_status places_take(tn_context *context, const struct ort_tensor *buffer,
                      tn_tensor **out_tensor) {
  struct place_list removed = {0};
  struct place found = {0};
  pthread_mutex_lock(&table.lock);
  struct place *place = find(buffer->data, buffer->bytes);
  if (place) {
    found = *place;
    tn_tensor_retain(found.tensor);
    if (place->readers != 0 && --place->readers == 0) {
      remove_place(place, &removed);
    }
  }
  unlock_and_free(&removed);
  if (!found.tensor) {
    return tn_tensor_create(context, buffer->dtype, buffer->rank, buffer->shape, NULL, out_tensor);
  }
  const tn_status status = view_of(context, &found, buffer, out_tensor);
  tn_tensor_release(found.tensor);
  return status;
}

void places_drop(const void *start, size_t bytes) {
  struct place_list removed = {0};
  pthread_mutex_lock(&table.lock);
  remove_range(start, bytes, &removed);
  unlock_and_free(&removed);
}

void places_drop_owned(const void *owner) {
  struct place_list removed = {0};
  pthread_mutex_lock(&table.lock);
  for (struct place *place = LIST_FIRST(&table.all), *next = NULL; place; place = next) {
    next = LIST_NEXT(place, link);
    if (place->owner == owner) {
      remove_place(place, &removed);
    }
  }
  unlock_and_free(&removed);
}
