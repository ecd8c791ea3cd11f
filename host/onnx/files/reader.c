// One reading of a model or a tensor: its files, and the memory that it needs meanwhile.
#include "files/reader.h"

#include <sized.h>

enum { MAX_CACHE_CAPACITY = 1 << 24 };

static tn_status read_options(onnx_reader *reader, const tn_onnx_options *given) {
  tn_onnx_options options = {0};
  if (given && !sized_read(&options, sizeof options, given)) {
    return invalid("the options do not state their size");
  }
  if (options.flags & ~(uint32_t)(TN_ONNX_ALLOW_MISSING_OPS | TN_ONNX_FIND_SIZES)) {
    return invalid("the options have an unknown flag");
  }
  if (options.cache_capacity < 0 || options.cache_capacity > MAX_CACHE_CAPACITY) {
    return invalid("a cache's capacity is at most %d tokens, and not negative", MAX_CACHE_CAPACITY);
  }
  reader->flags = options.flags;
  reader->find_weight = options.find_weight;
  reader->on_metadata = options.on_metadata;
  reader->data = options.data;
  reader->cache_capacity = options.cache_capacity;
  reader->external.folder = options.data_folder;
  reader->external.on_file = options.on_data_file;
  reader->external.on_file_data = options.data;
  return TN_OK;
}

tn_status reader_begin(onnx_reader *reader, tn_context *context, const tn_onnx_options *options) {
  reader->arena = arena_make(tn_runtime_platform(tn_context_runtime(context)));
  TN_TRY(read_options(reader, options));
  TN_TRY(tn_scope_begin(context));
  reader->context = context;
  if (!reader->external.owner) {
    return TN_OK;
  }
  return source_open(&reader->source, reader->external.owner, &reader->arena);
}

tn_status reader_end(onnx_reader *reader, tn_status status) {
  const bool lacked_memory = reader->arena.failed;
  source_close(&reader->source);
  source_close(&reader->external.file);
  if (reader->context) {
    (void)tn_scope_end(reader->context);
  }
  arena_free(&reader->arena);
  return lacked_memory ? out_of_memory() : status;
}
