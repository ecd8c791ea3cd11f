// OpBase: the part of tenon.Op that calls. The commonest calls never reach Python code.
#include "core.h"

#include <structmember.h>

enum { DIRECT_INPUTS = 8 };

struct op_object {
  PyObject base;
  const tn_op *op;
  // A call of that many inputs and no keywords yields one tensor. The package keeps these true.
  int fewest, most;
};

tn_tensor **parse_tensors(PyObject *owner, PyObject *tuple) {
  tn_tensor **tensors = owned_array(owner, PyTuple_Size(tuple), sizeof *tensors);
  if (!tensors) {
    return NULL;
  }
  for (Py_ssize_t i = 0; i < PyTuple_Size(tuple); i++) {
    PyObject *item = PyTuple_GetItem(tuple, i);
    if (item != Py_None && !is_tensor(item)) {
      PyErr_BadArgument();
      return NULL;
    }
    tensors[i] = item == Py_None ? NULL : tensor_of(item);
  }
  return tensors;
}

PyObject *wrap_outputs(PyObject *given, tn_tensor **outputs) {
  PyObject *result = PyTuple_New(PyTuple_Size(given));
  for (Py_ssize_t i = 0; i < PyTuple_Size(given); i++) {
    PyObject *item = PyTuple_GetItem(given, i);
    if (result) {
      tuple_put(&result, i,
                item == Py_None && outputs[i] ? wrap_tensor(outputs[i]) : Py_NewRef(item));
    } else if (item == Py_None) {
      tn_tensor_release(outputs[i]);
    }
  }
  return result;
}

// The argument as a tensor, if that takes no decision; else null, with no exception.
static PyObject *share_directly(PyObject *argument) {
  if (is_tensor(argument)) {
    return Py_NewRef(argument);
  }
  // A class written in Python may mean more than its buffer says, as a masked array does.
  const bool is_plain = !(PyType_GetFlags(Py_TYPE(argument)) & Py_TPFLAGS_HEAPTYPE);
  PyObject *tensor = is_plain && PyObject_CheckBuffer(argument) ? import_buffer(argument) : NULL;
  if (!tensor && PyErr_Occurred() && PyErr_ExceptionMatches(PyExc_Exception)) {
    PyErr_Clear();
  }
  return tensor;
}

// Null with no exception if the arguments need the general path.
static PyObject *call_directly(const tn_op *op, PyObject *args, uint32_t count) {
  PyObject *shared[DIRECT_INPUTS];
  tn_tensor *inputs[DIRECT_INPUTS];
  uint32_t taken = 0;
  while (taken < count && (shared[taken] = share_directly(PyTuple_GetItem(args, taken)))) {
    inputs[taken] = tensor_of(shared[taken]);
    taken++;
  }
  tn_tensor *output = NULL;
  tn_context *context = taken == count ? current_context() : NULL;
  const bool called =
      context && WORK(tn_call_by_handle(context, op, inputs, count, NULL, 0, &output, 1));
  while (taken > 0) {
    Py_DECREF(shared[--taken]);
  }
  return called ? wrap_tensor(output) : NULL;
}

static PyObject *call(PyObject *self, PyObject *args, PyObject *keywords) {
  const struct op_object *op = (struct op_object *)self;
  const Py_ssize_t count = PyTuple_Size(args);
  if (!keywords && count >= op->fewest && count <= op->most && count <= DIRECT_INPUTS) {
    PyObject *result = call_directly(op->op, args, (uint32_t)count);
    if (result || PyErr_Occurred()) {
      return result;
    }
  }
  return PyObject_CallMethod(self, "_call", "OO", args, keywords ? keywords : Py_None);
}

static PyObject *new_op(PyTypeObject *type, PyObject *args, PyObject *keywords UNUSED) {
  const char *name = NULL;
  const tn_op *handle = NULL;
  if (!PyArg_ParseTuple(args, "s", &name) || !WORK(tn_op_find(package.runtime, name, &handle))) {
    return NULL;
  }
  struct op_object *op = (struct op_object *)PyType_GenericAlloc(type, 0);
  if (op) {
    op->op = handle;
    op->most = -1;
  }
  return (PyObject *)op;
}

