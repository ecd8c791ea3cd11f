// Adds inputs, constants, nodes and outputs to a graph. The GIL is kept while the graph changes, so
// that two threads never change it at once.
#include "core.h"

// A shape is None, or a tuple of (size, name), where the size is -1 if it is open.
struct port_shape {
  int32_t rank;
  int64_t sizes[TN_MAX_RANK];
  const char *names[TN_MAX_RANK];
};

static int parse_port_shape(PyObject *tuple, void *out_shape) {
  struct port_shape *shape = out_shape;
  const Py_ssize_t rank = tuple == Py_None ? TN_ANY_RANK : PyTuple_Size(tuple);
  if (PyErr_Occurred() || !check_rank(rank)) {
    return 0;
  }
  shape->rank = (int32_t)rank;
  for (Py_ssize_t i = 0; i < rank; i++) {
    if (!PyArg_ParseTuple(PyTuple_GetItem(tuple, i), "Lz", &shape->sizes[i], &shape->names[i])) {
      return 0;
    }
  }
  return 1;
}

static tn_graph_port make_port(const char *name, tn_dtype dtype, const struct port_shape *shape) {
  return (tn_graph_port){.size = sizeof(tn_graph_port),
                         .name = name,
                         .dtype = dtype,
                         .rank = shape->rank,
                         .shape = shape->sizes,
                         .size_names = shape->names};
}

// Freezing may have to wait, so it is done beforehand, without the GIL.
static int parse_constant(PyObject *object, void *out_tensor) {
  mailbox_deliver(); // loans that have ended must not count
  return parse_tensor(object, out_tensor) && WORK(tn_tensor_freeze(tensor_of(object)));
}

// add_input(graph, name, dtype, shape, preset, flags)
static PyObject *add_input(PyObject *module UNUSED, PyObject *args) {
  tn_graph *graph = NULL;
  const char *name = NULL;
  tn_dtype dtype = 0;
  struct port_shape shape;
  PyObject *preset = NULL;
  uint32_t flags = 0;
  if (!PyArg_ParseTuple(args, "O&sO&O&OI", parse_graph, &graph, &name, parse_optional_dtype, &dtype,
                        parse_port_shape, &shape, &preset, &flags)) {
    return NULL;
  }
  tn_graph_port port = make_port(name, dtype, &shape);
  port.flags = flags;
  tn_value_id value = TN_NO_VALUE;
  if (preset != Py_None && !parse_constant(preset, &port.preset)) {
    return NULL;
  }
  return check(tn_graph_add_input(graph, &port, &value)) ? PyLong_FromLong(value) : NULL;
}

// add_output(graph, name, dtype, shape, value)
static PyObject *add_output(PyObject *module UNUSED, PyObject *args) {
  tn_graph *graph = NULL;
  const char *name = NULL;
  tn_dtype dtype = 0;
  struct port_shape shape;
  tn_value_id value = TN_NO_VALUE;
  if (!PyArg_ParseTuple(args, "O&sO&O&i", parse_graph, &graph, &name, parse_optional_dtype, &dtype,
                        parse_port_shape, &shape, &value)) {
    return NULL;
  }
  const tn_graph_port port = make_port(name, dtype, &shape);
  return none_if(check(tn_graph_add_output(graph, &port, value)));
}

// add_constant(graph, tensor)
static PyObject *add_constant(PyObject *module UNUSED, PyObject *args) {
  tn_graph *graph = NULL;
  tn_tensor *tensor = NULL;
  tn_value_id value = TN_NO_VALUE;
  return PyArg_ParseTuple(args, "O&O&", parse_graph, &graph, parse_constant, &tensor) &&
                 check(tn_graph_add_constant(graph, tensor, &value))
             ? PyLong_FromLong(value)
             : NULL;
}

// What calls and control nodes have in common. The arguments of both are (graph, name, inputs,
// output count, the rest).
struct new_node {
  tn_graph *graph;
  const char *name;
  tn_value_id *inputs, *outputs;
  uint32_t input_count, output_count;
  PyObject *rest;
};

static bool parse_node(PyObject *owner, PyObject *args, struct new_node *node) {
  PyObject *inputs = NULL;
  if (!PyArg_ParseTuple(args, "O&sO!IO!", parse_graph, &node->graph, &node->name, &PyTuple_Type,
                        &inputs, &node->output_count, &PyTuple_Type, &node->rest)) {
    return false;
  }
  node->input_count = (uint32_t)PyTuple_Size(inputs);
  node->inputs =
      owned_array(owner, (Py_ssize_t)node->input_count + node->output_count, sizeof *node->inputs);
  if (!node->inputs) {
    return false;
  }
  node->outputs = node->inputs + node->input_count;
  for (uint32_t i = 0; i < node->input_count; i++) {
    if (!PyArg_Parse(PyTuple_GetItem(inputs, i), "i", &node->inputs[i])) {
      return false;
    }
  }
  return true;
}

