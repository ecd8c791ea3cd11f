// Finds a tensor's values in an external data file, which must be in the model's folder.
#include "files/external.h"

#include "base/system_error.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

// Gives null if the tensor does not state it. Readers disagree on which of two entries counts.
static tn_status read_entry(const Onnx__TensorProto *tensor, const char *key,
                            const char **out_value) {
  const Onnx__StringStringEntryProto *found = NULL;
  for (size_t i = 0; i < tensor->n_external_data; i++) {
    const Onnx__StringStringEntryProto *entry = tensor->external_data[i];
    if (!entry->key || strcmp(entry->key, key) != 0) {
      continue;
    }
    if (found) {
      return invalid("its external data states its %s twice", key);
    }
    found = entry;
  }
  *out_value = found ? found->value : NULL;
  return TN_OK;
}

// Leaves `number` alone if the tensor does not state it.
static tn_status read_number(const Onnx__TensorProto *tensor, const char *key, uint64_t *number) {
  const char *text = NULL;
  TN_TRY(read_entry(tensor, key, &text));
  if (!text) {
    return TN_OK;
  }
  errno = 0;
  *number = strtoull(text, NULL, 10);
  if (errno != 0 || !*text || text[strspn(text, "0123456789")]) {
    return invalid("its %s '%s' is not a number of bytes", key, text);
  }
  return TN_OK;
}

static const char *folder_of(struct arena *arena, const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? arena_format(arena, "%.*s", (int)(slash - path + 1), path) : ".";
}

static bool is_within(const char *real_path, const char *folder) {
  char real_folder[PATH_MAX];
  if (!realpath(folder, real_folder)) {
    return false;
  }
  const size_t length = strlen(real_folder);
  return length == 1 || (strncmp(real_path, real_folder, length) == 0 && real_path[length] == '/');
}

// Cuts the last name off an absolute path, and returns it.
static const char *pop_name(char *path) {
  char *slash = strrchr(path, '/');
  if (!slash) {
    return "";
  }
  *slash = '\0';
  return slash + 1;
}

// The Hugging Face cache that holds a blob, or null. A blob is CACHE/models--NAME/blobs/HASH, or
// one that repositories share, CACHE/blobs/PREFIX/HASH.
static const char *cache_of(struct arena *arena, const char *real_path) {
  char *root = arena_copy(arena, real_path, strlen(real_path) + 1, 1);
  if (!root) {
    return NULL;
  }
  pop_name(root);
  const char *folder = pop_name(root);
  if (strcmp(folder, "blobs") != 0) {
    folder = pop_name(root); // that was the prefix
  }
  if (strcmp(folder, "blobs") != 0) {
    return NULL;
  }
  const char *repository = strrchr(root, '/');
  if (repository && strstr(repository, "s--")) { // models--, datasets-- or spaces--
    pop_name(root);
  }
  return root;
}

// Download caches keep a model and its data as links to blobs.
static bool is_with_linked_owner(struct arena *arena, const external_data *external,
                                 const char *real_path) {
  struct stat owner;
  char real_owner[PATH_MAX];
  if (external->folder || lstat(external->owner, &owner) != 0 || !S_ISLNK(owner.st_mode) ||
      !realpath(external->owner, real_owner)) {
    return false;
  }
  if (is_within(real_path, folder_of(arena, real_owner))) {
    return true;
  }
  const char *cache = cache_of(arena, real_path);
  const char *owners_cache = cache_of(arena, real_owner);
  return cache && owners_cache && strcmp(cache, owners_cache) == 0;
}

static bool climbs(struct arena *arena, const char *location) {
  return location[0] == '/' || strstr(arena_format(arena, "/%s/", location), "/../");
}

// Null if there is none.
static const char *data_folder(struct arena *arena, const external_data *external) {
  return external->folder || !external->owner ? external->folder
                                              : folder_of(arena, external->owner);
}

