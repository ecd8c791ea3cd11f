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

static PyTypeObject *buffer_type;

static bool refuse(const char *reason) {
  PyErr_SetString(PyExc_BufferError, reason);
  return false;
}

static tn_status lend(tn_context *context, tn_tensor *tensor, tn_export **out_export) {
  tn_tensor_state state = {.size = sizeof state};
  TN_TRY(tn_tensor_get_state(tensor, &state));
  const bool read_only = state.flags & (TN_TENSOR_FROZEN | TN_TENSOR_READ_ONLY);
  return tn_tensor_export(context, tensor, NULL, read_only ? TN_ACCESS_READ : TN_ACCESS_WRITE,
                          out_export);
}

static bool fill_buffer(tn_tensor *tensor, struct lent_buffer *lent, Py_buffer *buffer) {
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
  if (!context || !WORK(lend(context, tensor, &lent->exported)) || !lent->exported) {
    return false;
  }
  view = lent->exported->view;
  for (uint32_t i = 0; i < view->rank; i++) {
    lent->shape[i] = view->shape[i];
    lent->strides[i] = view->strides[i] * element;
  }
  buffer->buf = view->data;
  buffer->readonly = !(lent->exported->access & TN_ACCESS_WRITE);
  return true;
}

// Ending a loan waits for any thread that is waiting for the tensor's values, so it needs the GIL
// released: the values may be coming from Python.
static void end_buffer(PyObject *self UNUSED, Py_buffer *buffer) {
  struct lent_buffer *lent = buffer->internal;
  work_begin();
  (void)tn_export_release(lent->exported, NULL);
  (void)work_end(TN_OK);
  free(lent);
}

// It serves memoryview, which then meets the narrower requests.
static int get_buffer(PyObject *self, Py_buffer *buffer, int flags) {
  buffer->obj = NULL;
  if (flags != PyBUF_FULL_RO) {
    refuse("take a memoryview of this object");
    return -1;
  }
  struct lent_buffer *lent = calloc(1, sizeof *lent);
  if (!lent) {
    PyErr_NoMemory();
    return -1;
  }
  if (!fill_buffer(tensor_of(self), lent, buffer)) {
    end_buffer(self, buffer);
    return -1;
  }
  buffer->obj = Py_NewRef(self);
  return 0;
}

PyObject *export_buffer(PyObject *self, PyObject *none UNUSED) {
  mailbox_deliver(); // a loan on a device that has ended must not count
  tn_tensor_retain(tensor_of(self));
  PyObject *exporter = wrap_tensor_as(buffer_type, tensor_of(self));
  PyObject *view = exporter ? PyMemoryView_FromObject(exporter) : NULL;
  Py_XDECREF(exporter);
  return view;
}

bool export_init(PyObject *module) {
  static PyType_Slot slots[] = {{Py_tp_dealloc, free_tensor_object},
                                {Py_bf_getbuffer, get_buffer},
                                {Py_bf_releasebuffer, end_buffer},
                                {0}};
  static PyType_Spec spec = {.name = "tenon._core.Exporter",
                             .basicsize = sizeof(struct tensor_object),
                             .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                             .slots = slots};
  buffer_type = add_type(module, &spec);
  return buffer_type != NULL;
}

// A consumer may call a deleter with the GIL or without, so it gets one that only posts the real
// one.
struct lent_capsule {
  struct letter letter;
  struct DLManagedTensorVersioned *real;
  // The consumer gets one of these.
  struct DLManagedTensor plain;
  struct DLManagedTensorVersioned versioned;
};

static void end_capsule(struct letter *letter) {
  const struct lent_capsule *lent = (struct lent_capsule *)letter;
  work_begin();
  if (lent->real) {
    lent->real->deleter(lent->real);
  }
  (void)work_end(TN_OK);
}

static void delete_plain(struct DLManagedTensor *managed) {
  post(managed->manager_ctx);
}

static void delete_versioned(struct DLManagedTensorVersioned *managed) {
  post(managed->manager_ctx);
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

static PyObject *make_capsule(struct lent_capsule *lent, bool versioned) {
  if (!lent->real) {
    return PyErr_NoMemory();
  }
  if (versioned) {
    lent->versioned = *lent->real;
    lent->versioned.manager_ctx = lent;
    lent->versioned.deleter = delete_versioned;
    return PyCapsule_New(&lent->versioned, VERSIONED_CAPSULE, destroy_capsule);
  }
  if (lent->real->flags & DLPACK_FLAG_BITMASK_READ_ONLY) {
    refuse("the tensor is read-only, which only versioned DLPack can say");
    return NULL;
  }
  lent->plain = (struct DLManagedTensor){lent->real->dl_tensor, lent, delete_plain};
  return PyCapsule_New(&lent->plain, PLAIN_CAPSULE, destroy_capsule);
}

// Takes over `lent`. `exported` is false if filling it in has raised an exception.
static PyObject *finish_capsule(struct lent_capsule *lent, bool exported, bool versioned) {
  PyObject *capsule = exported ? make_capsule(lent, versioned) : NULL;
  if (!capsule) {
    post(&lent->letter);
  }
  return capsule;
}

static struct lent_capsule *new_lent_capsule(void) {
  mailbox_deliver(); // a loan in another space that has ended must not count
  struct lent_capsule *lent = calloc(1, sizeof *lent);
  if (!lent) {
    PyErr_NoMemory();
    return NULL;
  }
  lent->letter.deliver = end_capsule;
  return lent;
}

PyObject *export_dlpack(PyObject *self, PyObject *args) {
  int versioned = 0;
  int copied = 0;
  struct lent_capsule *lent =
      PyArg_ParseTuple(args, "pp", &versioned, &copied) ? new_lent_capsule() : NULL;
  if (!lent) {
    return NULL;
  }
  tn_context *context = current_context();
  const bool exported =
      context && WORK(tn_tensor_to_dlpack_versioned(context, tensor_of(self), &lent->real));
  if (exported && copied) {
    lent->real->flags |= DLPACK_FLAG_BITMASK_IS_COPIED;
  }
  return finish_capsule(lent, exported, versioned);
}

PyObject *export_dlpack_on_device(PyObject *self, PyObject *args) {
  int versioned = 0;
  const char *backend = NULL;
  uint32_t flags = 0;
  struct lent_capsule *lent =
      PyArg_ParseTuple(args, "psI", &versioned, &backend, &flags) ? new_lent_capsule() : NULL;
  if (!lent) {
    return NULL;
  }
  tn_context *context = current_context();
  const bool exported = context && WORK(tn_tensor_to_dlpack_on_device(context, tensor_of(self),
                                                                      backend, flags, &lent->real));
  return finish_capsule(lent, exported, versioned);
}
