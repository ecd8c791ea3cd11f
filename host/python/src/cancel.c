// Cancellation: the part of tenon.Cancellation that holds a tn_cancellation, and Ctrl-C.
#include "core.h"

#include <time.h>

// Looking takes the GIL, for which another thread can make a call wait for milliseconds.
enum { LOOK_EVERY_MS = 100 };

struct cancellation_object {
  PyObject base;
  tn_cancellation *cancellation;
};

// Only the main thread runs signal handlers, but which that is changes with a fork.
static _Thread_local struct {
  int64_t last_look;                  // 0 until the call in progress first asks
  PyObject *type, *error, *traceback; // that a handler has raised
} signals;

tn_cancellation *cancellation_of(PyObject *object) {
  return object == Py_None ? NULL : ((struct cancellation_object *)object)->cancellation;
}

// Cancellation(parent, timeout_ns)
static PyObject *new_cancellation(PyTypeObject *type, PyObject *args, PyObject *keywords UNUSED) {
  PyObject *parent = NULL;
  unsigned long long timeout = 0;
  if (!PyArg_ParseTuple(args, "OK", &parent, &timeout) ||
      (parent != Py_None && Py_TYPE(parent) != type && !PyErr_BadArgument())) {
    return NULL;
  }
  struct cancellation_object *self = (struct cancellation_object *)PyType_GenericAlloc(type, 0);
  if (self && !check(tn_cancellation_create(package.runtime, cancellation_of(parent), timeout,
                                            &self->cancellation))) {
    Py_CLEAR(self);
  }
  return (PyObject *)self;
}

static void dealloc(PyObject *self) {
  tn_cancellation_release(cancellation_of(self));
  free_object(self);
}

static PyObject *cancel(PyObject *self, PyObject *none UNUSED) {
  tn_cancellation_cancel(cancellation_of(self));
  return Py_NewRef(Py_None);
}

void signals_begin_work(void) {
  signals.last_look = 0;
}

int32_t signals_interrupt(void *data UNUSED) {
  struct timespec time;
  (void)clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  const int64_t now = time.tv_sec * 1000 + time.tv_nsec / 1000000 + 1;
  if (signals.last_look == 0) {
    signals.last_look = now;
  }
  struct python_entry entry;
  if (now - signals.last_look < LOOK_EVERY_MS || !python_enter(&entry)) {
    return 0;
  }
  const bool raised = PyErr_CheckSignals() != 0;
  if (raised) {
    PyErr_Fetch(&signals.type, &signals.error, &signals.traceback);
  }
  python_leave(&entry);
  signals.last_look = now;
  return raised;
}

bool signals_raise(void) {
  const bool raised = signals.type != NULL;
  if (raised) {
    PyErr_Restore(signals.type, signals.error, signals.traceback);
    signals.type = signals.error = signals.traceback = NULL;
  }
  return raised;
}

bool cancel_init(PyObject *module) {
  static PyMethodDef methods[] = {{"cancel", cancel, METH_NOARGS, NULL}, {0}};
  static PyType_Slot slots[] = {
      {Py_tp_new, new_cancellation}, {Py_tp_dealloc, dealloc}, {Py_tp_methods, methods}, {0}};
  static PyType_Spec spec = {.name = "tenon._core.Cancellation",
                             .basicsize = sizeof(struct cancellation_object),
                             .flags = Py_TPFLAGS_DEFAULT,
                             .slots = slots};
  return add_type(module, &spec);
}
