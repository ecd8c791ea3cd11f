// libtenon-onnx: ONNX models as graphs, and tensors in .npy and ONNX .pb files.
//
// The rules of tenon.h hold here too. The failures are:
//   TN_UNSUPPORTED       the input is valid, but uses what Tenon leaves out: an op that no plugin
//                        defines, strings, sequences, a training mode. The message names all of
//                        it.
//   TN_INVALID_ARGUMENT  the input is damaged, or of another format
//   TN_NOT_FOUND         no such file
//   TN_IO_ERROR          a file cannot be read or written
#ifndef TENON_ONNX_H
#define TENON_ONNX_H

#include <tenon/graph.h>

enum {
  // Accepts ops that no plugin defines yet. They must have arrived when the graph first runs.
  TN_ONNX_ALLOW_MISSING_OPS = 1 << 0,
  // Since 1.1. Gives TN_GRAPH_PORT_SIZES to each short input from which shapes follow. It suits a
  // part of a larger model, whose other parts work those sizes out.
  TN_ONNX_FIND_SIZES = 1 << 1
};

// Since 1.1. The fields are producer_name, producer_version, domain, description, version,
// graph_name and graph_description.
enum { TN_ONNX_METADATA_FIELD = 1, TN_ONNX_METADATA_CUSTOM = 2 };

typedef struct tn_onnx_options {
  uint32_t size;
  uint32_t flags;
  // The folder that holds the external data files; none outside it is read. It defaults to the
  // model's own folder. A model in memory has no default, and so cannot use external data.
  const char *data_folder;
  // Since 1.1, optional. Hears the path of each external data file that is named, once or more.
  void (*on_data_file)(void *data, const char *path);
  void *data;
  // Since 1.1, optional. Gives the tensor to use for an initialiser, which is then not read, or
  // null. It must have the stated type and shape (of pairs, for a 4-bit type), and live until
  // loading ends. The graph freezes it and keeps its storage, so imported memory is never copied.
  tn_tensor *(*find_weight)(void *data, const char *name);
  // Since 1.1, optional. Hears each of the model's own fields, and then its custom properties.
  void (*on_metadata)(void *data, uint32_t kind, const char *key, const char *value);
  // Since 1.1. If it is not 0, a decoder's `past_key_values.*` inputs become variables, with room
  // for that many tokens. Its mask and its positions may then be left out. See docs/models.md.
  int64_t cache_capacity;
} tn_onnx_options;

// Makes a graph of a model. `options` may be null. The graph's inputs are the model's required
// ones, in their order, and then those that have an initialiser, as presets.
// Ownership: the caller releases the graph, which has a copy of all that it needs. Threads: any.
TN_API tn_status tn_onnx_load(tn_runtime *runtime, const char *path, const tn_onnx_options *options,
                              tn_graph **out_graph);

// The same from a model in memory.
// Ownership: the caller releases the graph; `data` is not kept. Threads: any.
TN_API tn_status tn_onnx_load_memory(tn_runtime *runtime, const void *data, size_t bytes,
                                     const tn_onnx_options *options, tn_graph **out_graph);

// Reads a .npy array or an ONNX TensorProto, whichever the content is, into a new dense tensor.
// Ownership: the tensor is the open scope's, or else the caller's. Threads: the context's.
TN_API tn_status tn_onnx_read_tensor(tn_context *context, const char *path, tn_tensor **out_tensor);

// The same with options, which may be null, for a TensorProto with external data. Since 1.1.
// Ownership: the tensor is the open scope's, or else the caller's. Threads: the context's.
TN_API tn_status tn_onnx_read_tensor_with(tn_context *context, const char *path,
                                          const tn_onnx_options *options, tn_tensor **out_tensor);

// As tn_onnx_read_tensor, from memory.
// Ownership: the tensor is the open scope's, or else the caller's. `data` is not kept.
// Threads: the context's.
TN_API tn_status tn_onnx_read_tensor_memory(tn_context *context, const void *data, size_t bytes,
                                            tn_tensor **out_tensor);

// Writes a .npy file. It appears whole or not at all: after a failure, what was at `path` still is.
// A file that it replaces hands on its permissions. The narrow types give TN_UNSUPPORTED.
// Ownership: keeps nothing. Threads: any, as a reader.
TN_API tn_status tn_onnx_write_npy(tn_tensor *tensor, const char *path);

// Writes an ONNX TensorProto of any type, in the same way. `name` may be null, and is left out if
// it is not UTF-8. The rows of a 4-bit tensor count as even. Beyond 2 GB, the values go into a
// second file, whose name is `path` and ".data". Since 1.1.
// Ownership: keeps nothing. Threads: any, as a reader.
TN_API tn_status tn_onnx_write_tensor(tn_tensor *tensor, const char *name, const char *path);

// Since 1.1.
typedef struct tn_onnx_save_options {
  uint32_t size;
  uint32_t flags; // none yet
} tn_onnx_save_options;

// Writes a graph as a model, in the same way, and leaves the graph as it is. tn_onnx_load gives
// back the same nodes, with the inputs that have presets last. A port whose name ONNX cannot take
// gets another, and ties and padding are not kept. A graph needs an output. `options` may be null.
// Since 1.1.
// Ownership: keeps nothing.
// Threads: the context's, outside any call of it, while none changes the graph.
TN_API tn_status tn_onnx_save(tn_context *context, const tn_graph *graph, const char *path,
                              const tn_onnx_save_options *options);

#endif