// The rest is (op, attributes).
static bool add_call(PyObject *owner, const struct new_node *node) {
  const char *op = NULL;
  PyObject *given = NULL;
  const tn_attr *attrs =
      PyArg_ParseTuple(node->rest, "sO", &op, &given) ? parse_attrs(owner, given) : NULL;
  return attrs && check(tn_graph_add_node(node->graph, op, node->name, node->inputs,
                                          node->input_count, attrs, (uint32_t)PyTuple_Size(given),
                                          node->outputs, node->output_count));
}

// The rest is (kind, bodies, capture count, scanned count, axes, directions). The package gives a
// scan an axis and a direction for each scanned tensor and each stack.
static bool add_control_node(PyObject *owner, const struct new_node *node) {
  tn_control control = {.size = sizeof control};
  PyObject *bodies = NULL;
  PyObject *axes = NULL;
  PyObject *directions = NULL;
  if (!PyArg_ParseTuple(node->rest, "IOIIOO", &control.kind, &bodies, &control.capture_count,
                        &control.scanned_count, &axes, &directions) ||
      !PyArg_ParseTuple(bodies, "O&|O&", parse_graph, &control.body, parse_graph,
                        &control.else_body)) {
    return false;
  }
  control.axes = parse_ints(owner, axes);
  control.directions = control.axes ? parse_ints(owner, directions) : NULL;
  return control.directions &&
         check(tn_graph_add_control(node->graph, &control, node->name, node->inputs,
                                    node->input_count, node->outputs, node->output_count));
}

// Returns the values of the node's outputs.
static PyObject *add_with(PyObject *args, bool (*add)(PyObject *, const struct new_node *)) {
  struct new_node node;
  PyObject *owner = PyList_New(0);
  const bool added = owner && parse_node(owner, args, &node) && add(owner, &node);
  PyObject *values = added ? tuple_of_values(node.outputs, node.output_count) : NULL;
  Py_XDECREF(owner);
  return values;
}

static PyObject *add_node(PyObject *module UNUSED, PyObject *args) {
  return add_with(args, add_call);
}

static PyObject *add_control(PyObject *module UNUSED, PyObject *args) {
  return add_with(args, add_control_node);
}

static PyObject *create_graph(PyObject *module UNUSED, PyObject *none UNUSED) {
  tn_graph *graph = NULL;
  return WORK(tn_graph_create(package.runtime, &graph)) ? wrap_graph(graph) : NULL;
}

// tie(graph, input, output)
static PyObject *tie(PyObject *module UNUSED, PyObject *args) {
  tn_graph *graph = NULL;
  uint32_t input = 0;
  uint32_t output = 0;
  return none_if(PyArg_ParseTuple(args, "O&II", parse_graph, &graph, &input, &output) &&
                 check(tn_graph_tie(graph, input, output)));
}

// select(graph, outputs)
static PyObject *select_outputs(PyObject *module UNUSED, PyObject *args) {
  tn_graph *graph = NULL;
  PyObject *tuple = NULL;
  if (!PyArg_ParseTuple(args, "O&O!", parse_graph, &graph, &PyTuple_Type, &tuple)) {
    return NULL;
  }
  const uint32_t count = (uint32_t)PyTuple_Size(tuple);
  PyObject *owner = PyList_New(0);
  uint32_t *outputs = owner ? owned_array(owner, count, sizeof *outputs) : NULL;
  bool parsed = outputs != NULL;
  for (uint32_t i = 0; parsed && i < count; i++) {
    parsed = PyArg_Parse(PyTuple_GetItem(tuple, i), "I", &outputs[i]);
  }
  tn_graph *copy = NULL;
  PyObject *result =
      parsed && WORK(tn_graph_select(graph, outputs, count, &copy)) ? wrap_graph(copy) : NULL;
  Py_XDECREF(owner);
  return result;
}

PyMethodDef build_functions[] = {{"create_graph", create_graph, METH_NOARGS, NULL},
                                 {"add_input", add_input, METH_VARARGS, NULL},
                                 {"add_output", add_output, METH_VARARGS, NULL},
                                 {"add_constant", add_constant, METH_VARARGS, NULL},
                                 {"add_node", add_node, METH_VARARGS, NULL},
                                 {"add_control", add_control, METH_VARARGS, NULL},
                                 {"tie", tie, METH_VARARGS, NULL},
                                 {"select", select_outputs, METH_VARARGS, NULL},
                                 {0}};
