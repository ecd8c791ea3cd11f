// What the files of the extension tenon._core share. A function that returns a pointer or a bool
// has set an exception when that is null or false. All need the GIL, unless they say otherwise.
#ifndef TENON_PYTHON_CORE_H
#define TENON_PYTHON_CORE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <macros.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/tenon.h>

#define UNUSED __attribute__((unused))

// module.c: the process's one runtime, and what the package lent to `start`.
struct package {
  tn_runtime *runtime;
  PyObject *tensor_class;
  PyObject *make_error;       // (status, message) -> exception
  PyObject *log;              // hears a notice
  PyObject *current_settings; // () -> an object that stands for the settings in force
  PyObject *resolve_settings; // (that object) -> (backend, threads, fallback, cancellation, is main
                              // thread)
};
extern struct package package;

// Raises the exception for a status, with the thread's last error. True for TN_OK.
bool check(tn_status status);
// Makes a type, and adds it to the module.
PyTypeObject *add_type(PyObject *module, PyType_Spec *spec);
void free_object(PyObject *self);
static inline PyObject *none_if(bool succeeded) {
  return succeeded ? Py_NewRef(Py_None) : NULL;
}

// values.c. A byte that is not UTF-8 becomes \xNN, so that the text can be printed. In exact text,
// which has to find its way back (a path, an attribute), it becomes a surrogate.
PyObject *text_or_none(const char *text);
PyObject *exact_text_or_none(const char *text);
PyObject *tuple_of_ints(const int64_t *values, int64_t count);
PyObject *tuple_of_values(const tn_value_id *values, uint32_t count);
// (dtype, shape), or None for null.
PyObject *describe_view(const tn_view *view);
PyObject *dtype_to_name(tn_dtype dtype);
PyObject *dtypes_to_names(const tn_dtype *types);
// Stores a new reference in a new tuple. If it is null, the tuple is cleared.
void tuple_put(PyObject **tuple, Py_ssize_t index, PyObject *item);
// Zeroed memory for `count` items and one to end them, which lasts as long as the list `owner`.
void *owned_array(PyObject *owner, Py_ssize_t count, size_t size);
int64_t *parse_ints(PyObject *owner, PyObject *tuple);
bool check_rank(Py_ssize_t rank);
// Converters for "O&".
struct shape {
  uint32_t rank;
  int64_t sizes[TN_MAX_RANK];
};
int parse_shape(PyObject *tuple, void *out_shape);
int parse_dtype(PyObject *name, void *out_dtype);
int parse_optional_dtype(PyObject *name, void *out_dtype); // None is 0

// threads.c. Any call that may wait goes through WORK, which releases the GIL and checks the
// status.
#define WORK(call) (work_begin(), work_end(call))
void work_begin(void);
bool work_end(tn_status status);
// This thread's context, with the settings in force. Run no Python code between this and its use.
tn_context *current_context(void);
// Has every context take its settings anew, since their defaults are flags.
void note_flag_change(void);
// Bracket a kernel's Python code, without the GIL. The first fails once the interpreter is gone.
struct python_entry {
  PyGILState_STATE gil;
  bool was_working;
};
bool python_enter(struct python_entry *entry);
void python_leave(const struct python_entry *entry);
bool threads_init(void);

// cancel.c. The object is a Cancellation, or None.
tn_cancellation *cancellation_of(PyObject *object);
// A long call on the main thread runs Python's signal handlers, and stops if one raises. The first
// two need no GIL. signals_raise sets that exception, if there is one.
void signals_begin_work(void);
int32_t signals_interrupt(void *data);
bool signals_raise(void);
bool cancel_init(PyObject *module);

// mailbox.c. Tenon calls back on any thread, perhaps under its locks, so no callback takes the GIL:
// it posts a letter, which is delivered before the call that caused it returns, or else soon.
struct letter {
  struct letter *next;
  void (*deliver)(struct letter *letter); // with the GIL; the letter is freed afterwards
};
struct notice {
  uint64_t numbers[3];
  const char *texts[5];
  bool starts_with_path;
  const tn_view *view;
};
// These three need no GIL. A letter comes from malloc. A notice is copied, and becomes the call
// listener(numbers, texts, dtype, shape). post_release drops a reference, after all that was posted
// before.
void post(struct letter *letter);
void post_notice(PyObject *listener, const struct notice *notice);
void post_release(void *object);
// Promises a call of mailbox_deliver on this thread.
void mailbox_expect(void);
void mailbox_deliver(void);
bool mailbox_is_closed(void);
bool mailbox_init(PyObject *module);

