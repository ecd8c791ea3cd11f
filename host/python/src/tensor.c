// TensorBase: the part of tenon.Tensor that holds a tn_tensor.
#include "core.h"

static PyTypeObject *base_type;

bool is_tensor(PyObject *object) {
  return (PyObject *)Py_TYPE(object) == package.tensor_class ||
         PyObject_TypeCheck(object, base_type);
}

int parse_tensor(PyObject *object, void *out_tensor) {
  if (!is_tensor(object)) {
    return PyErr_BadArgument();
  }
  *(tn_tensor **)out_tensor = tensor_of(object);
  return 1;
}

static void release(tn_tensor *tensor) {
  mailbox_expect();
  tn_tensor_release(tensor);
  mailbox_deliver();
}

PyObject *wrap_tensor_as(PyTypeObject *type, tn_tensor *tensor) {
  PyObject *object = PyType_GenericAlloc(type, 0);
  if (!object) {
    release(tensor);
    return NULL;
  }
  ((struct tensor_object *)object)->tensor = tensor;
  return object;
}

PyObject *wrap_tensor(tn_tensor *tensor) {
  return wrap_tensor_as((PyTypeObject *)package.tensor_class, tensor);
}

void free_tensor_object(PyObject *self) {
  tn_tensor *tensor = tensor_of(self);
  free_object(self);
  release(tensor);
}

static size_t byte_count(const tn_view *view) {
  return (size_t)view->count * TN_DTYPE_SIZE(view->dtype);
}

PyObject *copy_view(const tn_view *view) {
  tn_tensor *tensor = NULL;
  tn_context *context = current_context();
  return context && WORK(tn_tensor_create(context, view->dtype, view->rank, view->shape, view->data,
                                          &tensor))
             ? wrap_tensor(tensor)
             : NULL;
}

// create(dtype, shape, bytes)
static PyObject *create(PyObject *module UNUSED, PyObject *args) {
  tn_dtype dtype = 0;
  struct shape shape;
  Py_buffer data;
  if (!PyArg_ParseTuple(args, "O&O&y*", parse_dtype, &dtype, parse_shape, &shape, &data)) {
    return NULL;
  }
  PyObject *result =
      copy_view(&(tn_view){.dtype = dtype, .rank = shape.rank, .shape = shape.sizes});
  if (result && !WORK(tn_tensor_write(tensor_of(result), data.buf, (size_t)data.len))) {
    Py_CLEAR(result);
  }
  PyBuffer_Release(&data);
  return result;
}

static PyObject *to_bytes(PyObject *self, PyObject *none UNUSED) {
  const size_t count = byte_count(tn_tensor_describe(tensor_of(self)));
  PyObject *bytes = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)count);
  char *target = bytes ? PyBytes_AsString(bytes) : NULL;
  if (target && !WORK(tn_tensor_read(tensor_of(self), target, count))) {
    Py_CLEAR(bytes);
  }
  return bytes;
}

// Copies the elements that have these row-major positions, and touches no others.
static tn_status gather(tn_tensor *tensor, const char *positions, size_t count, char *target) {
  const tn_view *view = tn_tensor_describe(tensor);
  const size_t size = TN_DTYPE_SIZE(view->dtype);
  void *data = NULL;
  TN_TRY(tn_tensor_map(tensor, TN_ACCESS_READ, &data));
  for (size_t i = 0; i < count; i++) {
    int64_t position = 0;
    memcpy(&position, positions + i * sizeof position, sizeof position);
    if (position < 0 || position >= view->count) {
      return tn_set_error(TN_INVALID_ARGUMENT, "the tensor has no element %lld",
                          (long long)position);
    }
    int64_t offset = 0;
    for (uint32_t axis = view->rank; axis-- > 0;) {
      offset += position % view->shape[axis] * view->strides[axis];
      position /= view->shape[axis];
    }
    memcpy(target + i * size, (const char *)data + offset * (int64_t)size, size);
  }
  return TN_OK;
}

// _take(positions), which are int64 values as bytes.
static PyObject *take(PyObject *self, PyObject *args) {
  const char *positions = NULL;
  Py_ssize_t length = 0;
  if (!PyArg_ParseTuple(args, "y#", &positions, &length)) {
    return NULL;
  }
  const size_t count = (size_t)length / sizeof(int64_t);
  const size_t size = TN_DTYPE_SIZE(tn_tensor_describe(tensor_of(self))->dtype);
  PyObject *bytes = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)(count * size));
  char *target = bytes ? PyBytes_AsString(bytes) : NULL;
  if (target && !WORK(gather(tensor_of(self), positions, count, target))) {
    Py_CLEAR(bytes);
  }
  return bytes;
}

// Nothing in Python can stop the owner of shared memory from writing it, through any of its
// aliases. So that is never taken for a constant, and each call sees what it holds.
static tn_status freeze_unless_shared(tn_tensor *tensor) {
  tn_tensor_state state = {.size = sizeof state};
  TN_TRY(tn_tensor_get_state(tensor, &state));
  return state.flags & TN_TENSOR_IMPORTED ? tn_tensor_make_read_only(tensor)
                                          : tn_tensor_freeze(tensor);
}

