// The module, and the start of its runtime.
#include "core.h"

// The runtime is released once the interpreter has ended. Tensors that other libraries hold live
// on.
struct package package;

bool check(tn_status status) {
  if (status == TN_OK) {
    return true;
  }
  PyObject *error =
      PyObject_CallFunction(package.make_error, "iN", status, text_or_none(tn_last_error()));
  if (error) {
    PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_DECREF(error);
  }
  return false;
}

PyTypeObject *add_type(PyObject *module, PyType_Spec *spec) {
  PyTypeObject *type = (PyTypeObject *)PyType_FromSpec(spec);
  return type && PyModule_AddType(module, type) == 0 ? type : NULL;
}

void free_object(PyObject *self) {
  PyTypeObject *type = Py_TYPE(self);
  ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
  Py_DECREF(type);
}

static void log_message(void *data UNUSED, uint32_t level, const char *message) {
  post_notice(package.log, &(struct notice){.numbers = {level}, .texts = {message}});
}

static bool create_runtime(PyObject *owner, PyObject *folders) {
  const char **paths = owned_array(owner, PyTuple_Size(folders), sizeof *paths);
  if (!paths) {
    return false;
  }
  for (Py_ssize_t i = 0; i < PyTuple_Size(folders); i++) {
    if (!PyArg_Parse(PyTuple_GetItem(folders, i), "y", &paths[i])) {
      return false;
    }
  }
  const tn_platform platform = {.size = sizeof platform, .log = log_message};
  const tn_runtime_options options = {
      .size = sizeof options, .flags = TN_RUNTIME_SHARED, .platform = &platform, .folders = paths};
  return WORK(tn_runtime_create(&options, &package.runtime));
}

static PyObject *start(PyObject *module UNUSED, PyObject *args) {
  if (package.runtime) {
    return Py_NewRef(Py_None); // the package is being reloaded
  }
  PyObject *folders = NULL;
  if (!PyArg_ParseTuple(args, "O!OOOOO", &PyTuple_Type, &folders, &package.tensor_class,
                        &package.make_error, &package.log, &package.current_settings,
                        &package.resolve_settings)) {
    return NULL;
  }
  Py_INCREF(args); // keeps all of them for good
  PyObject *owner = PyList_New(0);
  const bool created = owner && create_runtime(owner, folders);
  Py_XDECREF(owner);
  return created ? Py_NewRef(Py_None) : NULL;
}

// The runtime, its callbacks and these types are the process's, and the GIL's API knows only the
// main interpreter.
static bool is_main_interpreter(void) {
  if (PyInterpreterState_GetID(PyInterpreterState_Get()) != 0) {
    PyErr_SetString(PyExc_ImportError, "tenon cannot be imported in a sub-interpreter");
    return false;
  }
  return true;
}

// A later interpreter may get a copy of the module, without PyInit__core being called for it.
static PyObject *require_main_interpreter(PyObject *module UNUSED, PyObject *none UNUSED) {
  return is_main_interpreter() ? Py_NewRef(Py_None) : NULL;
}

static PyMethodDef functions[] = {
    {"start", start, METH_VARARGS, NULL},
    {"require_main_interpreter", require_main_interpreter, METH_NOARGS, NULL},
    {0}};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "tenon._core", .m_size = -1,
                                 .m_doc = "The part of the package that calls libtenon.",
                                 .m_methods = functions};

static bool fill(PyObject *module) {
  PyMethodDef *const tables[] = {build_functions,  describe_functions, import_functions,
                                 kernel_functions, list_functions,     load_functions,
                                 native_functions, runtime_functions,  trial_functions};
  for (size_t i = 0; i < COUNT(tables); i++) {
    if (PyModule_AddFunctions(module, tables[i]) != 0) {
      return false;
    }
  }
  return PyModule_AddStringConstant(module, "version", tn_version()) == 0 && threads_init() &&
         mailbox_init(module) && tensor_init(module) && call_init(module) && graph_init(module) &&
         variables_init(module) && memory_init(module) && watch_init(module) && cancel_init(module);
}

PyMODINIT_FUNC PyInit__core(void) {
  PyObject *module = is_main_interpreter() ? PyModule_Create(&definition) : NULL;
  if (module && !fill(module)) {
    Py_CLEAR(module);
  }
  return module;
}