static tn_status open_location(struct arena *arena, external_data *external, const char *location) {
  const char *folder = data_folder(arena, external);
  if (!folder) {
    return invalid("it comes from memory, and the options name no data_folder");
  }
  if (climbs(arena, location)) {
    return invalid("its path may not be absolute or lead outside the model's folder");
  }
  const char *path = arena_format(arena, "%s/%s", folder, location);
  TN_TRY(arena_status(arena)); // without memory, the checks above prove nothing
  char real_path[PATH_MAX];
  if (!realpath(path, real_path)) {
    return error_from_errno();
  }
  if (!is_within(real_path, folder) && !is_with_linked_owner(arena, external, real_path)) {
    return invalid("it is a link that leads outside the model's folder");
  }
  source_close(&external->file);
  external->location = NULL;
  TN_TRY(source_open(&external->file, real_path, NULL));
  if (source_has(&external->file, 0, LFS_POINTER_START)) {
    return invalid("it is " LFS_POINTER_ADVICE);
  }
  external->location = location;
  return TN_OK;
}

static tn_status find_in(struct arena *arena, external_data *external, const char *location,
                         const Onnx__TensorProto *tensor, size_t bytes, uint64_t *out_offset) {
  if (!external->location || strcmp(external->location, location) != 0) {
    TN_TRY(open_location(arena, external, location));
  }
  uint64_t offset = 0;
  uint64_t length = 0; // says that the shape decides
  TN_TRY(read_number(tensor, "offset", &offset));
  TN_TRY(read_number(tensor, "length", &length));
  if (length != 0 && length != bytes) {
    return invalid("its length is %" PRIu64 ", but the shape needs %zu bytes", length, bytes);
  }
  if (offset > external->file.size || bytes > external->file.size - offset) {
    return invalid("it is cut short: it has %" PRIu64 " bytes, and %zu are needed from byte "
                   "%" PRIu64 " on",
                   external->file.size, bytes, offset);
  }
  *out_offset = offset;
  return TN_OK;
}

tn_status external_find(struct arena *arena, external_data *external,
                        const Onnx__TensorProto *tensor, size_t bytes, uint64_t *out_offset) {
  const char *location = NULL;
  TN_TRY(read_entry(tensor, "location", &location));
  if (!location || !*location) {
    return invalid("its external data has no location");
  }
  return prefix_failure(find_in(arena, external, location, tensor, bytes, out_offset),
                        "external data '%s'", location);
}

static void report_file(struct arena *arena, const external_data *external,
                        const Onnx__TensorProto *tensor) {
  if (tensor->n_external_data == 0 || (!external->folder && !external->owner)) {
    return;
  }
  const char *folder = data_folder(arena, external);
  for (size_t i = 0; i < tensor->n_external_data; i++) {
    const Onnx__StringStringEntryProto *entry = tensor->external_data[i];
    if (entry->key && entry->value && strcmp(entry->key, "location") == 0) {
      const char *path = arena_format(arena, "%s/%s", folder, entry->value);
      if (!arena->failed) {
        external->on_file(external->on_file_data, path);
      }
    }
  }
}

// The skeleton bounds the depth. No tensor lies in a oneof, whose members share their place.
void external_report_files(struct arena *arena, const external_data *external,
                           const ProtobufCMessage *message) {
  if (!external->on_file || !message) {
    return;
  }
  if (message->descriptor == &onnx__tensor_proto__descriptor) {
    report_file(arena, external, (const Onnx__TensorProto *)message);
    return;
  }
  for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
    const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
    if (field->type != PROTOBUF_C_TYPE_MESSAGE || (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)) {
      continue;
    }
    const void *member = (const char *)message + field->offset;
    const ProtobufCMessage *const *children = member;
    size_t count = 1;
    if (field->label == PROTOBUF_C_LABEL_REPEATED) {
      children = *(const ProtobufCMessage *const *const *)member;
      count = *(const size_t *)((const char *)message + field->quantifier_offset);
    }
    for (size_t child = 0; child < count; child++) {
      external_report_files(arena, external, children[child]);
    }
  }
}
