// Kernels and ops whose functions are written in Python. A definition's data is the tuple
// (function, describe_failure). A kernel's goes on: the indices of the inputs that it may write,
// and whether its op is dynamic. An op's function is its `infer`, and its decomposition follows;
// either may be None.
#include "core.h"

#include <stdio.h>

enum { FUNCTION, DESCRIBE_FAILURE, WRITTEN, DYNAMIC };
enum { DECOMPOSITION = 2 };

static PyObject *describe_views(const tn_view *const *views, uint32_t count) {
  PyObject *tuple = PyTuple_New(count);
  for (uint32_t i = 0; tuple && i < count; i++) {
    tuple_put(&tuple, i, describe_view(views[i]));
  }
  return tuple;
}

static PyObject *read_only_copy(const tn_view *view) {
  PyObject *copy = copy_view(view);
  if (copy && !check(tn_tensor_make_read_only(tensor_of(copy)))) {
    Py_CLEAR(copy);
  }
  return copy;
}

// A Tensor, or only (dtype, shape) if the op does not read the values.
static PyObject *input_value(const tn_call *call, uint32_t index) {
  const tn_view *view = call->inputs[index];
  if (!view || !view->data) {
    return describe_view(view);
  }
  if (!view->tensor) {
    return copy_view(view);
  }
  PyObject *number = PyLong_FromUnsignedLong(index);
  const int writable =
      number ? PySequence_Contains(PyTuple_GetItem(call->data, WRITTEN), number) : -1;
  Py_XDECREF(number);
  if (writable < 0) {
    return NULL;
  }
  // The kernel may keep the array, so it shares only what it is to write, or what never changes.
  return writable || (view->flags & TN_VIEW_CONSTANT) ? import_view(view, writable)
                                                      : read_only_copy(view);
}

static PyObject *attr_values(const tn_call *call) {
  PyObject *tuple = PyTuple_New(call->attr_count);
  for (uint32_t i = 0; tuple && i < call->attr_count; i++) {
    tuple_put(&tuple, i, attr_value(call->attrs[i]));
  }
  return tuple;
}

static tn_status require_host_memory(const tn_view *const *views, uint32_t count) {
  for (uint32_t i = 0; i < count; i++) {
    if (views[i] && views[i]->handle) {
      return tn_set_error(TN_UNSUPPORTED, "a Python kernel works in host memory, and this backend "
                                          "is a device: register it on a host backend");
    }
  }
  return TN_OK;
}

// The package has checked the result's type and shape. Copying checks its size again.
static tn_status store_output(const tn_call *call, uint32_t index, tn_tensor *result,
                              bool dynamic) {
  const tn_view *source = tn_tensor_describe(result);
  const tn_view *target = call->outputs[index];
  if (dynamic && source->rank == target->rank) {
    TN_TRY(call->host->allocate_output(call, index, source->shape, &target));
    TN_TRY(require_host_memory(&target, 1));
  }
  return tn_tensor_read(result, target->data, (size_t)target->count * TN_DTYPE_SIZE(target->dtype));
}

// The package refuses a device that it knows, but a backend may arrive after its kernel.
static bool run_in_python(const tn_call *call) {
  if (!check(require_host_memory(call->inputs, call->input_count)) ||
      !check(require_host_memory(call->outputs, call->output_count))) {
    return false;
  }
  PyObject *inputs = PyTuple_New(call->input_count);
  for (uint32_t i = 0; inputs && i < call->input_count; i++) {
    tuple_put(&inputs, i, input_value(call, i));
  }
  PyObject *attrs = inputs ? attr_values(call) : NULL;
  PyObject *outputs = attrs ? describe_views(call->outputs, call->output_count) : NULL;
  PyObject *results =
      PyObject_CallFunction(PyTuple_GetItem(call->data, FUNCTION), "NNN", inputs, attrs, outputs);
  const bool dynamic = PyTuple_GetItem(call->data, DYNAMIC) == Py_True;
  bool stored = results != NULL;
  for (uint32_t i = 0; stored && i < call->output_count; i++) {
    PyObject *result = PyTuple_GetItem(results, i);
    stored = result && (is_tensor(result) || PyErr_BadArgument()) &&
             WORK(store_output(call, i, tensor_of(result), dynamic));
  }
  Py_XDECREF(results);
  return stored;
}

static bool infer_in_python(const tn_call *call) {
  PyObject *inputs = describe_views(call->inputs, call->input_count);
  PyObject *results = PyObject_CallFunction(PyTuple_GetItem(call->data, FUNCTION), "NN", inputs,
                                            inputs ? attr_values(call) : NULL);
  bool stored = results != NULL;
  for (uint32_t i = 0; stored && i < call->output_count; i++) {
    PyObject *result = PyTuple_GetItem(results, i);
    tn_dtype dtype = 0;
    struct shape shape;
    stored = result && PyArg_ParseTuple(result, "O&O&", parse_dtype, &dtype, parse_shape, &shape) &&
             check(call->host->set_output(call, i, dtype, shape.rank, shape.sizes));
  }
  Py_XDECREF(results);
  return stored;
}

