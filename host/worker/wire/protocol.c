// The messages between an application and its workers.
#include "protocol.h"

void wire_settings(struct wire *wire, struct wire_settings *settings) {
  const size_t count = WIRE_ITEMS(wire, settings->items, settings->count);
  for (size_t i = 0; i < count; i++) {
    wire_string(wire, &settings->items[i]);
  }
}

void wire_load(struct wire *wire, struct wire_load *load) {
  WIRE(wire, load->flags);
  wire_string(wire, &load->path);
  wire_string(wire, &load->name);
}

void wire_state(struct wire *wire, struct wire_state *state) {
  WIRE(wire, state->size);
  WIRE_NUMBERS(wire, state->bytes, state->size);
}

void wire_setting(struct wire *wire, struct wire_setting *setting) {
  wire_string_or_null(wire, &setting->backend);
  WIRE(wire, setting->threads);
  WIRE(wire, setting->fallback);
}

void wire_call(struct wire *wire, struct wire_call *call) {
  wire_string(wire, &call->op);
  wire_tensors(wire, &call->inputs);
  wire_attrs(wire, &call->attrs, &call->attr_count);
  WIRE(wire, call->output_count);
}

void wire_sample(struct wire *wire, struct wire_sample *sample) {
  WIRE(wire, sample->slot);
  WIRE(wire, sample->is_thorough);
  WIRE(wire, sample->tolerance);
  wire_setting(wire, &sample->setting);
  wire_tensors(wire, &sample->inputs);
  (void)wire_require(wire, sample->slot <= CALL_SLOT);
}

void wire_finding(struct wire *wire, struct wire_finding *finding) {
  WIRE(wire, finding->found);
  WIRE(wire, finding->is_reached);
  WIRE(wire, finding->output);
  WIRE(wire, finding->incumbent_ns);
  WIRE(wire, finding->candidate_ns);
  wire_string(wire, &finding->reason);
  wire_string(wire, &finding->folder);
  (void)wire_require(wire, finding->found <= FOUND_NO_WAY);
}
