// Finds a tensor's values in an external data file, which must be in the model's folder.
#include "files/external.h"

#include "base/error.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static const char *entry(const Onnx__TensorProto *tensor, const char *key) {
  for (size_t i = 0; i < tensor->n_external_data; i++) {
    if (tensor->external_data[i]->key && strcmp(tensor->external_data[i]->key, key) == 0) {
      return tensor->external_data[i]->value;
    }
  }
  return NULL;
}

// Leaves `number` alone if the tensor does not state it.
static tn_status read_number(const Onnx__TensorProto *tensor, const char *key, uint64_t *number) {
  const char *text = entry(tensor, key);
  if (!text) {
    return TN_OK;
  }
  errno = 0;
  *number = strtoull(text, NULL, 10);
  if (errno != 0 || !*text || text[strspn(text, "0123456789")]) {
    return INVALID("its %s '%s' is not a number of bytes", key, text);
  }
  return TN_OK;
}

static const char *folder_of(arena *memory, const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? arena_format(memory, "%.*s", (int)(slash - path + 1), path) : ".";
}

static bool is_within(const char *real_path, const char *folder) {
  char real_folder[PATH_MAX];
  if (!realpath(folder, real_folder)) {
    return false;
  }
  const size_t length = strlen(real_folder);
  return length == 1 || (strncmp(real_path, real_folder, length) == 0 && real_path[length] == '/');
}

// Download caches keep a model and its data as two links into one folder of blobs.
static bool is_beside_linked_owner(arena *memory, const external_data *external,
                                   const char *real_path) {
  char real_owner[PATH_MAX];
  return !external->folder && realpath(external->owner, real_owner) &&
         is_within(real_path, folder_of(memory, real_owner));
}

static bool climbs(arena *memory, const char *location) {
  return location[0] == '/' || strstr(arena_format(memory, "/%s/", location), "/../");
}

static tn_status open_location(arena *memory, external_data *external, const char *location) {
  if (!external->folder && !external->owner) {
    return INVALID("it comes from memory, and the options name no data_folder");
  }
  const char *folder = external->folder ? external->folder : folder_of(memory, external->owner);
  if (climbs(memory, location)) {
    return INVALID("its path may not be absolute or lead outside the model's folder");
  }
  char real_path[PATH_MAX];
  if (!realpath(arena_format(memory, "%s/%s", folder, location), real_path)) {
    return error_from_errno();
  }
  if (!is_within(real_path, folder) && !is_beside_linked_owner(memory, external, real_path)) {
    return INVALID("it is a link that leads outside the model's folder");
  }
  source_close(&external->file);
  external->location = NULL;
  TN_TRY(source_open(&external->file, real_path, NULL));
  external->location = location;
  return TN_OK;
}

static tn_status find_in(arena *memory, external_data *external, const char *location,
                         const Onnx__TensorProto *tensor, size_t bytes, uint64_t *out_offset) {
  if (!external->location || strcmp(external->location, location) != 0) {
    TN_TRY(open_location(memory, external, location));
  }
  uint64_t offset = 0;
  uint64_t length = bytes;
  TN_TRY(read_number(tensor, "offset", &offset));
  TN_TRY(read_number(tensor, "length", &length));
  if (length != bytes) {
    return INVALID("its length is %" PRIu64 ", but the shape needs %zu bytes", length, bytes);
  }
  if (offset > external->file.size || bytes > external->file.size - offset) {
    return INVALID("it is cut short: it has %" PRIu64 " bytes, and %zu are needed from byte "
                   "%" PRIu64 " on",
                   external->file.size, bytes, offset);
  }
  *out_offset = offset;
  return TN_OK;
}

tn_status external_find(arena *memory, external_data *external, const Onnx__TensorProto *tensor,
                        size_t bytes, uint64_t *out_offset) {
  const char *location = entry(tensor, "location");
  if (!location || !*location) {
    return INVALID("its external data has no location");
  }
  return error_prefix(find_in(memory, external, location, tensor, bytes, out_offset),
                      "external data '%s'", location);
}