// The function gives a graph and the number of its values.
static bool decompose_in_python(const tn_call *call) {
  PyObject *inputs = describe_views(call->inputs, call->input_count);
  PyObject *result =
      PyObject_CallFunction(PyTuple_GetItem(call->data, DECOMPOSITION), "NNI", inputs,
                            inputs ? attr_values(call) : NULL, call->output_count);
  tn_graph *graph = NULL;
  tn_value_id value_count = 0;
  const bool replayed = result &&
                        PyArg_ParseTuple(result, "O&i", parse_graph, &graph, &value_count) &&
                        replay_decomposition(call, graph, value_count);
  Py_XDECREF(result);
  return replayed;
}

// Takes the exception that is set, which the package keeps as the cause of the call's failure.
static PyObject *describe_failure(const tn_call *call) {
  PyObject *type = NULL;
  PyObject *error = NULL;
  PyObject *traceback = NULL;
  PyErr_Fetch(&type, &error, &traceback);
  PyErr_NormalizeException(&type, &error, &traceback);
  if (traceback) {
    (void)PyException_SetTraceback(error, traceback);
  }
  PyObject *message =
      PyObject_CallFunctionObjArgs(PyTuple_GetItem(call->data, DESCRIBE_FAILURE), error, NULL);
  PyErr_Clear();
  Py_XDECREF(type);
  Py_XDECREF(error);
  Py_XDECREF(traceback);
  return message;
}

static tn_status in_python(const tn_call *call, bool (*work)(const tn_call *), tn_status failure) {
  struct python_entry entry;
  if (!python_enter(&entry)) {
    return call->host->fail(call->host, TN_UNAVAILABLE, "the Python interpreter has exited");
  }
  char message[512] = "";
  const bool succeeded = work(call);
  PyObject *bytes = succeeded ? NULL : describe_failure(call);
  if (bytes) {
    (void)snprintf(message, sizeof message, "%s", PyBytes_AsString(bytes));
    Py_DECREF(bytes);
  }
  python_leave(&entry);
  return succeeded ? TN_OK : call->host->fail(call->host, failure, message);
}

static tn_status run(const tn_call *call) {
  return in_python(call, run_in_python, TN_FAILED);
}

static tn_status infer(const tn_call *call) {
  return in_python(call, infer_in_python, TN_INVALID_ARGUMENT);
}

static tn_status decompose(const tn_call *call) {
  return in_python(call, decompose_in_python, TN_DECLINED);
}

// Registers one of the two, whose data the runtime then holds a reference to.
static PyObject *add(const tn_kernel_def *kernel, const tn_op_def *op, PyObject *data) {
  uint64_t id = 0;
  Py_INCREF(data);
  if (!WORK(kernel ? tn_register_kernel(package.runtime, kernel, post_release, &id)
                   : tn_register_op(package.runtime, op, post_release, &id))) {
    Py_DECREF(data);
    return NULL;
  }
  return PyLong_FromUnsignedLongLong(id);
}

// register_kernel(op, backend, name, priority, revision, types, data)
static PyObject *register_kernel(PyObject *module UNUSED, PyObject *args) {
  tn_kernel_def kernel = {.size = sizeof kernel, .run = run};
  PyObject *types = NULL;
  PyObject *data = NULL;
  PyObject *owner = PyList_New(0);
  const bool parsed =
      owner &&
      PyArg_ParseTuple(args, "sssiIOO!", &kernel.op, &kernel.backend, &kernel.name,
                       &kernel.priority, &kernel.revision, &types, &PyTuple_Type, &data) &&
      parse_dtypes(owner, types, &kernel.types);
  kernel.data = data;
  PyObject *id = parsed ? add(&kernel, NULL, data) : NULL;
  Py_XDECREF(owner);
  return id;
}

// register_op(name, doc, flags, inputs, outputs, attributes, data)
static PyObject *register_op(PyObject *module UNUSED, PyObject *args) {
  tn_op_def op = {.size = sizeof op};
  PyObject *parts[3];
  PyObject *data = NULL;
  PyObject *owner = PyList_New(0);
  const bool parsed = owner &&
                      PyArg_ParseTuple(args, "ssIOOOO!", &op.name, &op.doc, &op.flags, &parts[0],
                                       &parts[1], &parts[2], &PyTuple_Type, &data) &&
                      parse_schema(owner, parts[0], parts[1], parts[2], &op);
  op.data = data;
  op.infer = parsed && PyTuple_GetItem(data, FUNCTION) != Py_None ? infer : NULL;
  op.decompose = parsed && PyTuple_GetItem(data, DECOMPOSITION) != Py_None ? decompose : NULL;
  PyObject *id = parsed ? add(NULL, &op, data) : NULL;
  Py_XDECREF(owner);
  return id;
}

PyMethodDef kernel_functions[] = {{"register_kernel", register_kernel, METH_VARARGS, NULL},
                                  {"register_op", register_op, METH_VARARGS, NULL},
                                  {0}};
