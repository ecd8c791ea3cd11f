// Lends a tensor's memory to other libraries.
#include "protocols.h"

struct lent_buffer {
  tn_export *exported;
  Py_ssize_t shape[TN_MAX_RANK];
  Py_ssize_t strides[TN_MAX_RANK];
};

static const char *format_of(tn_dtype dtype) {
  for (size_t i = 0; i < COUNT(buffer_formats); i++) {
    if (buffer_formats[i].dtype == dtype) {
      return buffer_formats[i].format;
    }
  }
  return NULL;
}

static bool refuse(const char *reason) {
  PyErr_SetString(PyExc_BufferError, reason);
  return false;
}

static bool has(int flags, int request) {
  return (flags & request) == request;
}

// Leaves out what the consumer did not ask for, if the layout allows that.
static bool meet_request(Py_buffer *buffer, int flags) {
  const bool wants_rows = !has(flags, PyBUF_STRIDES) || has(flags, PyBUF_C_CONTIGUOUS);
  if ((wants_rows && !PyBuffer_IsContiguous(buffer, 'C')) ||
      (has(flags, PyBUF_F_CONTIGUOUS) && !PyBuffer_IsContiguous(buffer, 'F')) ||
      (has(flags, PyBUF_ANY_CONTIGUOUS) && !PyBuffer_IsContiguous(buffer, 'A'))) {
    return refuse("the tensor is not contiguous");
  }
  if (has(flags, PyBUF_WRITABLE) && buffer->readonly) {
    return refuse("the tensor is read-only");
  }
  buffer->format = has(flags, PyBUF_FORMAT) ? buffer->format : NULL;
  buffer->strides = has(flags, PyBUF_STRIDES) ? buffer->strides : NULL;
  if (!has(flags, PyBUF_ND)) {
    buffer->ndim = 1;
    buffer->shape = NULL;
  }
  return true;
}

static tn_status lend(tn_context *context, tn_tensor *tensor, tn_export **out_export) {
  tn_tensor_state state = {.size = sizeof state};
  const tn_status status = tn_tensor_get_state(tensor, &state);
  const bool read_only = state.flags & (TN_TENSOR_FROZEN | TN_TENSOR_READ_ONLY);
  return status != TN_OK
             ? status
             : tn_tensor_export(context, tensor, NULL, read_only ? TN_ACCESS_READ : TN_ACCESS_WRITE,
                                out_export);
}

static bool fill_buffer(tn_tensor *tensor, struct lent_buffer *lent, Py_buffer *buffer, int flags) {
  const tn_view *view = tn_tensor_describe(tensor);
  const Py_ssize_t element = (Py_ssize_t)TN_DTYPE_SIZE(view->dtype);
  *buffer = (Py_buffer){.len = view->count * element,
                        .itemsize = element,
                        .ndim = (int)view->rank,
                        .format = (char *)format_of(view->dtype),
                        .shape = view->rank ? lent->shape : NULL,
                        .strides = view->rank ? lent->strides : NULL,
                        .internal = lent};
  if (!buffer->format) {
    return refuse("the buffer protocol has no format for the tensor's type; use DLPack");
  }
  tn_context *context = current_context();
  if (!context || !WORK(lend(context, tensor, &lent->exported))) {
    return false;
  }
  view = lent->exported->view;
  for (uint32_t i = 0; i < view->rank; i++) {
    lent->shape[i] = view->shape[i];
    lent->strides[i] = view->strides[i] * element;
  }
  buffer->buf = view->data;
  buffer->readonly = !(lent->exported->access & TN_ACCESS_WRITE);
  return meet_request(buffer, flags);
}

int export_buffer(PyObject *self, Py_buffer *buffer, int flags) {
  struct lent_buffer *lent = calloc(1, sizeof *lent);
  buffer->obj = NULL;
  if (!lent) {
    PyErr_NoMemory();
    return -1;
  }
  if (!fill_buffer(tensor_of(self), lent, buffer, flags)) {
    end_buffer(self, buffer);
    return -1;
  }
  buffer->obj = Py_NewRef(self);
  return 0;
}

void end_buffer(PyObject *self UNUSED, Py_buffer *buffer) {
  struct lent_buffer *lent = buffer->internal;
  mailbox_expect();
  (void)tn_export_release(lent->exported, NULL);
  free(lent);
  mailbox_deliver();
}

// A consumer renames the capsule, and then calls the deleter itself.
static void destroy_capsule(PyObject *capsule) {
  if (PyCapsule_IsValid(capsule, PLAIN_CAPSULE)) {
    struct DLManagedTensor *managed = PyCapsule_GetPointer(capsule, PLAIN_CAPSULE);
    managed->deleter(managed);
  } else if (PyCapsule_IsValid(capsule, VERSIONED_CAPSULE)) {
    struct DLManagedTensorVersioned *managed = PyCapsule_GetPointer(capsule, VERSIONED_CAPSULE);
    managed->deleter(managed);
  }
}

PyObject *export_dlpack(PyObject *self, PyObject *versioned) {
  struct DLManagedTensor *plain = NULL;
  struct DLManagedTensorVersioned *recent = NULL;
  tn_context *context = current_context();
  if (!context ||
      !WORK(versioned == Py_True ? tn_tensor_to_dlpack_versioned(context, tensor_of(self), &recent)
                                 : tn_tensor_to_dlpack(context, tensor_of(self), &plain))) {
    return NULL;
  }
  PyObject *capsule = recent ? PyCapsule_New(recent, VERSIONED_CAPSULE, destroy_capsule)
                             : PyCapsule_New(plain, PLAIN_CAPSULE, destroy_capsule);
  if (!capsule && recent) {
    recent->deleter(recent);
  } else if (!capsule && plain) {
    plain->deleter(plain);
  }
  return capsule;
}
