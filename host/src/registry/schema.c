// Checks and copies op schemas.
#include "registry/catalog.h"
#include <sized.h>

enum {
  MOST_FIELDS = 256,
  OUTPUT_FLAGS = TN_PORT_OPTIONAL | TN_PORT_VARIADIC,
  INPUT_FLAGS = OUTPUT_FLAGS | TN_PORT_WRITE | TN_PORT_SHAPE_ONLY | TN_PORT_VALUE | TN_PORT_DENSE
};

static tn_status copy_additions(struct arena *arena, const tn_op_def *def,
                                const tn_addition **additions, uint64_t count) {
  if (count == 0) {
    return TN_OK;
  }
  if (count > MOST_FIELDS || !*additions) {
    return invalid("its list of additions is missing, or has more than %d", MOST_FIELDS);
  }
  tn_addition *copies = ARENA_NEW(arena, tn_addition, count);
  TN_TRY(arena_status(arena));
  for (uint32_t i = 0; i < count; i++) {
    tn_addition *addition = &copies[i];
    if (!sized_read_at(addition, sizeof *addition, *additions, i) || addition->revision == 0 ||
        addition->revision > def->revision) {
      return invalid("addition %u has a wrong size, or a revision that is 0 or beyond the op's", i);
    }
    addition->types = arena_types(arena, addition->types);
    addition->choices = addition->choices ? arena_string(arena, addition->choices) : NULL;
  }
  *additions = copies;
  return TN_OK;
}

bool port_takes(const tn_port *port, tn_dtype dtype, uint32_t *revision) {
  for (uint32_t i = 0; i < port->addition_count; i++) {
    const tn_addition *addition = &port->additions[i];
    if (addition->types && types_include(addition->types, dtype)) {
      *revision = addition->revision > *revision ? addition->revision : *revision;
      return true;
    }
  }
  return types_include(port->types, dtype);
}

bool attr_offers(const tn_attr_def *attr, const char *choice, size_t length, uint32_t *revision) {
  for (uint32_t i = 0; i < attr->addition_count; i++) {
    const tn_addition *addition = &attr->additions[i];
    if (addition->choices && choices_include(addition->choices, choice, length)) {
      *revision = addition->revision > *revision ? addition->revision : *revision;
      return true;
    }
  }
  return choices_include(attr->choices, choice, length);
}

static tn_status copy_ports(struct arena *arena, const tn_op_def *def, const tn_port **ports,
                            uint32_t count, uint32_t allowed) {
  tn_port *copies = ARENA_NEW(arena, tn_port, count);
  TN_TRY(arena_status(arena));
  for (uint32_t i = 0; i < count; i++) {
    tn_port *port = &copies[i];
    if (!*ports || !sized_read_at(port, sizeof *port, *ports, i) || !port->name) {
      return invalid("port %u is missing, or has a wrong size or no name", i);
    }
    const uint32_t uses = port->flags & (TN_PORT_WRITE | TN_PORT_SHAPE_ONLY | TN_PORT_VALUE);
    if ((port->flags & ~allowed) || (uses & (uses - 1)) ||
        ((port->flags & TN_PORT_VARIADIC) && i + 1 != count)) {
      return invalid("port '%s' has flags (%#x) that are unknown or out of place", port->name,
                     port->flags);
    }
    port->name = arena_string(arena, port->name);
    port->hint = port->hint ? arena_string(arena, port->hint) : NULL;
    port->types = arena_types(arena, port->types);
    TN_TRY(prefix_failure(copy_additions(arena, def, &port->additions, port->addition_count),
                          "port '%s'", port->name));
    if (port->updates > def->input_count) {
      return invalid("port '%s' updates an input that is not there", port->name);
    }
  }
  *ports = copies;
  return TN_OK;
}

static tn_status copy_attrs(struct arena *arena, tn_op_def *def) {
  tn_attr_def *copies = ARENA_NEW(arena, tn_attr_def, def->attr_count);
  TN_TRY(arena_status(arena));
  for (uint32_t i = 0; i < def->attr_count; i++) {
    tn_attr_def *attr = &copies[i];
    if (!def->attrs || !sized_read_at(attr, sizeof *attr, def->attrs, i) || !attr->name) {
      return invalid("attribute %u is missing, or has a wrong size or no name", i);
    }
    if (attr->type < TN_ATTR_INT || attr->type > TN_ATTR_STRINGS ||
        (attr->flags & ~(uint32_t)(TN_ATTR_REQUIRED | TN_ATTR_NO_DEFAULT))) {
      return invalid("attribute '%s' has an unknown type or flags", attr->name);
    }
    if (attr->count < 0 || attr->count > LONGEST_LIST) {
      return invalid("attribute '%s' has a count that is negative or too large", attr->name);
    }
    attr->name = arena_string(arena, attr->name);
    attr->hint = attr->hint ? arena_string(arena, attr->hint) : NULL;
    attr->s = attr->s ? arena_string(arena, attr->s) : NULL;
    attr->choices = attr->choices ? arena_string(arena, attr->choices) : NULL;
    TN_TRY(prefix_failure(copy_additions(arena, def, &attr->additions, attr->addition_count),
                          "attribute '%s'", attr->name));
    attr->ints =
        attr->ints ? arena_copy(arena, attr->ints, (size_t)attr->count, sizeof(int64_t)) : NULL;
  }
  def->attrs = copies;
  return TN_OK;
}

