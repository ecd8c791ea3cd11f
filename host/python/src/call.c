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
      tuple_put(&result, i, item == Py_None ? wrap_tensor(outputs[i]) : Py_NewRef(item));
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

static tn_attr *parse_attrs(PyObject *owner, PyObject *tuple) {
  tn_attr *attrs = owned_array(owner, PyTuple_Size(tuple), sizeof *attrs);
  if (!attrs) {
    return NULL;
  }
  for (Py_ssize_t i = 0; i < PyTuple_Size(tuple); i++) {
    if (!parse_attr(owner, PyTuple_GetItem(tuple, i), &attrs[i])) {
      return NULL;
    }
  }
  return attrs;
}

// The arguments are (op, inputs, attributes, outputs).
static PyObject *call_or_explain(PyObject *owner, PyObject *args, bool explains) {
  const char *op = NULL;
  PyObject *given[3];
  if (!owner || !PyArg_ParseTuple(args, "sOOO", &op, &given[0], &given[1], &given[2])) {
    return NULL;
  }
  tn_tensor **inputs = parse_tensors(owner, given[0]);
  tn_attr *attrs = inputs ? parse_attrs(owner, given[1]) : NULL;
  tn_tensor **outputs = attrs ? parse_tensors(owner, given[2]) : NULL;
  tn_context *context = outputs ? current_context() : NULL;
  if (!context) {
    return NULL;
  }
  const uint32_t input_count = (uint32_t)PyTuple_Size(given[0]);
  const uint32_t attr_count = (uint32_t)PyTuple_Size(given[1]);
  const uint32_t output_count = (uint32_t)PyTuple_Size(given[2]);
  tn_list *list = NULL;
  if (!WORK(explains ? tn_call_explain(context, op, inputs, input_count, attrs, attr_count,
                                       output_count, &list)
                     : tn_call_by_name(context, op, inputs, input_count, attrs, attr_count, outputs,
                                       output_count))) {
    return NULL;
  }
  return explains ? list_candidates(list) : wrap_outputs(given[2], outputs);
}

static PyObject *call_by_name(PyObject *module UNUSED, PyObject *args) {
  PyObject *owner = PyList_New(0);
  PyObject *result = call_or_explain(owner, args, false);
  Py_XDECREF(owner);
  return result;
}

static PyObject *explain(PyObject *module UNUSED, PyObject *args) {
  PyObject *owner = PyList_New(0);
  PyObject *result = call_or_explain(owner, args, true);
  Py_XDECREF(owner);
  return result;
}

bool call_init(PyObject *module) {
  static PyMethodDef functions[] = {
      {"call", call_by_name, METH_VARARGS, NULL}, {"explain", explain, METH_VARARGS, NULL}, {0}};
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