// tensor.c
struct tensor_object {
  PyObject base;
  tn_tensor *tensor;
  bool was_frozen; // `freeze` was called, whether or not that made it constant
};
static inline tn_tensor *tensor_of(PyObject *object) {
  return ((struct tensor_object *)object)->tensor;
}
bool is_tensor(PyObject *object);
int parse_tensor(PyObject *object, void *out_tensor); // for "O&"; the tn_tensor is borrowed
// These take over the reference, even if they fail. The type's objects are a tensor_object.
PyObject *wrap_tensor(tn_tensor *tensor);
PyObject *wrap_tensor_as(PyTypeObject *type, tn_tensor *tensor);
void free_tensor_object(PyObject *self);
PyObject *copy_view(const tn_view *view);
bool tensor_init(PyObject *module);

// import.c
PyObject *import_buffer(PyObject *source);
// A tensor over the memory that a kernel was given, which keeps that memory allocated.
PyObject *import_view(const tn_view *view, bool writable);
extern PyMethodDef import_functions[];

// export.c
// A memoryview. A Tensor has no buffer protocol itself: torch.asarray would prefer that to DLPack,
// and drop the shape.
PyObject *export_buffer(PyObject *self, PyObject *none);
// Its arguments are whether the capsule is versioned, and whether the tensor is a copy made for it.
PyObject *export_dlpack(PyObject *self, PyObject *args);
// Its arguments are whether the capsule is versioned, a backend, and TN_DLPACK flags.
PyObject *export_dlpack_on_device(PyObject *self, PyObject *args);
bool export_init(PyObject *module);

// call.c: the tensors of a call, from a tuple of Tensors and Nones.
tn_tensor **parse_tensors(PyObject *owner, PyObject *tuple);
// The tuple `given`, with each None replaced by any new tensor in its slot, which it takes over.
PyObject *wrap_outputs(PyObject *given, tn_tensor **outputs);
bool call_init(PyObject *module);

// attrs.c: attributes are tuples of (name, type, value). Their text comes as bytes.
bool parse_attr(PyObject *owner, PyObject *tuple, tn_attr *attr);
tn_attr *parse_attrs(PyObject *owner, PyObject *tuple);
PyObject *attr_value(const tn_attr *attr);

// lists.c: tuples of dicts. Those that take a list release it.
PyObject *list_candidates(tn_list *list);
PyObject *list_nodes(tn_list *list);
PyObject *list_profile(tn_list *list);
PyObject *list_trials(tn_list *list);
extern PyMethodDef list_functions[];

// schema.c
PyObject *describe_schema(const tn_op_def *schema);
// Fills in the ports and attributes, from what describe_schema gives for them.
bool parse_schema(PyObject *owner, PyObject *inputs, PyObject *outputs, PyObject *attrs,
                  tn_op_def *schema);
bool parse_dtypes(PyObject *owner, PyObject *names, const tn_dtype **out_types);

// graph.c
PyObject *wrap_graph(tn_graph *graph);              // takes it over, even if it fails
int parse_graph(PyObject *object, void *out_graph); // for "O&"; the tn_graph is borrowed
// What a run or an explanation starts from. Drop `owner` afterwards, even if begin_run fails.
struct model_run {
  PyObject *owner;
  tn_context *context;
  tn_tensor **inputs;
  tn_tensor **outputs;
  uint32_t input_count;
  uint32_t output_count;
};
bool begin_run(struct model_run *run, PyObject *inputs, PyObject *outputs);
bool graph_init(PyObject *module);

// decompose.c: for an op's `decompose`. The graph has an input for each of the call's slots, and
// that many values.
bool replay_decomposition(const tn_call *call, const tn_graph *graph, tn_value_id value_count);

// native.c: converters for "O&". A native object is (kind, handle), or None, which has no kind.
int parse_handle(PyObject *number, void *out_handle);
int parse_native(PyObject *pair, void *out_native);
static inline const tn_native *native_or_null(const tn_native *native) {
  return native->kind ? native : NULL;
}
extern PyMethodDef native_functions[];

bool memory_init(PyObject *module);
bool variables_init(PyObject *module);
bool watch_init(PyObject *module);

// trial.c
extern PyMethodDef trial_functions[];
// For "O&": from the tuple that tenon.TrialPolicy makes, which must outlast the tn_trial_policy.
int parse_policy(PyObject *tuple, void *policy);
extern PyMethodDef build_functions[];
extern PyMethodDef describe_functions[];
extern PyMethodDef kernel_functions[];
extern PyMethodDef load_functions[];
extern PyMethodDef runtime_functions[];

#endif
