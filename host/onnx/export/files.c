// Writes a model or a tensor to its file, and beyond 2 GB its values to a second one.
#include "export/files.h"

#include "base/text.h"

#include <inttypes.h>
#include <string.h>
#include <tenon/onnx.h>

#define DATA_SUFFIX ".data"

enum {
  FIELD_GRAPH = 7,       // of ModelProto
  FIELD_INITIALISER = 5, // of GraphProto
  // ONNX's shape inference cannot read external data, and the values that it needs are short.
  MIN_EXTERNAL_BYTES = 1024,
  PAGE_BYTES = 4096 // a reader can map values that start a page
};

// A model, or else one tensor.
typedef struct contents {
  const Onnx__ModelProto *model;
  const Onnx__GraphProto *graph;
  tensor_message *tensors;
  size_t tensor_count;
} contents;

typedef struct data_file {
  output_file file;
  char path[PATH_MAX];
} data_file;

static uint64_t add_saturating(uint64_t a, uint64_t b) {
  return a + b < a ? UINT64_MAX : a + b;
}

static uint64_t graph_size(const contents *all) {
  uint64_t bytes = protobuf_c_message_get_packed_size(&all->graph->base);
  for (size_t i = 0; i < all->tensor_count; i++) {
    bytes = add_saturating(bytes, message_field_size(tensor_message_size(&all->tensors[i])));
  }
  return bytes;
}

static bool fits_one_file(const contents *all) {
  if (!all->model) {
    return tensor_message_size(all->tensors) <= MAX_MESSAGE_BYTES;
  }
  const uint64_t graph = graph_size(all);
  const uint64_t rest = protobuf_c_message_get_packed_size(&all->model->base);
  return graph <= MAX_MESSAGE_BYTES && rest + message_field_size(graph) <= MAX_MESSAGE_BYTES;
}

static void set_entry(Onnx__StringStringEntryProto *entry, const char *key, const char *value) {
  onnx__string_string_entry_proto__init(entry);
  entry->key = (char *)key;
  entry->value = (char *)value;
}

static void point_at(tensor_message *tensor, const char *location, uint64_t offset) {
  struct external_entries *where = &tensor->external;
  snprintf(where->offset, sizeof where->offset, "%" PRIu64, offset);
  snprintf(where->length, sizeof where->length, "%" PRIu64, tensor_message_values_size(tensor));
  set_entry(&where->entries[0], "location", location);
  set_entry(&where->entries[1], "offset", where->offset);
  set_entry(&where->entries[2], "length", where->length);
  for (size_t i = 0; i < COUNT(where->entries); i++) {
    where->list[i] = &where->entries[i];
  }
  tensor->proto.external_data = where->list;
  tensor->proto.n_external_data = COUNT(where->list);
  tensor->proto.has_data_location = true;
  tensor->proto.data_location = ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL;
}

static tn_status write_data(data_file *data, const contents *all, const char *path) {
  static const char padding[PAGE_BYTES];
  if (snprintf(data->path, sizeof data->path, "%s" DATA_SUFFIX, path) >= PATH_MAX) {
    return fail(TN_IO_ERROR, "its path is too long");
  }
  const char *slash = strrchr(data->path, '/');
  TN_TRY(output_open(&data->file, data->path));
  for (size_t i = 0; i < all->tensor_count; i++) {
    tensor_message *tensor = &all->tensors[i];
    if (tensor_message_values_size(tensor) < MIN_EXTERNAL_BYTES) {
      continue;
    }
    output_write(&data->file, padding, -data->file.size % PAGE_BYTES);
    point_at(tensor, slash ? slash + 1 : data->path, data->file.size);
    TN_TRY(output_write_values(&data->file, tensor->tensor, tensor->has_odd_rows));
  }
  return TN_OK;
}

static tn_status write_model(output_file *file, const contents *all) {
  message_write(file, &all->model->base);
  message_begin_field(file, FIELD_GRAPH, graph_size(all));
  message_write(file, &all->graph->base);
  for (size_t i = 0; i < all->tensor_count; i++) {
    message_begin_field(file, FIELD_INITIALISER, tensor_message_size(&all->tensors[i]));
    TN_TRY(tensor_message_write(file, &all->tensors[i]));
  }
  return TN_OK;
}

static tn_status write_drafts(output_file *file, data_file *data, const contents *all,
                              const char *path) {
  TN_TRY(output_open(file, path));
  if (!fits_one_file(all)) {
    const tn_status status = output_close(&data->file, write_data(data, all, path));
    TN_TRY(prefix_failure(status, "its external data"));
  }
  if (!fits_one_file(all)) {
    return fail(TN_UNSUPPORTED, "apart from its weights, an ONNX file may hold at most 2 GB");
  }
  return all->model ? write_model(file, all) : tensor_message_write(file, all->tensors);
}

// Neither file is put in place until both are on the disk.
static tn_status write_files(const contents *all, const char *path) {
  output_file file = {0};
  data_file data = {0};
  const tn_status status = output_close(&file, write_drafts(&file, &data, all, path));
  return output_finish(&file, output_finish(&data.file, status));
}

tn_status write_model_files(const char *path, const Onnx__ModelProto *model,
                            const Onnx__GraphProto *graph, tensor_message *initialisers,
                            size_t initialiser_count) {
  return write_files(&(contents){model, graph, initialisers, initialiser_count}, path);
}

static tn_status write_tensor(tn_tensor *tensor, const char *name, const char *path) {
  tensor_message message = {.tensor = tensor};
  TN_TRY(tensor_message_init(&message, tn_tensor_describe(tensor), name, false));
  return write_files(&(contents){.tensors = &message, .tensor_count = 1}, path);
}

tn_status tn_onnx_write_tensor(tn_tensor *tensor, const char *name, const char *path) {
  if (!tensor || !path) {
    return invalid("tn_onnx_write_tensor needs a tensor and a path");
  }
  const char *stated = name && text_is_utf8(name) ? name : NULL;
  return prefix_failure(write_tensor(tensor, stated, path), "cannot write %s", path);
}