static PyObject *freeze(PyObject *self, PyObject *none UNUSED) {
  mailbox_deliver(); // loans that have ended must not count
  if (!WORK(freeze_unless_shared(tensor_of(self)))) {
    return NULL;
  }
  ((struct tensor_object *)self)->was_frozen = true;
  return Py_NewRef(self);
}

static PyObject *wait_for(PyObject *self, PyObject *none UNUSED) {
  return WORK(tn_tensor_wait(tensor_of(self))) ? Py_NewRef(self) : NULL;
}

static PyObject *prefetch(PyObject *self, PyObject *name) {
  const char *backend = NULL;
  tn_context *context = PyArg_Parse(name, "s", &backend) ? current_context() : NULL;
  return context && WORK(tn_tensor_prefetch(context, tensor_of(self), backend)) ? Py_NewRef(self)
                                                                                : NULL;
}

static PyObject *ready_when(PyObject *self, PyObject *file) {
  const int descriptor = PyObject_AsFileDescriptor(file);
  const tn_native ready = {
      .size = sizeof ready, .kind = "fd", .handle = (void *)(intptr_t)descriptor};
  return descriptor >= 0 && WORK(tn_tensor_mark_written(tensor_of(self), &ready)) ? Py_NewRef(self)
                                                                                  : NULL;
}

static PyObject *get_state(PyObject *self, PyObject *none UNUSED) {
  tn_tensor_state state = {.size = sizeof state};
  if (!WORK(tn_tensor_get_state(tensor_of(self), &state))) {
    return NULL;
  }
  state.flags |= ((struct tensor_object *)self)->was_frozen ? TN_TENSOR_FROZEN : 0;
  return Py_BuildValue("IKs", state.flags, (unsigned long long)state.storage, state.space);
}

static PyObject *get_shape(PyObject *self, void *data UNUSED) {
  const tn_view *view = tn_tensor_describe(tensor_of(self));
  return tuple_of_ints(view->shape, view->rank);
}

static PyObject *get_strides(PyObject *self, void *data UNUSED) {
  const tn_view *view = tn_tensor_describe(tensor_of(self));
  return tuple_of_ints(view->strides, view->rank);
}

static PyObject *get_dtype(PyObject *self, void *data UNUSED) {
  return dtype_to_name(tn_tensor_describe(tensor_of(self))->dtype);
}

static PyObject *get_nbytes(PyObject *self, void *data UNUSED) {
  return PyLong_FromSize_t(byte_count(tn_tensor_describe(tensor_of(self))));
}

static PyMethodDef methods[] = {
    {"tobytes", to_bytes, METH_NOARGS, "tobytes($self, /)\n--\n\nThe values, dense and row-major."},
    {"freeze", freeze, METH_NOARGS,
     "freeze($self, /)\n--\n\nMakes it read-only for good, and returns it. Unless its memory is "
     "another library's, backends then pack it and keep it."},
    {"wait", wait_for, METH_NOARGS,
     "wait($self, /)\n--\n\nWaits for the device work on it, and raises its failure. Returns it."},
    {"prefetch", prefetch, METH_O,
     "prefetch($self, backend, /)\n--\n\nCopies it to a backend's memory now. Returns it."},
    {"ready_when", ready_when, METH_O,
     "ready_when($self, file, /)\n--\n\nSays that the owner of its shared memory is writing until "
     "the descriptor or file becomes readable. Every use waits for that. Returns it."},
    {"_state", get_state, METH_NOARGS, NULL},
    {"_buffer", export_buffer, METH_NOARGS, NULL},
    {"_take", take, METH_VARARGS, NULL},
    {"_dlpack", export_dlpack, METH_VARARGS, NULL},
    {"_dlpack_on_device", export_dlpack_on_device, METH_VARARGS, NULL},
    {0}};

static PyGetSetDef properties[] = {
    {"shape", get_shape, NULL, "The size of each axis.", NULL},
    {"strides", get_strides, NULL, "The step along each axis, in elements.", NULL},
    {"dtype", get_dtype, NULL, "The element type's name, such as 'float32'.", NULL},
    {"nbytes", get_nbytes, NULL, "The size of its values, were they dense.", NULL},
    {0}};

bool tensor_init(PyObject *module) {
  static PyMethodDef functions[] = {{"create", create, METH_VARARGS, NULL}, {0}};
  static PyType_Slot slots[] = {{Py_tp_dealloc, free_tensor_object},
                                {Py_tp_methods, methods},
                                {Py_tp_getset, properties},
                                {0}};
  static PyType_Spec spec = {.name = "tenon._core.TensorBase",
                             .basicsize = sizeof(struct tensor_object),
                             .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE |
                                      Py_TPFLAGS_DISALLOW_INSTANTIATION,
                             .slots = slots};
  base_type = add_type(module, &spec);
  return base_type && export_init(module) && PyModule_AddFunctions(module, functions) == 0;
}
