// Watch: the part of tenon.Watcher that holds a tn_watch. The package polls it.
#include "core.h"

struct watch_object {
  PyObject base;
  tn_watch *watch;
  PyObject *listener;
};

static void report(const tn_watch_event *event) {
  const tn_trial_info *trial =
      event->trial ? event->trial : &(tn_trial_info){.verdict = "", .case_folder = ""};
  post_notice(event->data, &(struct notice){.numbers = {event->outcome, trial->id},
                                            .texts = {event->path, event->plugin, event->reason,
                                                      trial->verdict, trial->case_folder},
                                            .starts_with_path = true});
}

// Watch(folder, listener, flags[, policy])
static PyObject *new_watch(PyTypeObject *type, PyObject *args, PyObject *keywords UNUSED) {
  const char *folder = NULL;
  PyObject *listener = NULL;
  unsigned flags = 0;
  tn_trial_policy policy = {0};
  struct watch_object *self =
      PyArg_ParseTuple(args, "yOI|O&", &folder, &listener, &flags, parse_policy, &policy)
          ? (struct watch_object *)PyType_GenericAlloc(type, 0)
          : NULL;
  if (!self) {
    return NULL;
  }
  self->listener = Py_NewRef(listener);
  tn_runtime *runtime = package.runtime;
  if (!WORK(policy.size != 0
                ? tn_watch_create_with_trials(runtime, folder, flags, &policy, report, listener,
                                              &self->watch)
                : tn_watch_create(runtime, folder, flags, report, listener, &self->watch))) {
    Py_CLEAR(self);
  }
  return (PyObject *)self;
}

static void dealloc(PyObject *object) {
  const struct watch_object *self = (struct watch_object *)object;
  mailbox_expect();
  tn_watch_release(self->watch);
  post_release(self->listener);
  free_object(object);
  mailbox_deliver();
}

static PyObject *descriptor(PyObject *self, PyObject *none UNUSED) {
  return PyLong_FromLong(tn_watch_descriptor(((struct watch_object *)self)->watch));
}

static PyObject *poll_once(PyObject *self, PyObject *none UNUSED) {
  return WORK(tn_watch_poll(((struct watch_object *)self)->watch, 0)) ? Py_NewRef(Py_None) : NULL;
}

bool watch_init(PyObject *module) {
  static PyMethodDef methods[] = {
      {"fileno", descriptor, METH_NOARGS, NULL}, {"poll", poll_once, METH_NOARGS, NULL}, {0}};
  static PyType_Slot slots[] = {
      {Py_tp_new, new_watch}, {Py_tp_dealloc, dealloc}, {Py_tp_methods, methods}, {0}};
  static PyType_Spec spec = {.name = "tenon._core.Watch",
                             .basicsize = sizeof(struct watch_object),
                             .flags = Py_TPFLAGS_DEFAULT,
                             .slots = slots};
  return add_type(module, &spec);
}
