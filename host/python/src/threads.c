// Each thread's context, and the GIL.
#include "core.h"

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

enum { EXIT_PATIENCE_MS = 10000 };

static _Thread_local struct thread {
  tn_context *context;
  PyObject *settings;    // those that the context has
  uint64_t flag_changes; // when it took them
  PyThreadState *state;
  bool working;
  int callbacks; // its share of `in_python`
} self;

static pthread_key_t end_key;
static uint64_t flag_changes;
static atomic_int workers;   // threads that are inside Tenon without the GIL
static atomic_int in_python; // callbacks that have gone from there into Python

static void set_working(bool working) {
  if (self.working != working) {
    self.working = working;
    atomic_fetch_add(&workers, working ? 1 : -1);
  }
}

void work_begin(void) {
  mailbox_expect();
  signals_begin_work();
  set_working(true);
  self.state = PyEval_SaveThread();
}

bool work_end(tn_status status) {
  set_working(false);
  PyEval_RestoreThread(self.state);
  // First, since a listener may overwrite the message.
  const bool succeeded = status == TN_OK || (!signals_raise() && check(status));
  mailbox_deliver();
  return succeeded;
}

void note_flag_change(void) {
  flag_changes++;
}

static bool apply_settings(PyObject *settings) {
  self.flag_changes = flag_changes;
  const char *backend = NULL;
  unsigned threads = 0;
  int fallback = 0;
  int is_main = 0;
  PyObject *cancellation = NULL;
  PyObject *resolved = PyObject_CallFunctionObjArgs(package.resolve_settings, settings, NULL);
  Py_CLEAR(self.settings);
  const bool applied =
      resolved &&
      PyArg_ParseTuple(resolved, "zIpOp", &backend, &threads, &fallback, &cancellation, &is_main) &&
      check(tn_context_set_cancellation(self.context, cancellation_of(cancellation))) &&
      check(tn_context_set_interrupt(self.context, is_main ? signals_interrupt : NULL, NULL)) &&
      WORK(tn_context_set_backend(self.context, backend)) &&
      check(tn_context_set_threads(self.context, threads)) &&
      check(tn_context_set_fallback(self.context, (uint32_t)fallback));
  Py_XDECREF(resolved);
  Py_CLEAR(self.settings); // a listener may have made a call meanwhile
  self.settings = applied ? Py_NewRef(settings) : NULL;
  return applied;
}

tn_context *current_context(void) {
  if (!self.context) {
    if (!check(tn_context_create(package.runtime, &self.context))) {
      return NULL;
    }
    (void)pthread_setspecific(end_key, &self);
  }
  PyObject *settings = PyObject_CallNoArgs(package.current_settings);
  const bool applied = settings == self.settings && self.flag_changes == flag_changes;
  const bool ready = settings && (applied || apply_settings(settings));
  Py_XDECREF(settings);
  return ready ? self.context : NULL;
}

bool python_enter(struct python_entry *entry) {
  if (!Py_IsInitialized()) {
    return false;
  }
  entry->was_working = self.working;
  self.callbacks++;
  atomic_fetch_add(&in_python, 1);
  set_working(false); // at exit, a daemon thread never comes back from asking for the GIL
  entry->gil = PyGILState_Ensure();
  return true;
}

void python_leave(const struct python_entry *entry) {
  // The kernel may have called ops on another backend, with the context that is still running it.
  if (entry->was_working && self.context && !current_context()) {
    PyErr_WriteUnraisable(NULL);
  }
  set_working(entry->was_working);
  self.callbacks--;
  atomic_fetch_sub(&in_python, 1);
  PyGILState_Release(entry->gil);
}

static void end_thread(void *data) {
  struct thread *thread = data;
  // At exit, Python ends a daemon thread wherever it is, which may be in the middle of a call.
  if (!mailbox_is_closed()) {
    tn_context_release(thread->context);
    post_release(thread->settings);
    *thread = (struct thread){0};
  }
}

// A daemon thread must not be in a backend's code while that stops, or its library's destructors
// run. One that never comes out keeps them all as they are.
static void stop_plugins(void) {
  for (int i = 0; i < EXIT_PATIENCE_MS && atomic_load(&workers) + atomic_load(&in_python) != 0;
       i++) {
    if (atomic_load(&workers) == 0) {
      return; // the others wait for a GIL that they will never get
    }
    (void)nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
  }
  if (atomic_load(&workers) + atomic_load(&in_python) == 0) {
    tn_context_release(self.context);
    self.context = NULL;
    tn_runtime_release(package.runtime);
  }
}

static void forget_other_threads(void) {
  atomic_store(&workers, self.working);
  atomic_store(&in_python, self.callbacks);
  flag_changes++; // this thread is the main one now
}

bool threads_init(void) {
  if (pthread_key_create(&end_key, end_thread) != 0 ||
      pthread_atfork(NULL, NULL, forget_other_threads) != 0) {
    PyErr_NoMemory();
    return false;
  }
  (void)Py_AtExit(stop_plugins);
  return true;
}
