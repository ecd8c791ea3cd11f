// One reading of a model or a tensor: its files, and the memory that it needs meanwhile.
#ifndef ONNX_FILES_READER_H
#define ONNX_FILES_READER_H

#include "files/external.h"

#include <tenon/onnx.h>

// Start from zero, and set `external.owner` to a path, or else have `source` wrap the caller's
// bytes. Between reader_begin and reader_end the context has a scope open, so all that the reading
// makes goes at its end, unless it is kept.
typedef struct onnx_reader {
  byte_source source;
  external_data external;
  uint32_t flags;                                          // of the options
  tn_tensor *(*find_weight)(void *data, const char *name); // or null
  void (*on_metadata)(void *data, uint32_t kind, const char *key, const char *value); // or null
  void *data; // for those two
  int64_t cache_capacity;
  tn_context *context;
  struct arena arena;
  uint64_t sparse_bytes; // of its sparse tensors so far, made dense
} onnx_reader;

// `options` may be null. Call reader_end even after a failure.
tn_status reader_begin(onnx_reader *reader, tn_context *context, const tn_onnx_options *options);
// Passes `status` on, unless memory ran out on the way, which is then the true cause.
tn_status reader_end(onnx_reader *reader, tn_status status);

#endif
