// A backend's native objects: contexts, queues and events of the device's own API.
#include "core.h"

int parse_handle(PyObject *number, void *out_handle) {
  *(void **)out_handle = PyLong_AsVoidPtr(number);
  return !PyErr_Occurred();
}

int parse_native(PyObject *pair, void *out_native) {
  tn_native *native = out_native;
  *native = (tn_native){.size = sizeof *native};
  return pair == Py_None ||
         PyArg_ParseTuple(pair, "sO&", &native->kind, parse_handle, &native->handle);
}

// The runtime outlives the interpreter, and may use the object until it is released.
static PyObject *keep_for_good(PyObject *owner) {
  Py_INCREF(owner);
  return Py_NewRef(Py_None);
}

// set_native(backend, native, owner)
static PyObject *set_native(PyObject *module UNUSED, PyObject *args) {
  const char *backend = NULL;
  tn_native native;
  PyObject *owner = NULL;
  return PyArg_ParseTuple(args, "sO&O", &backend, parse_native, &native, &owner) &&
                 WORK(tn_backend_set_native(package.runtime, backend, native.kind, native.handle))
             ? keep_for_good(owner)
             : NULL;
}

// bind_stream(backend, native, owner)
static PyObject *bind_stream(PyObject *module UNUSED, PyObject *args) {
  const char *backend = NULL;
  tn_native native;
  PyObject *owner = NULL;
  tn_context *context = PyArg_ParseTuple(args, "sO&O", &backend, parse_native, &native, &owner)
                            ? current_context()
                            : NULL;
  return context && WORK(tn_context_bind_stream(context, backend, &native)) ? keep_for_good(owner)
                                                                            : NULL;
}

// get_native(backend, kind)
static PyObject *get_native(PyObject *module UNUSED, PyObject *args) {
  const char *backend = NULL;
  const char *kind = NULL;
  void *handle = NULL;
  return PyArg_ParseTuple(args, "ss", &backend, &kind) &&
                 WORK(tn_backend_get_native(package.runtime, backend, kind, &handle))
             ? PyLong_FromVoidPtr(handle)
             : NULL;
}

// get_table(backend, name, version)
static PyObject *get_table(PyObject *module UNUSED, PyObject *args) {
  const char *backend = NULL;
  const char *name = NULL;
  uint32_t version = 0;
  const void *table = NULL;
  return PyArg_ParseTuple(args, "ssI", &backend, &name, &version) &&
                 WORK(tn_backend_get_table(package.runtime, backend, name, version, &table))
             ? PyLong_FromVoidPtr((void *)table)
             : NULL;
}

// dlpack_device(backend)
static PyObject *dlpack_device(PyObject *module UNUSED, PyObject *args) {
  const char *backend = NULL;
  int32_t type = 0;
  int32_t id = 0;
  tn_context *context = PyArg_ParseTuple(args, "s", &backend) ? current_context() : NULL;
  return context && WORK(tn_backend_get_dlpack_device(context, backend, &type, &id))
             ? Py_BuildValue("ii", type, id)
             : NULL;
}

PyMethodDef native_functions[] = {{"set_native", set_native, METH_VARARGS, NULL},
                                  {"bind_stream", bind_stream, METH_VARARGS, NULL},
                                  {"get_native", get_native, METH_VARARGS, NULL},
                                  {"get_table", get_table, METH_VARARGS, NULL},
                                  {"dlpack_device", dlpack_device, METH_VARARGS, NULL},
                                  {0}};
