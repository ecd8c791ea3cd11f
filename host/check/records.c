// The kit's options, on their way to its worker.
#include "records.h"

// A list that ends with null. A null one is read as empty.
static void wire_list(struct wire *wire, const char *const **list) {
  uint32_t count = 0;
  while (!wire->is_reading && *list && (*list)[count]) {
    count++;
  }
  WIRE(wire, count);
  if (wire->is_reading) {
    *list = ARENA_NEW(wire->arena, const char *, (size_t)count + 1);
  }
  for (uint32_t i = 0; *list && i < count; i++) {
    wire_string(wire, &(*list)[i]);
  }
}

void wire_options(struct wire *wire, tn_check_options *options, uint32_t *hears_log) {
  wire_string_or_null(wire, &options->backend);
  wire_string_or_null(wire, &options->onnx_folder);
  wire_string_or_null(wire, &options->glibc);
  wire_list(wire, &options->plugins);
  wire_list(wire, &options->isolated);
  wire_list(wire, &options->settings);
  WIRE(wire, options->seed);
  WIRE(wire, options->cases);
  WIRE(wire, options->threads);
  WIRE(wire, *hears_log);
}
