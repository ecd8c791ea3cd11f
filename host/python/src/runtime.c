// Plugins, flags, backends, the trace, profiles, captures and the tracker hook.
#include "core.h"

#include <tenon/capture.h>

// Each of these takes one string, as bytes. Only tn_trace_stop is given None.
#define CHANGES(X)                                                                                 \
  X(plugin_load)                                                                                   \
  X(plugin_replace) X(plugin_isolate) X(plugin_rollback) X(plugin_unload) X(trace_stop)

static PyObject *with_string(tn_status (*function)(tn_runtime *, const char *), PyObject *bytes) {
  const char *text = NULL;
  return (bytes == Py_None || PyArg_Parse(bytes, "y", &text)) &&
                 WORK(function(package.runtime, text))
             ? Py_NewRef(Py_None)
             : NULL;
}

#define DEFINE(name)                                                                               \
  static PyObject *name(PyObject *module UNUSED, PyObject *bytes) {                                \
    return with_string(tn_##name, bytes);                                                          \
  }
CHANGES(DEFINE)

// plugin_from_descriptor(descriptor, path, replaces)
static PyObject *plugin_from_descriptor(PyObject *module UNUSED, PyObject *args) {
  int descriptor = -1;
  const char *path = NULL;
  int replaces = 0;
  return none_if(PyArg_ParseTuple(args, "isp", &descriptor, &path, &replaces) &&
                 WORK(replaces ? tn_plugin_replace_descriptor(package.runtime, descriptor, path)
                               : tn_plugin_load_descriptor(package.runtime, descriptor, path)));
}

static PyObject *trace_start(PyObject *module UNUSED, PyObject *none UNUSED) {
  return WORK(tn_trace_start(package.runtime)) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *profile_start(PyObject *module UNUSED, PyObject *none UNUSED) {
  return WORK(tn_profile_start(package.runtime)) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *profile_stop(PyObject *module UNUSED, PyObject *none UNUSED) {
  tn_list *list = NULL;
  return WORK(tn_profile_stop(package.runtime, &list)) ? list_profile(list) : NULL;
}

static PyObject *capture_start(PyObject *module UNUSED, PyObject *args) {
  const char *folder = NULL;
  unsigned long long most_bytes = 0;
  uint64_t id = 0;
  return PyArg_ParseTuple(args, "yK", &folder, &most_bytes) &&
                 WORK(tn_capture_start(package.runtime, folder, most_bytes, &id))
             ? PyLong_FromUnsignedLongLong(id)
             : NULL;
}

static PyObject *flag_set(PyObject *module UNUSED, PyObject *args) {
  const char *name = NULL;
  const char *value = NULL;
  if (!PyArg_ParseTuple(args, "ss", &name, &value) ||
      !WORK(tn_flag_set(package.runtime, name, value))) {
    return NULL;
  }
  note_flag_change();
  return Py_NewRef(Py_None);
}

// The backend and the thread count in force.
static PyObject *describe_context(PyObject *module UNUSED, PyObject *none UNUSED) {
  const char *backend = NULL;
  uint32_t threads = 0;
  tn_context *context = current_context();
  return context && WORK(tn_context_get_backend(context, &backend)) &&
                 WORK(tn_context_get_threads(context, &threads))
             ? Py_BuildValue("sI", backend, threads)
             : NULL;
}

static PyObject *context_wait(PyObject *module UNUSED, PyObject *none UNUSED) {
  tn_context *context = current_context();
  return context && WORK(tn_context_wait(context)) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *to_host(PyObject *module UNUSED, PyObject *tuple) {
  PyObject *owner = PyList_New(0);
  tn_tensor **tensors = owner ? parse_tensors(owner, tuple) : NULL;
  tn_context *context = tensors ? current_context() : NULL;
  const uint32_t count = (uint32_t)PyTuple_Size(tuple);
  const bool is_done = context && WORK(tn_tensors_to_host(context, tensors, count));
  Py_XDECREF(owner);
  return is_done ? Py_NewRef(Py_None) : NULL;
}

static void notify(const tn_tracker_event *event) {
  post_notice(event->data,
              &(struct notice){.numbers = {event->kind, event->storage, event->bytes},
                               .texts = {event->space, event->source, event->op, event->backend},
                               .view = event->view});
}

static PyObject *register_hook(PyObject *module UNUSED, PyObject *listener) {
  const tn_tracker_hook hook = {.size = sizeof hook, .notify = notify, .data = Py_NewRef(listener)};
  uint64_t id = 0;
  if (!WORK(tn_register_hook(package.runtime, &hook, post_release, &id))) {
    Py_DECREF(listener);
    return NULL;
  }
  return PyLong_FromUnsignedLongLong(id);
}

static PyObject *unregister(PyObject *module UNUSED, PyObject *number) {
  unsigned long long id = 0;
  return PyArg_Parse(number, "K", &id) && WORK(tn_unregister(package.runtime, id))
             ? Py_NewRef(Py_None)
             : NULL;
}

#define LIST(name) {#name, name, METH_O, NULL},
PyMethodDef runtime_functions[] = {
    {"trace_start", trace_start, METH_NOARGS, NULL},
    {"profile_start", profile_start, METH_NOARGS, NULL},
    {"profile_stop", profile_stop, METH_NOARGS, NULL},
    {"capture_start", capture_start, METH_VARARGS, NULL},
    {"plugin_from_descriptor", plugin_from_descriptor, METH_VARARGS, NULL},
    {"flag_set", flag_set, METH_VARARGS, NULL},
    {"describe_context", describe_context, METH_NOARGS, NULL},
    {"context_wait", context_wait, METH_NOARGS, NULL},
    {"to_host", to_host, METH_VARARGS, NULL},
    {"register_hook", register_hook, METH_O, NULL},
    {"unregister", unregister, METH_O, NULL},
    CHANGES(LIST){0}};
