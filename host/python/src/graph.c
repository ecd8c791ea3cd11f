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

static PyTypeObject *graph_type;

static void release(tn_graph *graph) {
  work_begin();
  tn_graph_release(graph);
  (void)work_end(TN_OK);
}

PyObject *wrap_graph(tn_graph *graph) {
  struct graph_object *self = (struct graph_object *)PyType_GenericAlloc(graph_type, 0);
  if (!self) {
    release(graph);
    return NULL;
  }
  self->graph = graph;
  return (PyObject *)self;
}

int parse_graph(PyObject *object, void *out_graph) {
  if (Py_TYPE(object) != graph_type) {
    return PyErr_BadArgument();
  }
  *(tn_graph **)out_graph = graph_of(object);
  return 1;
}

static void dealloc(PyObject *self) {
  tn_graph *graph = graph_of(self);
  free_object(self);
  release(graph);
}

bool begin_run(struct model_run *run, PyObject *inputs, PyObject *outputs) {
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
                   begin_run(&run, inputs, outputs) &&
                   WORK(tn_graph_run(run.context, graph_of(self), run.inputs, run.input_count,
                                     run.outputs, run.output_count));
  PyObject *result = ran ? wrap_outputs(outputs, run.outputs) : NULL;
  Py_XDECREF(run.owner);
  return result;
}

static PyObject *explain_with(PyObject *self, PyObject *inputs,
                              __typeof__(tn_graph_explain) *question) {
  struct model_run run = {0};
  tn_list *list = NULL;
  const bool planned =
      begin_run(&run, inputs, NULL) &&
      WORK(question(run.context, graph_of(self), run.inputs, run.input_count, &list));
  Py_XDECREF(run.owner);
  return planned ? list_nodes(list) : NULL;
}

static PyObject *explain(PyObject *self, PyObject *inputs) {
  return explain_with(self, inputs, tn_graph_explain);
}

static PyObject *explain_pieces(PyObject *self, PyObject *inputs) {
  return explain_with(self, inputs, tn_graph_explain_pieces);
}

static PyObject *draw(PyObject *self, PyObject *args) {
  PyObject *inputs = NULL;
  const char *path = NULL;
  struct model_run run = {0};
  const bool drawn =
      PyArg_ParseTuple(args, "Oy", &inputs, &path) && begin_run(&run, inputs, NULL) &&
      WORK(tn_graph_draw(run.context, graph_of(self), run.inputs, run.input_count, path));
  Py_XDECREF(run.owner);
  return drawn ? Py_NewRef(Py_None) : NULL;
}

static PyObject *save(PyObject *self, PyObject *args) {
  const char *path = NULL;
  if (!PyArg_ParseTuple(args, "y", &path)) {
    return NULL;
  }
  tn_context *context = current_context();
  return context && WORK(tn_onnx_save(context, graph_of(self), path, NULL)) ? Py_NewRef(Py_None)
                                                                            : NULL;
}

bool graph_init(PyObject *module) {
  static PyMethodDef methods[] = {{"run", run_graph, METH_VARARGS, NULL},
                                  {"explain", explain, METH_O, NULL},
                                  {"explain_pieces", explain_pieces, METH_O, NULL},
                                  {"draw", draw, METH_VARARGS, NULL},
                                  {"save", save, METH_VARARGS, NULL},
                                  {0}};
  static PyType_Slot slots[] = {{Py_tp_dealloc, dealloc}, {Py_tp_methods, methods}, {0}};
  static PyType_Spec spec = {.name = "tenon._core.Graph",
                             .basicsize = sizeof(struct graph_object),
                             .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                             .slots = slots};
  graph_type = add_type(module, &spec);
  return graph_type != NULL;
}
