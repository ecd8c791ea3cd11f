// The life of every object: catches stale handles, mixed contexts, early destruction and leaks.
#include "driver.h"

#include <sys/mman.h>

enum { QUARANTINE = 1024, SLAB = 1 << 20 };

object *living_objects;

// Oldest first.
static struct graveyard {
  object *first;
  object *last;
  size_t count;
} graveyards[OBJECT_KERNEL - OBJECT_CONTEXT + 1];

// A dead object's place is reused only after many more have died. It is not from malloc, where the
// dead would look like the application's leak.
static object *find_place(object_kind kind, size_t size) {
  static char *slab;
  static size_t room;
  struct graveyard *dead = &graveyards[kind - OBJECT_CONTEXT];
  if (dead->count > QUARANTINE) {
    object *reused = dead->first;
    dead->first = reused->next;
    dead->count--;
    return reused;
  }
  if (room < size) {
    slab = mmap(NULL, room = SLAB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  }
  if (slab == MAP_FAILED) {
    fault("the driver itself is out of memory");
  }
  room -= size;
  return (object *)(slab + room);
}

static void bury(object *destroyed) {
  struct graveyard *dead = &graveyards[destroyed->kind - OBJECT_CONTEXT];
  destroyed->destroyed = true;
  destroyed->next = NULL;
  *(dead->count++ ? &dead->last->next : &dead->first) = destroyed;
  dead->last = destroyed;
}

static const char *name_of(object_kind kind) {
  static const char *const names[] = {"context",      "allocation", "image",      "command queue",
                                      "command list", "fence",      "event pool", "event",
                                      "module",       "kernel"};
  return names[kind - OBJECT_CONTEXT];
}

void *object_create(object_kind kind, size_t size, void *context, void *parent) {
  object *created = memset(find_place(kind, size), 0, size);
  created->kind = kind;
  created->context = context ? object_check(context, OBJECT_CONTEXT) : created;
  created->parent = parent ? parent : context;
  if (created->parent) {
    created->parent->children++;
  }
  created->next = living_objects;
  living_objects = created;
  control.counted.live_objects++;
  return created;
}

void *object_check(const void *handle, object_kind kind) {
  object *checked = (object *)handle;
  if (!checked || checked->kind != kind) {
    fault("%p is no %s", handle, name_of(kind));
  }
  if (checked->destroyed) {
    fault("%s %p is used after it was destroyed", name_of(kind), handle);
  }
  return checked;
}

void object_check_context(const object *used, const object *user) {
  if (used->context != user->context) {
    fault("%s %p belongs to another context than the %s that uses it", name_of(used->kind),
          (const void *)used, name_of(user->kind));
  }
}

void object_use(object *used, stamp by) {
  object_check(used, used->kind);
  size_t kept = 0;
  for (size_t i = 0; i < used->use_count; i++) {
    if (used->uses[i].queue != by.queue && !order_has(&host_knows, used->uses[i])) {
      used->uses[kept++] = used->uses[i];
    }
  }
  used->use_count = kept;
  APPEND(used->uses, used->use_count, by);
}

// Work that happens to have run is still in flight until the host has been told that it is done.
void object_check_idle(const object *checked, const char *action) {
  for (size_t i = 0; i < checked->use_count; i++) {
    if (!order_has(&host_knows, checked->uses[i])) {
      fault("%s %p is %s while work in flight still uses it", name_of(checked->kind),
            (const void *)checked, action);
    }
  }
}

void object_destroy(object *destroyed) {
  object_check_idle(destroyed, destroyed->kind == OBJECT_MEMORY ? "freed" : "destroyed");
  for (const object *child = living_objects; child && destroyed->children; child = child->next) {
    if (child->parent == destroyed) {
      fault("leak: %s %p is alive when its %s is destroyed", name_of(child->kind),
            (const void *)child, name_of(destroyed->kind));
    }
  }
  object **link = &living_objects;
  while (*link && *link != destroyed) {
    link = &(*link)->next;
  }
  *link = destroyed->next;
  if (destroyed->parent) {
    destroyed->parent->children--;
  }
  free(destroyed->uses);
  destroyed->uses = NULL;
  bury(destroyed);
  control.counted.live_objects--;
}

void objects_report_leaks(void) {
  fault("leak: %llu objects are alive at exit; the newest is %s %p",
        (unsigned long long)control.counted.live_objects, name_of(living_objects->kind),
        (void *)living_objects);
}

static ze_result_t context_create(ze_driver_handle_t driver, const ze_context_desc_t *desc,
                                  ze_context_handle_t *out_context) {
  LOCKED;
  (void)driver;
  check_type(desc, ZE_STRUCTURE_TYPE_CONTEXT_DESC);
  if (request_fails()) {
    return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
  }
  *out_context = object_create(OBJECT_CONTEXT, sizeof(object), NULL, NULL);
  control.counted.contexts++;
  return ZE_RESULT_SUCCESS;
}

static ze_result_t context_destroy(ze_context_handle_t context) {
  LOCKED;
  object_destroy(object_check(context, OBJECT_CONTEXT));
  return ZE_RESULT_SUCCESS;
}

TABLE(Context, context, .pfnCreate = context_create, .pfnDestroy = context_destroy)
