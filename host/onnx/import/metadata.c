// Tells the caller what a model says of itself.
#include "import/passes.h"

#include <inttypes.h>

static void report(const onnx_reader *reader, uint32_t kind, const char *key, const char *value) {
  reader->on_metadata(reader->data, kind, key ? key : "", value ? value : "");
}

void report_metadata(onnx_reader *reader, const Onnx__ModelProto *proto) {
  if (!reader->on_metadata) {
    return;
  }
  const char *const fields[][2] = {
      {"producer_name", proto->producer_name},
      {"producer_version", proto->producer_version},
      {"domain", proto->domain},
      {"description", proto->doc_string},
      {"version", arena_format(&reader->arena, "%" PRId64, proto->model_version)},
      {"graph_name", proto->graph->name},
      {"graph_description", proto->graph->doc_string},
  };
  for (size_t i = 0; i < COUNT(fields); i++) {
    report(reader, TN_ONNX_METADATA_FIELD, fields[i][0], fields[i][1]);
  }
  for (size_t i = 0; i < proto->n_metadata_props; i++) {
    report(reader, TN_ONNX_METADATA_CUSTOM, proto->metadata_props[i]->key,
           proto->metadata_props[i]->value);
  }
}
