// Carries callbacks from any thread to one that has the GIL. Posting takes no lock.
#include "core.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

static _Atomic(struct letter *) posted; // newest first
static struct letter *sorted;           // oldest first; guarded by the GIL
static atomic_bool closed;              // the interpreter is exiting
static atomic_bool bell_rung;
static atomic_int ringers;
static _Thread_local bool expected, delivering;

static struct letter *next_letter(void) {
  if (!sorted) {
    for (struct letter *letter = atomic_exchange(&posted, NULL), *next = NULL; letter;
         letter = next) {
      next = letter->next;
      letter->next = sorted;
      sorted = letter;
    }
  }
  struct letter *letter = sorted;
  sorted = letter ? letter->next : NULL;
  return letter;
}

void mailbox_expect(void) {
  expected = true;
}

void mailbox_deliver(void) {
  expected = false;
  if ((!sorted && !atomic_load(&posted)) || delivering) {
    return;
  }
  PyObject *raised[3];
  PyErr_Fetch(&raised[0], &raised[1], &raised[2]);
  delivering = true;
  for (struct letter *letter = NULL; (letter = next_letter());) {
    letter->deliver(letter);
    free(letter);
  }
  delivering = false;
  PyErr_Restore(raised[0], raised[1], raised[2]);
}

static int answer_bell(void *data UNUSED) {
  atomic_store(&bell_rung, false);
  mailbox_deliver();
  return 0;
}

// Asks the main thread to deliver. Once that is too late, what is posted stays where it is.
static void ring_bell(void) {
  atomic_fetch_add(&ringers, 1);
  if (!atomic_load(&closed) && !atomic_exchange(&bell_rung, true) &&
      Py_AddPendingCall(answer_bell, NULL) != 0) {
    atomic_store(&bell_rung, false);
  }
  atomic_fetch_sub(&ringers, 1);
}

void post(struct letter *letter) {
  struct letter *head = atomic_load(&posted);
  do {
    letter->next = head;
  } while (!atomic_compare_exchange_weak(&posted, &head, letter));
  if (!expected) {
    ring_bell();
  }
}

struct release_letter {
  struct letter letter;
  PyObject *object;
};

static void deliver_release(struct letter *letter) {
  Py_XDECREF(((struct release_letter *)letter)->object);
}

void post_release(void *object) {
  struct release_letter *letter = malloc(sizeof *letter);
  if (letter) {
    *letter = (struct release_letter){{.deliver = deliver_release}, object};
    post(&letter->letter);
  }
}

struct notice_letter {
  struct letter letter;
  PyObject *listener;
  struct notice notice;
  tn_dtype dtype;
  struct shape shape;
  char texts[];
};

static void deliver_notice(struct letter *letter) {
  const struct notice_letter *copy = (struct notice_letter *)letter;
  if (!Py_IsInitialized()) {
    return; // the listener's modules are being torn down
  }
  PyObject *listener = Py_NewRef(copy->listener); // another thread may deliver its release
  PyObject *texts = PyTuple_New(COUNT(copy->notice.texts));
  for (size_t i = 0; texts && i < COUNT(copy->notice.texts); i++) {
    const char *text = copy->notice.texts[i];
    const bool is_path = i == 0 && copy->notice.starts_with_path;
    tuple_put(&texts, (Py_ssize_t)i, is_path ? exact_text_or_none(text) : text_or_none(text));
  }
  PyObject *result = PyObject_CallFunction(
      listener, "NNNN",
      tuple_of_ints((const int64_t *)copy->notice.numbers, COUNT(copy->notice.numbers)), texts,
      dtype_to_name(copy->dtype), tuple_of_ints(copy->shape.sizes, copy->shape.rank));
  if (!result && PyErr_ExceptionMatches(PyExc_KeyboardInterrupt)) {
    PyErr_Clear();
    PyErr_SetInterrupt();
  } else if (!result) {
    PyErr_WriteUnraisable(listener);
  }
  Py_XDECREF(result);
  Py_DECREF(listener);
}

void post_notice(PyObject *listener, const struct notice *notice) {
  size_t bytes = 0;
  for (size_t i = 0; i < COUNT(notice->texts); i++) {
    bytes += notice->texts[i] ? strlen(notice->texts[i]) + 1 : 0;
  }
  struct notice_letter *copy = calloc(1, sizeof *copy + bytes);
  if (!copy) {
    return;
  }
  copy->letter.deliver = deliver_notice;
  copy->listener = listener;
  copy->notice.starts_with_path = notice->starts_with_path;
  memcpy(copy->notice.numbers, notice->numbers, sizeof notice->numbers);
  char *end = copy->texts;
  for (size_t i = 0; i < COUNT(notice->texts); i++) {
    if (notice->texts[i]) {
      copy->notice.texts[i] = end;
      end = stpcpy(end, notice->texts[i]) + 1;
    }
  }
  if (notice->view) {
    for (uint32_t i = 0; i < notice->view->rank; i++) {
      copy->shape.sizes[copy->shape.rank++] = notice->view->shape[i];
    }
  }
  copy->dtype = notice->view ? notice->view->dtype : 0;
  post(&copy->letter);
}

bool mailbox_is_closed(void) {
  return atomic_load(&closed);
}

static PyObject *close_mailbox(PyObject *module UNUSED, PyObject *none UNUSED) {
  atomic_store(&closed, true);
  while (atomic_load(&ringers) != 0) {
    (void)sched_yield();
  }
  mailbox_deliver();
  return Py_NewRef(Py_None);
}

static void forget_other_threads(void) {
  atomic_store(&ringers, 0);
  atomic_store(&bell_rung, false);
}

bool mailbox_init(PyObject *module) {
  static PyMethodDef functions[] = {{"close_mailbox", close_mailbox, METH_NOARGS, NULL}, {0}};
  (void)pthread_atfork(NULL, NULL, forget_other_threads);
  return PyModule_AddFunctions(module, functions) == 0;
}
