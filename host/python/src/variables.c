// Variables: the part of tenon.Variables that holds a tn_variables.
#include "core.h"

#include <tenon/variables.h>

struct variables_object {
  PyObject base;
  tn_variables *variables;
  bool is_busy; // guarded by the GIL
};

// A set serves one call at a time. Waiting for it could be waiting for oneself, in a kernel or a
// signal's handler, so a second call is refused.
static tn_variables *acquire(PyObject *object) {
  struct variables_object *self = (struct variables_object *)object;
  if (self->is_busy) {
    (void)check(tn_set_error(TN_WRONG_STATE, "these variables are in use by another call: give "
                                             "each thread a set of its own"));
    return NULL;
  }
  self->is_busy = true;
  return self->variables;
}

static bool give_back(PyObject *object, bool succeeded) {
  ((struct variables_object *)object)->is_busy = false;
  return succeeded;
}

// Variables(graph)
static PyObject *new_variables(PyTypeObject *type, PyObject *args, PyObject *keywords UNUSED) {
  tn_graph *graph = NULL;
  if (!PyArg_ParseTuple(args, "O&", parse_graph, &graph)) {
    return NULL;
  }
  struct variables_object *self = (struct variables_object *)PyType_GenericAlloc(type, 0);
  tn_context *context = self ? current_context() : NULL;
  if (!context || !WORK(tn_variables_create(context, graph, &self->variables))) {
    Py_CLEAR(self);
  }
  return (PyObject *)self;
}

static void dealloc(PyObject *self) {
  tn_variables *variables = ((struct variables_object *)self)->variables;
  free_object(self);
  work_begin();
  tn_variables_release(variables);
  (void)work_end(TN_OK);
}

// run(inputs, outputs): the slots of tied inputs and outputs are None, and stay so.
static PyObject *run_variables(PyObject *self, PyObject *args) {
  PyObject *inputs = NULL;
  PyObject *outputs = NULL;
  struct model_run run = {0};
  const bool begun =
      PyArg_ParseTuple(args, "OO", &inputs, &outputs) && begin_run(&run, inputs, outputs);
  tn_variables *variables = begun ? acquire(self) : NULL;
  const bool ran =
      variables &&
      give_back(self, WORK(tn_variables_run(run.context, variables, run.inputs, run.input_count,
                                            run.outputs, run.output_count)));
  PyObject *result = ran ? wrap_outputs(outputs, run.outputs) : NULL;
  Py_XDECREF(run.owner);
  return result;
}

// get(input)
static PyObject *get(PyObject *self, PyObject *number) {
  uint32_t input = 0;
  tn_tensor *value = NULL;
  tn_context *context = PyArg_Parse(number, "I", &input) ? current_context() : NULL;
  tn_variables *variables = context ? acquire(self) : NULL;
  return variables && give_back(self, WORK(tn_variables_get(context, variables, input, &value)))
             ? wrap_tensor(value)
             : NULL;
}

// set(input, tensor)
static PyObject *set(PyObject *self, PyObject *args) {
  uint32_t input = 0;
  tn_tensor *value = NULL;
  tn_context *context =
      PyArg_ParseTuple(args, "IO&", &input, parse_tensor, &value) ? current_context() : NULL;
  tn_variables *variables = context ? acquire(self) : NULL;
  return none_if(variables &&
                 give_back(self, WORK(tn_variables_set(context, variables, input, value))));
}

bool variables_init(PyObject *module) {
  static PyMethodDef methods[] = {{"run", run_variables, METH_VARARGS, NULL},
                                  {"get", get, METH_O, NULL},
                                  {"set", set, METH_VARARGS, NULL},
                                  {0}};
  static PyType_Slot slots[] = {
      {Py_tp_new, new_variables}, {Py_tp_dealloc, dealloc}, {Py_tp_methods, methods}, {0}};
  static PyType_Spec spec = {.name = "tenon._core.Variables",
                             .basicsize = sizeof(struct variables_object),
                             .flags = Py_TPFLAGS_DEFAULT,
                             .slots = slots};
  return add_type(module, &spec);
}
