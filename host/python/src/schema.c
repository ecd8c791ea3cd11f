// Op schemas, to and from Python. A port is (name, flags, types, group), and an attribute is
// ((name, type, default), flags, choices). A description's types and choices include those that
// later revisions have added.
#include "core.h"

// Takes over both, and gives one after the other.
static PyObject *join(PyObject *first, PyObject *second) {
  PyObject *both = first && second ? PySequence_Concat(first, second) : NULL;
  Py_XDECREF(first);
  Py_XDECREF(second);
  return both;
}

static PyObject *describe_types(const tn_port *port) {
  PyObject *names = dtypes_to_names(port->types);
  for (uint32_t i = 0; names && port->types && i < port->addition_count; i++) {
    const tn_dtype *added = TN_ARRAY_AT(tn_addition, port->additions, i)->types;
    names = added ? join(names, dtypes_to_names(added)) : names;
  }
  return names;
}

static PyObject *describe_choices(const tn_attr_def *def) {
  PyObject *choices = exact_text_or_none(def->choices);
  for (uint64_t i = 0; choices && def->choices && i < def->addition_count; i++) {
    const char *added = TN_ARRAY_AT(tn_addition, def->additions, i)->choices;
    if (added) {
      choices = join(join(choices, PyUnicode_FromString("|")), exact_text_or_none(added));
    }
  }
  return choices;
}

static PyObject *describe_ports(const tn_port *ports, uint32_t count) {
  PyObject *tuple = PyTuple_New(count);
  for (uint32_t i = 0; tuple && i < count; i++) {
    const tn_port *port = TN_ARRAY_AT(tn_port, ports, i);
    tuple_put(&tuple, i,
              Py_BuildValue("NINI", text_or_none(port->name), port->flags, describe_types(port),
                            port->group));
  }
  return tuple;
}

static PyObject *describe_default(const tn_attr_def *def) {
  const tn_attr value = {.type = def->type,
                         .i = def->i,
                         .f = def->f,
                         .s = def->s,
                         .ints = def->ints,
                         .count = def->count};
  const bool has_none = (def->flags & (TN_ATTR_REQUIRED | TN_ATTR_NO_DEFAULT)) ||
                        def->type == TN_ATTR_FLOATS || def->type == TN_ATTR_STRINGS ||
                        def->type == TN_ATTR_TENSOR || (def->type == TN_ATTR_INTS && !def->ints);
  return attr_value(has_none ? NULL : &value);
}

static PyObject *describe_attrs(const tn_attr_def *defs, uint32_t count) {
  PyObject *tuple = PyTuple_New(count);
  for (uint32_t i = 0; tuple && i < count; i++) {
    const tn_attr_def *def = TN_ARRAY_AT(tn_attr_def, defs, i);
    tuple_put(&tuple, i,
              Py_BuildValue("(NIN)IN", exact_text_or_none(def->name), def->type,
                            describe_default(def), def->flags, describe_choices(def)));
  }
  return tuple;
}

PyObject *describe_schema(const tn_op_def *schema) {
  return Py_BuildValue("NNIIINNN", text_or_none(schema->name), text_or_none(schema->doc),
                       schema->flags, schema->traits, schema->revision,
                       describe_ports(schema->inputs, schema->input_count),
                       describe_ports(schema->outputs, schema->output_count),
                       describe_attrs(schema->attrs, schema->attr_count));
}

bool parse_dtypes(PyObject *owner, PyObject *names, const tn_dtype **out_types) {
  if (names == Py_None) {
    return true;
  }
  const Py_ssize_t count = PyTuple_Size(names);
  tn_dtype *types = owned_array(owner, count, sizeof *types);
  if (!types) {
    return false;
  }
  for (Py_ssize_t i = 0; i < count; i++) {
    if (!parse_dtype(PyTuple_GetItem(names, i), &types[i])) {
      return false;
    }
  }
  *out_types = types;
  return true;
}

static const tn_port *parse_ports(PyObject *owner, PyObject *tuple, uint32_t *out_count) {
  tn_port *ports = owned_array(owner, PyTuple_Size(tuple), sizeof *ports);
  if (!ports) {
    return NULL;
  }
  for (Py_ssize_t i = 0; i < PyTuple_Size(tuple); i++) {
    tn_port *port = &ports[i];
    PyObject *types = NULL;
    port->size = sizeof *port;
    if (!PyArg_ParseTuple(PyTuple_GetItem(tuple, i), "sIOI", &port->name, &port->flags, &types,
                          &port->group) ||
        !parse_dtypes(owner, types, &port->types)) {
      return NULL;
    }
    ++*out_count;
  }
  return ports;
}

static const tn_attr_def *parse_attr_defs(PyObject *owner, PyObject *tuple, uint32_t *out_count) {
  tn_attr_def *defs = owned_array(owner, PyTuple_Size(tuple), sizeof *defs);
  if (!defs) {
    return NULL;
  }
  for (Py_ssize_t i = 0; i < PyTuple_Size(tuple); i++) {
    PyObject *given = NULL;
    tn_attr value = {0};
    uint32_t flags = 0;
    const char *choices = NULL;
    if (!PyArg_ParseTuple(PyTuple_GetItem(tuple, i), "OIz", &given, &flags, &choices) ||
        !parse_attr(owner, given, &value)) {
      return NULL;
    }
    defs[(*out_count)++] = (tn_attr_def){.size = sizeof *defs,
                                         .type = value.type,
                                         .name = value.name,
                                         .flags = flags,
                                         .i = value.i,
                                         .f = value.f,
                                         .s = value.s,
                                         .ints = value.ints,
                                         .count = value.count,
                                         .choices = choices};
  }
  return defs;
}

bool parse_schema(PyObject *owner, PyObject *inputs, PyObject *outputs, PyObject *attrs,
                  tn_op_def *schema) {
  schema->inputs = parse_ports(owner, inputs, &schema->input_count);
  schema->outputs = schema->inputs ? parse_ports(owner, outputs, &schema->output_count) : NULL;
  schema->attrs = schema->outputs ? parse_attr_defs(owner, attrs, &schema->attr_count) : NULL;
  return schema->attrs != NULL;
}
