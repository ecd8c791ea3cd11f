// Keeps and drops attachments. The tracker's lock guards them all.
#include "tensor/attachment.h"

#include "tensor/residency.h"

struct attachment {
  struct link link;
  struct deferred_ref ref;
  tn_runtime *runtime;
  const struct storage *storage;
  uint64_t hash;
  struct attachment *next; // in its bucket
  struct attachment_key key;
  void (*destroy)(const tn_host *host, void *data);
  void *data;
  char key_bytes[];
};

static const tn_host *host_of(const struct attachment_key *key) {
  return key->module ? key->module->host : NULL;
}

static void destroy_queued(struct deferred_ref *ref) {
  struct attachment *attachment = CONTAINER_OF(ref, struct attachment, ref);
  struct instance *instance = attachment->key.instance;
  tn_runtime *runtime = attachment->runtime;
  if (instance && instance->space) {
    space_drain(instance->space);
  }
  if (!instance || !instance->space || !instance->space->lost) {
    instance_enter(instance);
    attachment->destroy(host_of(&attachment->key), attachment->data);
    instance_leave(instance);
  }
  if (instance) {
    instance_release(instance);
  }
  if (attachment->key.module) {
    module_drop(attachment->key.module, HOLD_ATTACHMENT);
  }
  DELETE(runtime, attachment);
  runtime_drop(runtime);
}

static uint64_t hash_of(const struct storage *storage, const struct attachment_key *key) {
  return hash_bytes(hash_mix(hash_mix(0, (uintptr_t)storage), (uintptr_t)key->module), key->bytes,
                    key->size);
}

static struct attachment **bucket_of(const struct tracker *tracker, uint64_t hash) {
  return &tracker->attachment_buckets[hash % tracker->attachment_bucket_count];
}

static struct attachment *find(struct residency *residency, const struct attachment_key *key) {
  struct tracker *tracker = runtime_of(residency->storage)->tracker;
  assert(is_locked(&tracker->lock));
  if (ring_empty(&residency->attachments)) {
    return NULL;
  }
  const uint64_t hash = hash_of(residency->storage, key);
  for (struct attachment *at = *bucket_of(tracker, hash); at; at = at->next) {
    if (at->hash == hash && at->storage == residency->storage && at->key.module == key->module &&
        at->key.instance == key->instance && at->key.size == key->size &&
        same_bytes(at->key.bytes, key->bytes, key->size)) {
      return at;
    }
  }
  return NULL;
}

static void put_in_bucket(struct tracker *tracker, struct attachment *attachment) {
  struct attachment **bucket = bucket_of(tracker, attachment->hash);
  attachment->next = *bucket;
  *bucket = attachment;
}

static void take_from_bucket(struct tracker *tracker, const struct attachment *attachment) {
  struct attachment **link = bucket_of(tracker, attachment->hash);
  while (*link != attachment) {
    link = &(*link)->next;
  }
  *link = attachment->next;
}

// Keeps a bucket for each attachment. Needs the lock.
static bool make_room(tn_runtime *runtime) {
  struct tracker *tracker = runtime->tracker;
  struct attachment **old = tracker->attachment_buckets;
  const size_t old_count = tracker->attachment_bucket_count;
  if (tracker->attachments < old_count) {
    return true;
  }
  struct attachment **buckets = memory_new(&runtime->platform, 2 * old_count + 63, sizeof *buckets);
  if (!buckets) {
    return false;
  }
  tracker->attachment_buckets = buckets;
  tracker->attachment_bucket_count = 2 * old_count + 63;
  for (size_t i = 0; i < old_count; i++) {
    for (struct attachment *at = old[i], *next = NULL; at; at = next) {
      next = at->next;
      put_in_bucket(tracker, at);
    }
  }
  DELETE(runtime, old);
  return true;
}

void *attachment_find(struct storage *storage, const struct attachment_key *key) {
  struct residency *residency = load_acquire(&storage->residency);
  if (!residency) {
    return NULL;
  }
  lock(&runtime_of(storage)->tracker->lock);
  const struct attachment *attachment = find(residency, key);
  void *data = attachment ? attachment->data : NULL;
  unlock(&runtime_of(storage)->tracker->lock);
  return data;
}

static void insert(struct residency *residency, struct attachment *attachment) {
  deferred_init(&attachment->ref, destroy_queued);
  runtime_hold(attachment->runtime);
  if (attachment->key.module) {
    module_hold(attachment->key.module, HOLD_ATTACHMENT);
  }
  if (attachment->key.instance) {
    deferred_retain(&attachment->key.instance->ref);
  }
  ring_append(&residency->attachments, &attachment->link);
  attachment->storage = residency->storage;
  attachment->hash = hash_of(residency->storage, &attachment->key);
  put_in_bucket(attachment->runtime->tracker, attachment);
  attachment->runtime->tracker->attachments++;
  storage_set_tag(residency->storage, TAG_ATTACHED, true);
}

tn_status attachment_add(struct storage *storage, const struct attachment_key *key,
                         void (*destroy)(const tn_host *host, void *data), void **inout_data) {
  tn_runtime *runtime = runtime_of(storage);
  struct residency *residency = NULL;
  struct attachment *made = memory_new(&runtime->platform, 1, sizeof *made + key->size);
  if (!made || residency_ensure(storage, &residency) != TN_OK) {
    DELETE(runtime, made);
    destroy(host_of(key), *inout_data);
    return out_of_memory();
  }
  *made =
      (struct attachment){.runtime = runtime, .key = *key, .destroy = destroy, .data = *inout_data};
  made->key.bytes = key->size ? memcpy(made->key_bytes, key->bytes, key->size) : NULL;
  lock(&runtime->tracker->lock);
  const struct attachment *earlier = find(residency, key);
  const bool inserts = !earlier && make_room(runtime);
  if (earlier) {
    *inout_data = earlier->data;
  } else if (inserts) {
    insert(residency, made);
  }
  unlock(&runtime->tracker->lock);
  if (!inserts) {
    destroy(host_of(key), made->data);
    DELETE(runtime, made);
  }
  return earlier || inserts ? TN_OK : out_of_memory();
}

static bool is_retired(const struct attachment_key *key) {
  return (key->module && atomic_load(&key->module->retired)) ||
         (key->instance && atomic_load(&key->instance->retired));
}

static void drop(struct residency *residency, bool all) {
  RING_EACH(struct attachment, attachment, &residency->attachments) {
    if (all || is_retired(&attachment->key)) {
      ring_remove(&attachment->link);
      take_from_bucket(attachment->runtime->tracker, attachment);
      attachment->runtime->tracker->attachments--;
      deferred_release(attachment->runtime, &attachment->ref);
    }
  }
  storage_set_tag(residency->storage, TAG_ATTACHED, !ring_empty(&residency->attachments));
}

void attachments_drop(struct storage *storage) {
  if (load_acquire(&storage->tag) & TAG_ATTACHED) {
    lock(&runtime_of(storage)->tracker->lock);
    drop(load_acquire(&storage->residency), true);
    unlock(&runtime_of(storage)->tracker->lock);
  }
}

void attachments_drop_retired(tn_runtime *runtime) {
  lock(&runtime->tracker->lock);
  RING_EACH(struct residency, residency, &runtime->tracker->residencies) {
    if (!ring_empty(&residency->attachments)) {
      drop(residency, false);
    }
  }
  unlock(&runtime->tracker->lock);
}