// From the arguments (op, inputs, attributes, outputs).
struct call_arguments {
  tn_context *context;
  const char *op;
  tn_tensor **inputs, **outputs;
  tn_attr *attrs;
  uint32_t input_count, attr_count, output_count;
  PyObject *given_outputs;
};

static bool parse_call(PyObject *owner, PyObject *args, struct call_arguments *call) {
  PyObject *inputs = NULL;
  PyObject *attrs = NULL;
  if (!PyArg_ParseTuple(args, "sOOO", &call->op, &inputs, &attrs, &call->given_outputs)) {
    return false;
  }
  call->inputs = parse_tensors(owner, inputs);
  call->attrs = call->inputs ? parse_attrs(owner, attrs) : NULL;
  call->outputs = call->attrs ? parse_tensors(owner, call->given_outputs) : NULL;
  call->context = call->outputs ? current_context() : NULL;
  if (!call->context) {
    return false;
  }
  call->input_count = (uint32_t)PyTuple_Size(inputs);
  call->attr_count = (uint32_t)PyTuple_Size(attrs);
  call->output_count = (uint32_t)PyTuple_Size(call->given_outputs);
  return true;
}

static PyObject *with_call(PyObject *args, PyObject *(*use)(const struct call_arguments *)) {
  struct call_arguments call;
  PyObject *owner = PyList_New(0);
  PyObject *result = owner && parse_call(owner, args, &call) ? use(&call) : NULL;
  Py_XDECREF(owner);
  return result;
}

static PyObject *results_of(const struct call_arguments *call) {
  return WORK(tn_call_by_name(call->context, call->op, call->inputs, call->input_count, call->attrs,
                              call->attr_count, call->outputs, call->output_count))
             ? wrap_outputs(call->given_outputs, call->outputs)
             : NULL;
}

static PyObject *candidates_of(const struct call_arguments *call) {
  tn_list *list = NULL;
  return WORK(tn_call_explain(call->context, call->op, call->inputs, call->input_count, call->attrs,
                              call->attr_count, call->output_count, &list))
             ? list_candidates(list)
             : NULL;
}

static PyObject *decomposition_of(const struct call_arguments *call) {
  tn_graph *graph = NULL;
  return WORK(tn_graph_from_decomposition(call->context, call->op, call->inputs, call->input_count,
                                          call->attrs, call->attr_count, call->output_count,
                                          &graph))
             ? wrap_graph(graph)
             : NULL;
}

static PyObject *call_by_name(PyObject *module UNUSED, PyObject *args) {
  return with_call(args, results_of);
}

static PyObject *explain(PyObject *module UNUSED, PyObject *args) {
  return with_call(args, candidates_of);
}

static PyObject *decomposition(PyObject *module UNUSED, PyObject *args) {
  return with_call(args, decomposition_of);
}

bool call_init(PyObject *module) {
  static PyMethodDef functions[] = {{"call", call_by_name, METH_VARARGS, NULL},
                                    {"explain", explain, METH_VARARGS, NULL},
                                    {"decomposition", decomposition, METH_VARARGS, NULL},
                                    {0}};
  static PyMemberDef members[] = {{"_fewest", T_INT, offsetof(struct op_object, fewest), 0, NULL},
                                  {"_most", T_INT, offsetof(struct op_object, most), 0, NULL},
                                  {0}};
  static PyType_Slot slots[] = {{Py_tp_new, new_op},
                                {Py_tp_dealloc, free_object},
                                {Py_tp_call, call},
                                {Py_tp_members, members},
                                {0}};
  static PyType_Spec spec = {.name = "tenon._core.OpBase",
                             .basicsize = sizeof(struct op_object),
                             .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
                             .slots = slots};
  return add_type(module, &spec) && PyModule_AddFunctions(module, functions) == 0;
}
