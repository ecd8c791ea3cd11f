// The application's dealings with a backend by its name: starting it, and its native objects.
#include "device/space.h"
#include "registry/choice.h"

// Starts the backend, and asks it for a native object, or a table, or neither.
static tn_status ask(tn_runtime *runtime, const char *backend, const char *kind, const char *table,
                     uint32_t version, const void **out_answer) {
  TN_TRY(require_open(runtime));
  struct reader reader;
  struct target target;
  reader_begin(runtime, &reader);
  const tn_status status = target_resolve(snapshot_current(runtime), backend, &target);
  if (status == TN_OK && (kind || table)) {
    instance_enter(target.instance);
    *out_answer = kind ? instance_get_native(target.instance, kind)
                       : instance_get_table(target.instance, table, version);
    instance_leave(target.instance);
  }
  reader_end(runtime, &reader);
  return status;
}

tn_status tn_backend_start(tn_runtime *runtime, const char *backend) {
  REQUIRE(runtime && backend);
  return ask(runtime, backend, NULL, NULL, 0, NULL);
}

tn_status tn_backend_get_native(tn_runtime *runtime, const char *backend, const char *kind,
                                void **out_handle) {
  REQUIRE(runtime && backend && kind && out_handle);
  const void *handle = NULL;
  TN_TRY(ask(runtime, backend, kind, NULL, 0, &handle));
  if (!handle) {
    return fail(TN_NOT_FOUND, "backend '%s' has no native object of the kind '%s'", backend, kind);
  }
  *out_handle = (void *)handle;
  return TN_OK;
}

tn_status tn_backend_get_table(tn_runtime *runtime, const char *backend, const char *name,
                               uint32_t version, const void **out_table) {
  REQUIRE(runtime && backend && name && out_table);
  const void *table = NULL;
  TN_TRY(ask(runtime, backend, NULL, name, version, &table));
  if (!table) {
    return fail(TN_NOT_FOUND, "backend '%s' has no table '%s' of version %u", backend, name,
                version);
  }
  *out_table = table;
  return TN_OK;
}

typedef tn_status device_use(const tn_device_def *device, const tn_backend_call *call, void *data);

static tn_status use_device(tn_runtime *runtime, const char *backend, device_use *use, void *data) {
  struct target target;
  TN_TRY(target_resolve(snapshot_current(runtime), backend, &target));
  struct space *space = target.instance->space;
  if (!space) {
    return fail(TN_UNSUPPORTED, "backend '%s' has no device: it works in host memory", backend);
  }
  TN_TRY(space_check(space));
  const tn_backend_call call = space_enter(space, NULL);
  const tn_status status = use(space->device, &call, data);
  space_leave(space);
  return status;
}

tn_status tn_backend_use_device(tn_runtime *runtime, const char *backend, device_use *use,
                                void *data) {
  REQUIRE(runtime && backend && use);
  TN_TRY(require_open(runtime));
  struct reader reader;
  reader_begin(runtime, &reader);
  const tn_status status = use_device(runtime, backend, use, data);
  reader_end(runtime, &reader);
  return status;
}

tn_status tn_backend_set_native(tn_runtime *runtime, const char *backend, const char *kind,
                                void *handle) {
  REQUIRE(runtime && backend && kind && handle);
  if (strchr(backend, ':')) {
    return invalid("native objects choose the device, so name the backend without a number");
  }
  const struct backend_slot *slot = NULL;
  uint32_t device = 0;
  struct reader reader;
  reader_begin(runtime, &reader);
  tn_status status = snapshot_require_backend(snapshot_current(runtime), backend, &slot, &device);
  if (status == TN_OK && slot->missing) {
    status = fail(TN_UNAVAILABLE, "backend '%s' extends '%s', which is not loaded", backend,
                  slot->missing->text);
  }
  if (status == TN_OK) {
    while (slot->parent) {
      slot = slot->parent;
    }
    status = instances_set_native(slot->backend, kind, handle);
  }
  reader_end(runtime, &reader);
  return status;
}