static tn_status deepen(struct arena *arena, tn_op_def *def) {
  if (def->input_count > MOST_FIELDS || def->output_count > MOST_FIELDS ||
      def->attr_count > MOST_FIELDS) {
    return invalid("it has more than %d inputs, outputs or attributes", MOST_FIELDS);
  }
  def->name = arena_string(arena, def->name);
  def->doc = arena_string(arena, def->doc);
  TN_TRY(copy_ports(arena, def, &def->inputs, def->input_count, INPUT_FLAGS));
  TN_TRY(copy_ports(arena, def, &def->outputs, def->output_count, OUTPUT_FLAGS));
  TN_TRY(copy_attrs(arena, def));
  return arena_status(arena);
}

const tn_op_def *schema_copy(struct arena *arena, const tn_op_def *def) {
  tn_op_def *copy = arena_copy(arena, def, 1, sizeof *def);
  if (!copy || deepen(arena, copy) != TN_OK) {
    return NULL;
  }
  copy->infer = copy->decompose = copy->simplify = NULL;
  copy->footprint = NULL;
  copy->only_moves = NULL;
  copy->data = NULL;
  return copy;
}

static bool has_default(const tn_attr_def *def) {
  return def->flags == 0 &&
         (def->type == TN_ATTR_INT || def->type == TN_ATTR_FLOAT ||
          (def->type == TN_ATTR_STRING && def->s) || (def->type == TN_ATTR_INTS && def->ints));
}

static tn_status make_defaults(struct schema *schema, struct arena *arena) {
  const tn_attr **defaults = ARENA_NEW(arena, const tn_attr *, schema->def.attr_count);
  TN_TRY(arena_status(arena));
  for (uint32_t i = 0; i < schema->def.attr_count; i++) {
    const tn_attr_def *def = &schema->def.attrs[i];
    const tn_attr value = {.size = sizeof value,
                           .type = def->type,
                           .name = def->name,
                           .i = def->i,
                           .f = def->f,
                           .s = def->s,
                           .ints = def->ints,
                           .count = def->count};
    defaults[i] = has_default(def) ? arena_copy(arena, &value, 1, sizeof value) : NULL;
  }
  schema->defaults = defaults;
  return arena_status(arena);
}

static tn_status check_definition(struct schema *schema) {
  const tn_op_def *def = &schema->def;
  for (uint32_t i = 0; i < def->input_count; i++) {
    schema->reads_values = schema->reads_values || (def->inputs[i].flags & TN_PORT_VALUE);
    schema->writes_inputs = schema->writes_inputs || (def->inputs[i].flags & TN_PORT_WRITE);
  }
  if (def->flags & ~(uint32_t)(TN_OP_IMPURE | TN_OP_VIEW | TN_OP_DYNAMIC)) {
    return invalid("it has unknown flags (%#x)", def->flags);
  }
  if (def->first_revision > def->revision) {
    return invalid("its first revision is beyond its revision");
  }
  if ((def->traits & TNI_OP_TRAIT_CONVERTS) &&
      (def->attr_count == 0 || def->attrs[0].type != TN_ATTR_INT)) {
    return invalid("an op that converts needs an integer as its first attribute");
  }
  const bool has_first = def->input_count != 0 && !(def->inputs[0].flags & TN_PORT_OPTIONAL);
  if (!def->infer && def->output_count != 0 && (!has_first || (def->flags & TN_OP_DYNAMIC))) {
    return invalid("it needs an infer function, since its outputs cannot be like its first input");
  }
  if ((def->flags & TN_OP_VIEW) &&
      (def->flags != TN_OP_VIEW || !def->infer || !has_first || schema->writes_inputs ||
       (def->inputs[0].flags & (TN_PORT_VALUE | TN_PORT_SHAPE_ONLY)))) {
    return invalid("a view op needs an infer function and a plain first input, and has no effects");
  }
  return TN_OK;
}

tn_status schema_read(struct schema *schema, struct arena *arena, struct module *module,
                      const tn_op_def *def) {
  TN_TRY(check_name("an op", def->name, "_-."));
  TN_TRY(atom_intern(module->runtime, def->name, &schema->name));
  schema->def = *def;
  schema->module = module;
  schema->serial = schema->compatibility_id = next_serial(module->runtime);
  tn_status status = deepen(arena, &schema->def);
  if (status == TN_OK) {
    status = check_definition(schema);
  }
  if (status == TN_OK) {
    status = make_defaults(schema, arena);
  }
  return prefix_failure(status, "op '%s'", def->name);
}
