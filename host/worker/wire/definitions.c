// What a plugin defines, on the wire.
#include "definitions.h"

static void wire_size(struct wire *wire, uint32_t *size, size_t ours) {
  WIRE(wire, *size);
  (void)wire_require(wire, *size == ours);
}

// With the 0 that ends them.
static void wire_types(struct wire *wire, const tn_dtype *const *types) {
  if (wire_is_null(wire, (const void *)types)) {
    return;
  }
  uint32_t count = 1;
  while (!wire->is_reading && (*types)[count - 1] != 0) {
    count++;
  }
  WIRE(wire, count);
  WIRE_NUMBERS(wire, *types, count);
  (void)wire_require(wire, !wire->is_broken && count != 0 && (*types)[count - 1] == 0);
}

static void wire_additions(struct wire *wire, const tn_addition *additions, size_t count) {
  for (size_t i = 0; i < count; i++) {
    tn_addition *addition = (tn_addition *)&additions[i];
    wire_size(wire, &addition->size, sizeof *addition);
    WIRE(wire, addition->revision);
    wire_types(wire, &addition->types);
    wire_string_or_null(wire, &addition->choices);
  }
}

static void wire_ports(struct wire *wire, const tn_port *const *ports, const uint32_t *count) {
  const size_t described = WIRE_ITEMS(wire, *ports, *count);
  for (size_t i = 0; i < described; i++) {
    tn_port *port = (tn_port *)&(*ports)[i];
    wire_size(wire, &port->size, sizeof *port);
    WIRE(wire, port->flags);
    WIRE(wire, port->group);
    WIRE(wire, port->revision);
    WIRE(wire, port->updates);
    wire_string(wire, &port->name);
    wire_string_or_null(wire, &port->hint);
    wire_types(wire, &port->types);
    const size_t addition_count = WIRE_ITEMS(wire, port->additions, port->addition_count);
    wire_additions(wire, port->additions, addition_count);
  }
}

static void wire_attr_def(struct wire *wire, tn_attr_def *attr) {
  wire_size(wire, &attr->size, sizeof *attr);
  WIRE(wire, attr->type);
  WIRE(wire, attr->flags);
  WIRE(wire, attr->revision);
  WIRE(wire, attr->i);
  WIRE(wire, attr->f);
  WIRE(wire, attr->count);
  wire_string(wire, &attr->name);
  wire_string_or_null(wire, &attr->s);
  wire_string_or_null(wire, &attr->choices);
  wire_string_or_null(wire, &attr->hint);
  if (!wire_is_null(wire, (const void *)&attr->ints)) {
    WIRE_NUMBERS(wire, attr->ints, (uint64_t)attr->count);
  }
  const size_t addition_count = WIRE_ITEMS(wire, attr->additions, attr->addition_count);
  wire_additions(wire, attr->additions, addition_count);
}

void wire_op(struct wire *wire, struct wire_op *op) {
  tn_op_def *def = &op->def;
  wire_size(wire, &def->size, sizeof *def);
  WIRE(wire, def->flags);
  WIRE(wire, def->revision);
  WIRE(wire, def->first_revision);
  WIRE(wire, def->traits);
  WIRE(wire, op->decomposes);
  wire_string(wire, &def->name);
  wire_string(wire, &def->doc);
  wire_ports(wire, &def->inputs, &def->input_count);
  wire_ports(wire, &def->outputs, &def->output_count);
  const size_t attr_count = WIRE_ITEMS(wire, def->attrs, def->attr_count);
  for (size_t i = 0; i < attr_count; i++) {
    wire_attr_def(wire, (tn_attr_def *)&def->attrs[i]);
  }
}

static void wire_backend(struct wire *wire, struct wire_backend *backend) {
  tn_backend_def *def = &backend->def;
  wire_size(wire, &def->size, sizeof *def);
  WIRE(wire, def->flags);
  WIRE(wire, def->priority);
  WIRE(wire, def->tolerance);
  WIRE(wire, def->traits);
  WIRE(wire, backend->has_device);
  WIRE(wire, backend->has_self_test);
  wire_string(wire, &def->name);
  wire_string_or_null(wire, &def->doc);
  wire_string_or_null(wire, &def->extends);
}

void wire_kernel(struct wire *wire, struct wire_kernel *kernel) {
  tn_kernel_def *def = &kernel->def;
  wire_size(wire, &def->size, sizeof *def);
  WIRE(wire, def->flags);
  WIRE(wire, def->priority);
  WIRE(wire, def->revision);
  WIRE(wire, kernel->is_of_first_abi);
  wire_string(wire, &def->op);
  wire_string(wire, &def->backend);
  wire_string(wire, &def->name);
  wire_string_or_null(wire, &def->definer);
  wire_types(wire, &def->types);
}

static void wire_flag(struct wire *wire, tn_flag_def *flag) {
  wire_size(wire, &flag->size, sizeof *flag);
  WIRE(wire, flag->type);
  WIRE(wire, flag->min);
  WIRE(wire, flag->max);
  wire_string(wire, &flag->name);
  wire_string_or_null(wire, &flag->doc);
  wire_string_or_null(wire, &flag->value);
}

void wire_manifest(struct wire *wire, struct wire_manifest *manifest) {
  wire_string(wire, &manifest->name);
  wire_string(wire, &manifest->version);
  WIRE(wire, manifest->saves_state);
  WIRE(wire, manifest->restores_state);
  size_t count = WIRE_ITEMS(wire, manifest->ops, manifest->op_count);
  for (size_t i = 0; i < count; i++) {
    wire_op(wire, &manifest->ops[i]);
  }
  count = WIRE_ITEMS(wire, manifest->backends, manifest->backend_count);
  for (size_t i = 0; i < count; i++) {
    wire_backend(wire, &manifest->backends[i]);
  }
  count = WIRE_ITEMS(wire, manifest->kernels, manifest->kernel_count);
  for (size_t i = 0; i < count; i++) {
    wire_kernel(wire, &manifest->kernels[i]);
  }
  count = WIRE_ITEMS(wire, manifest->flags, manifest->flag_count);
  for (size_t i = 0; i < count; i++) {
    wire_flag(wire, &manifest->flags[i]);
  }
}
