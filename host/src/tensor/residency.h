// Where a storage's values are, once that is more than plain host memory.
//
// Every listed copy holds the current values. Memory that someone else can see, because it was
// imported or is exported for writing, is the storage's home: a write elsewhere is copied back to
// it.
#ifndef TENSOR_RESIDENCY_H
#define TENSOR_RESIDENCY_H

#include "tensor/tracker.h"
#include "tensor/workspace.h"

enum { MAX_COPIES = 8 };

// A place in a device's memory, or with no buffer, host memory.
struct place {
  struct buffer *buffer;
  uint64_t offset;
};

// Every copy in `copies` holds the current values, and there is at most one for each space. Host
// memory does too, unless the tag says TAG_STALE. A write first drops all the others.
//
// Once other threads can reach the storage, the fields after `lock` need an edit.
struct residency {
  struct link link, attachments; // guarded by the tracker's lock
  struct storage *storage;

  pthread_mutex_t lock;
  struct place copies[MAX_COPIES];
  uint32_t copy_count;
  struct storage *host_memory; // behind `host`, for a storage that began on a device

  struct place home;
  bool imported;
  bool refills_unreported; // the importer may refill it between calls
  uint32_t write_exports;
  uint32_t visitors; // calls that are using a copy of memory which may be refilled
  tn_memory image;   // if it has a format, the home is this image, and never a listed copy
  uint32_t channels;

  // Only while tensors_to_host, or a run that ends with it, has the storage.
  struct fence *arriving; // of a download that is queued
  bool is_home_later;     // a write on a device is not yet copied to a home in host memory

  int pending_fd;              // while TAG_PENDING
  void (*release)(void *data); // of borrowed host memory
  void *release_data;
};

static inline bool has_home(const struct residency *residency) {
  return residency->imported || residency->write_exports != 0;
}

static inline bool may_be_refilled(const struct residency *residency) {
  return residency->refills_unreported || residency->write_exports != 0;
}

static inline struct space *space_of(struct place place) {
  return place.buffer ? place.buffer->space : NULL;
}

tn_status residency_ensure(struct storage *storage, struct residency **out_residency);
// Frees all that the residency has, when its storage goes.
void residency_destroy(struct storage *storage);

// Holds a residency's lock, from edit_begin to edit_end. Hooks must not run under that lock, so the
// events that happen meanwhile are noted here, and edit_end delivers them.
struct edit {
  struct storage *storage;
  struct residency *residency;
  struct workspace *workspace; // optional: of the context whose call this is
  char *download_target;       // where a download goes, if not to the storage's own host memory
  uint32_t count;
  struct {
    uint32_t kind;
    const char *space, *source;
  } events[2 * MAX_COPIES + 4];
};

void edit_begin(struct edit *edit, struct storage *storage);
void edit_note(struct edit *edit, uint32_t kind, const char *space, const char *source);
void edit_end(struct edit *edit);

// These need an edit.
struct place *copy_in(struct residency *residency, const struct space *space);
// Lists a place, with a reference of its own, as holding the current values.
void copy_add(struct edit *edit, struct place place);
void copy_drop(struct edit *edit, struct place *copy);
// Makes `place` the only one that holds the current values.
void copies_keep_only(struct edit *edit, struct place place);
void copies_return_home(struct edit *edit);
tn_status pending_wait(struct edit *edit);

// Transfers, within an edit. `stream` is the caller's on that device, or null to borrow one.
tn_status ensure_host_memory(struct edit *edit);
tn_status fetch_to_host(struct edit *edit);
// Queues the download, if it is a plain one. A fetch_to_host must follow before the next write.
tn_status begin_fetch_to_host(struct edit *edit);
tn_status fetch_to_device(struct edit *edit, struct place target, struct stream *stream);
tn_status write_home(struct edit *edit, struct stream *stream);

// Drops other storages' spare copies if that is what it takes. No residency may be locked.
tn_status allocate_or_evict(struct space *space, uint64_t bytes, enum buffer_use use,
                            struct buffer **out_buffer);
// Moves out all that lives on a device that is being retired, but for imported memory.
void evacuate(struct space *space);

void storage_end_visit(struct storage *storage);

#endif
