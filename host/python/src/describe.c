// What a graph is made of, and what can be known of it without running it.
#include "core.h"

#include <tenon/variables.h>

// A size is a number, or if it is free its name, or None.
static PyObject *port_shape(const tn_graph_port *port) {
  if (port->rank == TN_ANY_RANK) {
    return Py_NewRef(Py_None);
  }
  PyObject *shape = PyTuple_New(port->rank);
  for (int32_t i = 0; shape && i < port->rank; i++) {
    const char *name = port->size_names ? port->size_names[i] : NULL;
    tuple_put(&shape, i,
              port->shape[i] >= 0 ? PyLong_FromLongLong(port->shape[i]) : text_or_none(name));
  }
  return shape;
}

// A port is ((name, dtype, shape, has a preset), value, the output that it is tied to or -1).
static PyObject *describe_ports(const tn_graph *graph, bool outputs) {
  const uint32_t count = outputs ? tn_graph_output_count(graph) : tn_graph_input_count(graph);
  PyObject *result = PyTuple_New(count);
  for (uint32_t i = 0; result && i < count; i++) {
    const tn_graph_port *port = outputs ? tn_graph_output(graph, i) : tn_graph_input(graph, i);
    tuple_put(
        &result, i,
        Py_BuildValue("(NNNN)ii", text_or_none(port->name), dtype_to_name(port->dtype),
                      port_shape(port), PyBool_FromLong(port->preset != NULL),
                      outputs ? tn_graph_output_value(graph, i) : tn_graph_input_value(graph, i),
                      outputs ? -1 : tn_graph_tied_output(graph, i)));
  }
  return result;
}

// ports(graph, of_outputs)
static PyObject *ports(PyObject *module UNUSED, PyObject *args) {
  tn_graph *graph = NULL;
  int outputs = 0;
  return PyArg_ParseTuple(args, "O&p", parse_graph, &graph, &outputs)
             ? describe_ports(graph, outputs)
             : NULL;
}

// What `ports` leaves out of each input: (flags, the preset or None).
static PyObject *input_details(PyObject *module UNUSED, PyObject *object) {
  tn_graph *graph = NULL;
  PyObject *result = parse_graph(object, &graph) ? PyTuple_New(tn_graph_input_count(graph)) : NULL;
  for (uint32_t i = 0; result && i < tn_graph_input_count(graph); i++) {
    const tn_graph_port *port = tn_graph_input(graph, i);
    tn_tensor_retain(port->preset);
    PyObject *preset = port->preset ? wrap_tensor(port->preset) : Py_NewRef(Py_None);
    tuple_put(&result, i, Py_BuildValue("IN", port->flags, preset));
  }
  return result;
}

static PyObject *describe_graph(const tn_graph *graph);

// None, or (bodies, capture count, scanned count, axes, directions). It recurses as deep as bodies
// nest, which libtenon limits.
static PyObject *describe_control(const tn_graph_node *node) {
  const tn_control *control = node->control;
  if (!control) {
    return Py_NewRef(Py_None);
  }
  int64_t count = 0;
  if (control->kind == TN_CONTROL_SCAN) {
    const uint32_t carried = node->input_count - control->capture_count - control->scanned_count;
    count = control->scanned_count + node->output_count - carried;
  }
  PyObject *bodies = PyTuple_New(control->else_body ? 2 : 1);
  for (Py_ssize_t i = 0; bodies && i < PyTuple_Size(bodies); i++) {
    tuple_put(&bodies, i, describe_graph(i == 0 ? control->body : control->else_body));
  }
  return bodies ? Py_BuildValue("NIINN", bodies, control->capture_count, control->scanned_count,
                                tuple_of_ints(control->axes, count),
                                tuple_of_ints(control->directions, count))
                : NULL;
}

static PyObject *describe_attrs(const tn_graph_node *node) {
  PyObject *result = PyTuple_New(node->attr_count);
  for (uint32_t i = 0; result && i < node->attr_count; i++) {
    const tn_attr *attr = TN_ARRAY_AT(tn_attr, node->attrs, i);
    tuple_put(&result, i,
              Py_BuildValue("NIN", exact_text_or_none(attr->name), attr->type, attr_value(attr)));
  }
  return result;
}

// Adds a value to the dict, if it is a constant.
static bool note_constant(PyObject *constants, const tn_graph *graph, tn_value_id value) {
  tn_tensor *tensor = tn_graph_constant(graph, value);
  if (!tensor) {
    return true;
  }
  tn_tensor_retain(tensor);
  PyObject *item = wrap_tensor(tensor);
  PyObject *key = item ? PyLong_FromLong(value) : NULL;
  const bool noted = key && PyDict_SetItem(constants, key, item) == 0;
  Py_XDECREF(key);
  Py_XDECREF(item);
  return noted;
}

