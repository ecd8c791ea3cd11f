// Imports and exports memory by its native handle. A piece of memory is (kind, handle, bytes,
// offset, row pitch, format, width, height).
#include "core.h"

static int parse_memory(PyObject *tuple, void *out_memory) {
  tn_memory *memory = out_memory;
  *memory = (tn_memory){.size = sizeof *memory};
  return PyArg_ParseTuple(tuple, "sO&KKKzKK", &memory->kind, parse_handle, &memory->handle,
                          &memory->bytes, &memory->offset, &memory->row_pitch, &memory->format,
                          &memory->width, &memory->height);
}

static PyObject *describe_memory(const tn_memory *memory) {
  return Py_BuildValue("NNKKKNKK", text_or_none(memory->kind), PyLong_FromVoidPtr(memory->handle),
                       memory->bytes, memory->offset, memory->row_pitch,
                       text_or_none(memory->format), memory->width, memory->height);
}

// Made beforehand, so that giving the memory back cannot fail.
struct release_call {
  struct letter letter;
  PyObject *function;
};

static void call_release(struct letter *letter) {
  PyObject *function = ((struct release_call *)letter)->function;
  if (!Py_IsInitialized()) {
    return; // its modules are being torn down
  }
  PyObject *result = PyObject_CallNoArgs(function);
  if (!result) {
    PyErr_WriteUnraisable(function);
  }
  Py_XDECREF(result);
  Py_DECREF(function);
}

static void post_call(void *letter) {
  post(letter);
}

static PyObject *import_with(tn_import source, PyObject *release) {
  struct release_call *call = malloc(sizeof *call);
  if (!call) {
    return PyErr_NoMemory();
  }
  *call = (struct release_call){{.deliver = call_release}, Py_NewRef(release)};
  source.release = post_call;
  source.release_data = call;
  tn_tensor *tensor = NULL;
  tn_context *context = current_context();
  if (!context || !WORK(tn_tensor_import(context, &source, &tensor))) {
    Py_DECREF(release);
    free(call);
    return NULL;
  }
  return wrap_tensor(tensor);
}

// None, or as many numbers as the tensor has axes.
static bool parse_layout(PyObject *tuple, const char *name, uint32_t rank, struct shape *numbers,
                         const int64_t **out_numbers) {
  if (tuple == Py_None) {
    return true;
  }
  *out_numbers = numbers->sizes;
  return parse_shape(tuple, numbers) &&
         (numbers->rank == rank ||
          check(tn_set_error(TN_INVALID_ARGUMENT, "'%s' has %u axes, and the shape has %u", name,
                             numbers->rank, rank)));
}

// import_memory(backend, memory, dtype, shape, strides, physical shape, row rank, ready, flags,
// release)
static PyObject *import_memory(PyObject *module UNUSED, PyObject *args) {
  tn_memory memory;
  tn_native ready;
  struct shape shape;
  struct shape layouts[2];
  PyObject *given[2];
  PyObject *release = NULL;
  tn_import source = {.size = sizeof source, .memory = &memory, .shape = shape.sizes};
  if (!PyArg_ParseTuple(args, "zO&O&O&OOIO&IO", &source.backend, parse_memory, &memory, parse_dtype,
                        &source.dtype, parse_shape, &shape, &given[0], &given[1], &source.row_rank,
                        parse_native, &ready, &source.flags, &release) ||
      !parse_layout(given[0], "strides", shape.rank, &layouts[0], &source.strides) ||
      !parse_layout(given[1], "physical_shape", shape.rank, &layouts[1], &source.physical_shape)) {
    return NULL;
  }
  source.rank = shape.rank;
  source.ready = native_or_null(&ready);
  return import_with(source, release);
}

// mark_written(tensor, ready)
static PyObject *mark_written(PyObject *module UNUSED, PyObject *args) {
  tn_tensor *tensor = NULL;
  tn_native ready;
  return none_if(PyArg_ParseTuple(args, "O&O&", parse_tensor, &tensor, parse_native, &ready) &&
                 WORK(tn_tensor_mark_written(tensor, native_or_null(&ready))));
}

struct loan_object {
  PyObject base;
  tn_export *exported; // null once it has ended
};

static PyObject *describe_loan(const tn_export *exported) {
  const tn_native *ready = exported->ready;
  const tn_view *view = exported->view;
  return Py_BuildValue(
      "NINN", describe_memory(exported->memory), exported->memory->layout,
      tuple_of_ints(view->strides, view->rank),
      ready ? Py_BuildValue("NN", text_or_none(ready->kind), PyLong_FromVoidPtr(ready->handle))
            : Py_NewRef(Py_None));
}

static PyTypeObject *loan_type;

// export_memory(tensor, backend, writes) gives (loan, (memory, layout, strides, ready)).
static PyObject *export_memory(PyObject *module UNUSED, PyObject *args) {
  tn_tensor *tensor = NULL;
  const char *backend = NULL;
  int writes = 0;
  if (!PyArg_ParseTuple(args, "O&zp", parse_tensor, &tensor, &backend, &writes)) {
    return NULL;
  }
  const uint32_t access = writes ? TN_ACCESS_WRITE : TN_ACCESS_READ;
  mailbox_deliver(); // loans that have ended must not count
  struct loan_object *loan = (struct loan_object *)PyType_GenericAlloc(loan_type, 0);
  tn_context *context = loan ? current_context() : NULL;
  if (!context || !WORK(tn_tensor_export(context, tensor, backend, access, &loan->exported))) {
    Py_XDECREF((PyObject *)loan);
    return NULL;
  }
  return Py_BuildValue("NN", loan, describe_loan(loan->exported));
}

// The loan is taken out first, so that no other thread ends it as well.
static PyObject *end_loan(PyObject *self, PyObject *event) {
  struct loan_object *loan = (struct loan_object *)self;
  tn_native done;
  if (!parse_native(event, &done)) {
    return NULL;
  }
  tn_export *exported = loan->exported;
  loan->exported = NULL;
  if (!WORK(tn_export_release(exported, native_or_null(&done)))) {
    loan->exported = exported;
    return NULL;
  }
  return Py_NewRef(Py_None);
}

static void dealloc(PyObject *self) {
  tn_export *exported = ((struct loan_object *)self)->exported;
  free_object(self);
  work_begin();
  (void)tn_export_release(exported, NULL);
  (void)work_end(TN_OK);
}

bool memory_init(PyObject *module) {
  static PyMethodDef functions[] = {{"import_memory", import_memory, METH_VARARGS, NULL},
                                    {"mark_written", mark_written, METH_VARARGS, NULL},
                                    {"export_memory", export_memory, METH_VARARGS, NULL},
                                    {0}};
  static PyMethodDef methods[] = {{"end", end_loan, METH_O, NULL}, {0}};
  static PyType_Slot slots[] = {{Py_tp_dealloc, dealloc}, {Py_tp_methods, methods}, {0}};
  static PyType_Spec spec = {.name = "tenon._core.Loan",
                             .basicsize = sizeof(struct loan_object),
                             .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                             .slots = slots};
  loan_type = add_type(module, &spec);
  return loan_type && PyModule_AddFunctions(module, functions) == 0;
}
