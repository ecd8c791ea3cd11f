// Tensors over other libraries' memory. Each source is described as a DLPack tensor of our own,
// whose deleter hands the source back with the GIL held.
#include "protocols.h"

struct loan {
  struct letter letter;
  struct DLManagedTensorVersioned managed;
  int64_t shape[TN_MAX_RANK];
  int64_t strides[TN_MAX_RANK];
  // The source is one of these.
  Py_buffer buffer;
  struct DLManagedTensor *plain;
  struct DLManagedTensorVersioned *versioned;
  tn_tensor *tensor;
};

static void hand_back(struct letter *letter) {
  struct loan *loan = (struct loan *)letter;
  PyBuffer_Release(&loan->buffer);
  if (loan->plain && loan->plain->deleter) {
    loan->plain->deleter(loan->plain);
  }
  if (loan->versioned && loan->versioned->deleter) {
    loan->versioned->deleter(loan->versioned);
  }
  tn_tensor_release(loan->tensor);
}

static void end_loan(struct DLManagedTensorVersioned *managed) {
  post(managed->manager_ctx);
}

static struct loan *new_loan(void) {
  struct loan *loan = calloc(1, sizeof *loan);
  if (!loan) {
    PyErr_NoMemory();
    return NULL;
  }
  loan->letter.deliver = hand_back;
  loan->managed = (struct DLManagedTensorVersioned){
      .version = {1, 0}, .manager_ctx = loan, .deleter = end_loan};
  return loan;
}

// Takes over the loan. `described` is false if filling it in has raised an exception.
static PyObject *finish(struct loan *loan, bool described) {
  tn_tensor *tensor = NULL;
  tn_context *context = described ? current_context() : NULL;
  mailbox_expect();
  if (!context || !check(tn_tensor_from_dlpack_versioned(context, &loan->managed, &tensor))) {
    post(&loan->letter);
  }
  mailbox_deliver();
  return tensor ? wrap_tensor(tensor) : NULL;
}

static void describe(struct loan *loan, void *data, tn_dtype dtype, int rank, bool writable) {
  loan->managed.flags = writable ? 0 : DLPACK_FLAG_BITMASK_READ_ONLY;
  loan->managed.dl_tensor =
      (DLTensor){.data = data,
                 .device = {kDLCPU, 0},
                 .ndim = rank,
                 .dtype = {(uint8_t)TN_DTYPE_CODE(dtype), (uint8_t)TN_DTYPE_BITS(dtype),
                           (uint16_t)TN_DTYPE_LANES(dtype)},
                 .shape = loan->shape,
                 .strides = loan->strides};
}

static tn_dtype dtype_of(const Py_buffer *buffer) {
  const char *format = buffer->format ? buffer->format : "B";
  format += *format == '@' || *format == '=' || *format == (PY_LITTLE_ENDIAN ? '<' : '>');
  for (size_t i = 0; i < COUNT(buffer_formats); i++) {
    const tn_dtype dtype = buffer_formats[i].dtype;
    if (strcmp(format, buffer_formats[i].format) == 0 &&
        TN_DTYPE_SIZE(dtype) == (size_t)buffer->itemsize) {
      return dtype;
    }
  }
  return 0;
}

static tn_status describe_buffer(struct loan *loan) {
  const Py_buffer *buffer = &loan->buffer;
  const tn_dtype dtype = dtype_of(buffer);
  if (!dtype) {
    return tn_set_error(TN_UNSUPPORTED, "Tenon cannot share elements of the format '%s'",
                        buffer->format);
  }
  if (buffer->ndim > TN_MAX_RANK) {
    return tn_set_error(TN_INVALID_ARGUMENT, "a tensor has at most %d axes, not %d", TN_MAX_RANK,
                        buffer->ndim);
  }
  describe(loan, buffer->buf, dtype, buffer->ndim, !buffer->readonly);
  for (int i = 0; i < buffer->ndim; i++) {
    const Py_ssize_t stride = buffer->strides ? buffer->strides[i] : 0;
    if (stride % buffer->itemsize != 0 && buffer->shape[i] > 1) {
      return tn_set_error(TN_UNSUPPORTED, "a stride of %zd bytes is not a whole number of elements",
                          stride);
    }
    loan->shape[i] = buffer->shape[i];
    loan->strides[i] = stride / buffer->itemsize;
  }
  loan->managed.dl_tensor.strides = buffer->strides ? loan->strides : NULL;
  return TN_OK;
}

PyObject *import_buffer(PyObject *source) {
  struct loan *loan = new_loan();
  return loan ? finish(loan, PyObject_GetBuffer(source, &loan->buffer, PyBUF_RECORDS_RO) == 0 &&
                                 check(describe_buffer(loan)))
              : NULL;
}

PyObject *import_view(const tn_view *view, bool writable) {
  struct loan *loan = new_loan();
  if (!loan) {
    return NULL;
  }
  describe(loan, view->data, view->dtype, (int)view->rank, writable);
  for (uint32_t i = 0; i < view->rank; i++) {
    loan->shape[i] = view->shape[i];
    loan->strides[i] = view->strides[i];
  }
  loan->tensor = view->tensor;
  tn_tensor_retain(view->tensor);
  return finish(loan, true);
}

// Renaming a capsule tells its producer that the deleter is now ours to call.
static bool take_capsule(struct loan *loan, PyObject *capsule) {
  if (PyCapsule_IsValid(capsule, PLAIN_CAPSULE)) {
    loan->plain = PyCapsule_GetPointer(capsule, PLAIN_CAPSULE);
    loan->managed.dl_tensor = loan->plain->dl_tensor;
    return PyCapsule_SetName(capsule, "used_" PLAIN_CAPSULE) == 0;
  }
  if (!PyCapsule_IsValid(capsule, VERSIONED_CAPSULE)) {
    return check(tn_set_error(TN_INVALID_ARGUMENT, "this is no DLPack capsule, or it has been "
                                                   "used already"));
  }
  loan->versioned = PyCapsule_GetPointer(capsule, VERSIONED_CAPSULE);
  loan->managed.version = loan->versioned->version;
  if (loan->versioned->version.major == 1) { // the rest may lie elsewhere in another
    loan->managed.flags = loan->versioned->flags;
    loan->managed.dl_tensor = loan->versioned->dl_tensor;
  }
  return PyCapsule_SetName(capsule, "used_" VERSIONED_CAPSULE) == 0;
}

// The tensor, and whether its producer says that it is a copy.
static PyObject *from_capsule(PyObject *module UNUSED, PyObject *capsule) {
  struct loan *loan = new_loan();
  if (!loan) {
    return NULL;
  }
  const bool taken = take_capsule(loan, capsule);
  PyObject *copied = loan->managed.flags & DLPACK_FLAG_BITMASK_IS_COPIED ? Py_True : Py_False;
  PyObject *tensor = finish(loan, taken);
  return tensor ? Py_BuildValue("NO", tensor, copied) : NULL;
}

static PyObject *from_buffer(PyObject *module UNUSED, PyObject *source) {
  return import_buffer(source);
}

PyMethodDef import_functions[] = {
    {"from_capsule", from_capsule, METH_O, NULL}, {"from_buffer", from_buffer, METH_O, NULL}, {0}};
