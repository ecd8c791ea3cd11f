// Graph: the part of tenon.Model that holds a tn_graph.
#include "core.h"

#include <tenon/onnx.h>

struct graph_object {
  PyObject base;
  tn_graph *graph;
};

static tn_graph *graph_of(PyObject *self) {
  return ((struct graph_object *)self)->graph;
}

// Graph(path, data, data_folder, allow_missing_ops): the path is None if the model is in `data`.
static PyObject *new_graph(PyTypeObject *type, PyObject *args, PyObject *keywords UNUSED) {
  PyObject *given[2];
  Py_buffer data;
  int allow_missing = 0;
  if (!PyArg_ParseTuple(args, "Oy*Op", &given[0], &data, &given[1], &allow_missing)) {
    return NULL;
  }
  const char *path = NULL;
  tn_onnx_options options = {.size = sizeof options,
                             .flags = allow_missing ? TN_ONNX_ALLOW_MISSING_OPS : 0};
  const bool parsed = (given[0] == Py_None || PyArg_Parse(given[0], "y", &path)) &&
                      (given[1] == Py_None || PyArg_Parse(given[1], "y", &options.data_folder));
  struct graph_object *self = parsed ? (struct graph_object *)PyType_GenericAlloc(type, 0) : NULL;
  if (self && !WORK(path ? tn_onnx_load(package.runtime, path, &options, &self->graph)
                         : tn_onnx_load_memory(package.runtime, data.buf, (size_t)data.len,
                                               &options, &self->graph))) {
    Py_CLEAR(self);
  }
  PyBuffer_Release(&data);
  return (PyObject *)self;
}

static void dealloc(PyObject *self) {
  tn_graph *graph = graph_of(self);
  free_object(self);
  work_begin();
  tn_graph_release(graph);
  (void)work_end(TN_OK);
}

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

static PyObject *ports(PyObject *self, PyObject *of_outputs) {
  const tn_graph *graph = graph_of(self);
  const bool outputs = of_outputs == Py_True;
  const uint32_t count = outputs ? tn_graph_output_count(graph) : tn_graph_input_count(graph);
  PyObject *result = PyTuple_New(count);
  for (uint32_t i = 0; result && i < count; i++) {
    const tn_graph_port *port = outputs ? tn_graph_output(graph, i) : tn_graph_input(graph, i);
    tuple_put(&result, i,
              Py_BuildValue("NNNN", text_or_none(port->name), dtype_to_name(port->dtype),
                            port_shape(port), PyBool_FromLong(port->preset != NULL)));
  }
  return result;
}

// What the three methods below start from.
struct model_run {
  PyObject *owner;
  tn_context *context;
  tn_tensor **inputs;
  tn_tensor **outputs;
  uint32_t input_count;
  uint32_t output_count;
};

static bool begin(struct model_run *run, PyObject *inputs, PyObject *outputs) {
  run->owner = PyList_New(0);
  run->inputs = run->owner ? parse_tensors(run->owner, inputs) : NULL;
  run->outputs = run->inputs && outputs ? parse_tensors(run->owner, outputs) : NULL;
  if (!run->inputs || (outputs && !run->outputs)) {
    return false;
  }
  run->input_count = (uint32_t)PyTuple_Size(inputs);
  run->output_count = outputs ? (uint32_t)PyTuple_Size(outputs) : 0;
  run->context = current_context();
  return run->context != NULL;
}

static PyObject *run_graph(PyObject *self, PyObject *args) {
  PyObject *inputs = NULL;
  PyObject *outputs = NULL;
  struct model_run run = {0};
  const bool ran = PyArg_ParseTuple(args, "OO", &inputs, &outputs) &&
                   begin(&run, inputs, outputs) &&
                   WORK(tn_graph_run(run.context, graph_of(self), run.inputs, run.input_count,
                                     run.outputs, run.output_count));
  PyObject *result = ran ? wrap_outputs(outputs, run.outputs) : NULL;
  Py_XDECREF(run.owner);
  return result;
}

static PyObject *explain(PyObject *self, PyObject *inputs) {
  struct model_run run = {0};
  tn_list *list = NULL;
  const bool planned =
      begin(&run, inputs, NULL) &&
      WORK(tn_graph_explain(run.context, graph_of(self), run.inputs, run.input_count, &list));
  Py_XDECREF(run.owner);
  return planned ? list_nodes(list) : NULL;
}

static PyObject *draw(PyObject *self, PyObject *args) {
  PyObject *inputs = NULL;
  const char *path = NULL;
  struct model_run run = {0};
  const bool drawn =
      PyArg_ParseTuple(args, "Oy", &inputs, &path) && begin(&run, inputs, NULL) &&
      WORK(tn_graph_draw(run.context, graph_of(self), run.inputs, run.input_count, path));
  Py_XDECREF(run.owner);
  return drawn ? Py_NewRef(Py_None) : NULL;
}

bool graph_init(PyObject *module) {
  static PyMethodDef methods[] = {{"ports", ports, METH_O, NULL},
                                  {"run", run_graph, METH_VARARGS, NULL},
                                  {"explain", explain, METH_O, NULL},
                                  {"draw", draw, METH_VARARGS, NULL},
                                  {0}};
  static PyType_Slot slots[] = {
      {Py_tp_new, new_graph}, {Py_tp_dealloc, dealloc}, {Py_tp_methods, methods}, {0}};
  static PyType_Spec spec = {.name = "tenon._core.Graph",
                             .basicsize = sizeof(struct graph_object),
                             .flags = Py_TPFLAGS_DEFAULT,
                             .slots = slots};
  return add_type(module, &spec);
}
