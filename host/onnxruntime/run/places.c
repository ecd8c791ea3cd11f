// The table of tensors by address.
#include "run/places.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <tenon/interop.h>
#include <tenon/tensor.h>

struct place {
  char *start;
  size_t bytes;
  tn_tensor *tensor;
  struct stay stay;
  bool is_saved; // the buffer has the values too, or nobody needs them
  LIST_ENTRY(place) link;
};

LIST_HEAD(place_list, place);

// No two places overlap.
static struct {
  pthread_mutex_t lock;
  void *tree;
  struct place_list all;
} table = {.lock = PTHREAD_MUTEX_INITIALIZER};

static uintptr_t start_of(const struct place *place) {
  return (uintptr_t)place->start;
}

static uintptr_t end_of(const struct place *place) {
  return start_of(place) + place->bytes;
}

static bool covers(const struct place *outer, const struct place *inner) {
  return start_of(outer) <= start_of(inner) && end_of(inner) <= end_of(outer);
}

// Ranges that overlap are equal.
static int compare(const void *a, const void *b) {
  return (start_of(a) >= end_of(b)) - (end_of(a) <= start_of(b));
}

static struct place *find(const struct place *range) {
  struct place **found = range->bytes == 0 ? NULL : tfind(range, &table.tree, compare);
  return found ? *found : NULL;
}

static void remove_place(struct place *place, bool saves, struct place_list *removed) {
  (void)tdelete(place, &table.tree, compare);
  LIST_REMOVE(place, link);
  LIST_INSERT_HEAD(removed, place, link);
  place->is_saved = place->is_saved || !saves;
}

enum use { TO_READ, TO_WRITE, TO_FREE };

static void remove_range(const struct place *range, enum use use, struct place_list *removed) {
  for (struct place *place = find(range); place; place = find(range)) {
    const bool has_rest = place->stay.is_lasting && !covers(range, place);
    remove_place(place, use == TO_READ || (use == TO_WRITE && has_rest), removed);
  }
}

// Reading and releasing may wait for a device, or run a hook, so they come after the lock.
static tn_status unlock_and_save(struct place_list *removed) {
  tn_status status = TN_OK;
  pthread_mutex_unlock(&table.lock);
  for (struct place *place = LIST_FIRST(removed), *next = NULL; place; place = next) {
    next = LIST_NEXT(place, link);
    if (status == TN_OK && !place->is_saved) {
      status = tn_tensor_read(place->tensor, place->start, place->bytes);
    }
    tn_tensor_release(place->tensor);
    free(place);
  }
  return status;
}

static tn_status vacate(const struct place *range, enum use use) {
  struct place_list removed = {0};
  pthread_mutex_lock(&table.lock);
  remove_range(range, use, &removed);
  return unlock_and_save(&removed);
}

static tn_status file(struct place entry) {
  struct place_list removed = {0};
  if (entry.bytes == 0) {
    return TN_OK;
  }
  struct place *place = malloc(sizeof *place);
  if (!place) {
    return out_of_memory();
  }
  *place = entry;
  tn_tensor_retain(place->tensor);
  pthread_mutex_lock(&table.lock);
  remove_range(place, TO_WRITE, &removed);
  struct place_list *list = tsearch(place, &table.tree, compare) ? &table.all : &removed;
  LIST_INSERT_HEAD(list, place, link); // without room in the tree, the buffer takes the values
  return unlock_and_save(&removed);
}

tn_status places_put(const struct ort_tensor *buffer, tn_tensor *tensor, struct stay stay) {
  return file((struct place){
      .start = buffer->data, .bytes = buffer->bytes, .tensor = tensor, .stay = stay});
}

// A copy of the place that covers the range, with its tensor retained; or else zeros.
static struct place look_up(const struct place *range) {
  struct place_list removed = {0};
  struct place found = {0};
  pthread_mutex_lock(&table.lock);
  struct place *place = find(range);
  if (place && covers(place, range)) {
    found = *place;
    tn_tensor_retain(found.tensor);
    if (place->stay.readers != 0 && --place->stay.readers == 0) {
      remove_place(place, false, &removed);
    }
  }
  (void)unlock_and_save(&removed);
  return found;
}

// Filing the import keeps its copy on the device for the next run.
static tn_status take_from_buffer(tn_context *context, const struct ort_tensor *buffer,
                                  struct place range, tn_tensor **out_tensor) {
  TN_TRY(vacate(&range, TO_READ));
  TN_TRY(ort_tensor_import(context, buffer, TN_IMPORT_READ_ONLY | TN_IMPORT_REPORTS_WRITES,
                           out_tensor));
  range.tensor = *out_tensor;
  range.is_saved = true;
  return file(range);
}

tn_status places_take(tn_context *context, const struct ort_tensor *buffer,
                      tn_tensor **out_tensor) {
  const struct place range = {.start = buffer->data, .bytes = buffer->bytes};
  const struct place found = look_up(&range);
  const size_t size = TN_DTYPE_SIZE(buffer->dtype);
  const size_t offset = start_of(&range) - start_of(&found);
  const bool fits = found.tensor && tn_tensor_describe(found.tensor)->dtype == buffer->dtype &&
                    offset % size == 0;
  const tn_status status = fits ? tn_tensor_view(context, found.tensor, buffer->rank, buffer->shape,
                                                 NULL, (int64_t)(offset / size), out_tensor)
                                : take_from_buffer(context, buffer, range, out_tensor);
  tn_tensor_release(found.tensor);
  return status;
}

static tn_status copy_through_buffers(const struct place *to, bool is_target_placed,
                                      const struct place *from, bool is_source_placed) {
  TN_TRY(is_source_placed ? vacate(from, TO_READ) : TN_OK);
  TN_TRY(is_target_placed ? vacate(to, TO_WRITE) : TN_OK);
  memmove(to->start, from->start, to->bytes);
  return TN_OK;
}

tn_status places_copy(void *target, bool is_target_placed, const void *source,
                      bool is_source_placed, size_t bytes) {
  const struct place from = {.start = (char *)source, .bytes = bytes};
  struct place to = {.start = target, .bytes = bytes, .stay.is_lasting = true};
  if (bytes == 0) {
    return TN_OK;
  }
  const struct place found = is_source_placed ? look_up(&from) : (struct place){0};
  tn_status status = TN_OK;
  if (found.bytes != bytes || found.is_saved) {
    status =
        copy_through_buffers(&to, is_target_placed, &from, is_source_placed && !found.is_saved);
  } else if (is_target_placed) {
    to.tensor = found.tensor;
    status = file(to);
  } else {
    status = tn_tensor_read(found.tensor, target, bytes);
  }
  tn_tensor_release(found.tensor);
  return status;
}

void places_drop(const void *start, size_t bytes) {
  (void)vacate(&(struct place){.start = (char *)start, .bytes = bytes}, TO_FREE);
}

void places_drop_owned(const void *owner) {
  struct place_list removed = {0};
  pthread_mutex_lock(&table.lock);
  for (struct place *place = LIST_FIRST(&table.all), *next = NULL; place; place = next) {
    next = LIST_NEXT(place, link);
    if (place->stay.owner == owner) {
      remove_place(place, false, &removed);
    }
  }
  (void)unlock_and_save(&removed);
}