// Those that a node or an output reads, by value.
static PyObject *describe_constants(const tn_graph *graph, const tn_list *nodes) {
  PyObject *constants = PyDict_New();
  bool noted = constants != NULL;
  for (size_t i = 0; noted && i < tn_list_count(nodes); i++) {
    const tn_graph_node *node = tn_list_at(nodes, i);
    for (uint32_t k = 0; noted && k < node->input_count; k++) {
      noted = note_constant(constants, graph, node->inputs[k]);
    }
  }
  for (uint32_t i = 0; noted && i < tn_graph_output_count(graph); i++) {
    noted = note_constant(constants, graph, tn_graph_output_value(graph, i));
  }
  if (!noted) {
    Py_CLEAR(constants);
  }
  return constants;
}

// (inputs, outputs, constants, nodes). A node is (op, name, inputs, first output, output count,
// attributes, control).
static PyObject *describe_graph(const tn_graph *graph) {
  tn_list *list = NULL;
  if (!WORK(tn_graph_list_nodes(graph, &list))) {
    return NULL;
  }
  PyObject *nodes = PyTuple_New((Py_ssize_t)tn_list_count(list));
  for (size_t i = 0; nodes && i < tn_list_count(list); i++) {
    const tn_graph_node *node = tn_list_at(list, i);
    PyObject *attrs = describe_attrs(node);
    tuple_put(&nodes, (Py_ssize_t)i,
              Py_BuildValue("NNNiINN", text_or_none(node->op), text_or_none(node->name),
                            tuple_of_values(node->inputs, node->input_count), node->first_output,
                            node->output_count, attrs, attrs ? describe_control(node) : NULL));
  }
  PyObject *result =
      nodes ? Py_BuildValue("NNNN", describe_ports(graph, false), describe_ports(graph, true),
                            describe_constants(graph, list), nodes)
            : NULL;
  tn_list_release(list);
  return result;
}

static PyObject *describe(PyObject *module UNUSED, PyObject *object) {
  tn_graph *graph = NULL;
  return parse_graph(object, &graph) ? describe_graph(graph) : NULL;
}

// Each is None or (dtype, shape).
static const tn_view **parse_specs(PyObject *owner, PyObject *tuple) {
  struct spec {
    tn_view view;
    struct shape shape;
  } *specs = owned_array(owner, PyTuple_Size(tuple), sizeof *specs);
  const tn_view **views = specs ? owned_array(owner, PyTuple_Size(tuple), sizeof(tn_view *)) : NULL;
  for (Py_ssize_t i = 0; views && i < PyTuple_Size(tuple); i++) {
    PyObject *item = PyTuple_GetItem(tuple, i);
    struct spec *spec = &specs[i];
    if (item == Py_None) {
      continue;
    }
    if (!PyArg_ParseTuple(item, "O&O&", parse_dtype, &spec->view.dtype, parse_shape,
                          &spec->shape)) {
      return NULL;
    }
    spec->view.size = sizeof spec->view;
    spec->view.rank = spec->shape.rank;
    spec->view.shape = spec->shape.sizes;
    views[i] = &spec->view;
  }
  return views;
}

// The arguments are (graph, specs, stand_in).
static tn_list *ask(PyObject *args, __typeof__(tn_graph_infer) *question) {
  tn_graph *graph = NULL;
  PyObject *specs = NULL;
  long long stand_in = 0;
  if (!PyArg_ParseTuple(args, "O&O!L", parse_graph, &graph, &PyTuple_Type, &specs, &stand_in)) {
    return NULL;
  }
  const uint32_t count = (uint32_t)PyTuple_Size(specs);
  tn_list *list = NULL;
  PyObject *owner = PyList_New(0);
  const tn_view **views = owner ? parse_specs(owner, specs) : NULL;
  tn_context *context = views ? current_context() : NULL;
  const bool answered = context && WORK(question(context, graph, views, count, stand_in, &list));
  Py_XDECREF(owner);
  return answered ? list : NULL;
}

static PyObject *infer(PyObject *module UNUSED, PyObject *args) {
  tn_list *list = ask(args, tn_graph_infer);
  PyObject *result = list ? PyTuple_New((Py_ssize_t)tn_list_count(list)) : NULL;
  for (size_t i = 0; result && i < tn_list_count(list); i++) {
    const tn_view *view = tn_list_at(list, i);
    tuple_put(&result, (Py_ssize_t)i, describe_view(view->dtype ? view : NULL));
  }
  tn_list_release(list);
  return result;
}

static PyObject *advise(PyObject *module UNUSED, PyObject *args) {
  tn_list *list = ask(args, tn_graph_advise);
  return list ? list_nodes(list) : NULL;
}

PyMethodDef describe_functions[] = {
    {"ports", ports, METH_VARARGS, NULL},   {"input_details", input_details, METH_O, NULL},
    {"describe", describe, METH_O, NULL},   {"infer", infer, METH_VARARGS, NULL},
    {"advise", advise, METH_VARARGS, NULL}, {0}};
