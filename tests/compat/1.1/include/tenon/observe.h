// Observers, which hear of calls, runs and kernels with their tensors; and profiles. Since 1.1.
//
// Neither costs anything until it is used. While one is, no call takes the fast path.
#ifndef TENON_OBSERVE_H
#define TENON_OBSERVE_H

#include <tenon/graph.h>

enum {
  TN_OBSERVE_CALL = 1 << 0,   // an outermost call, once it has been checked and prepared
  TN_OBSERVE_RUN = 1 << 1,    // an outermost run of a graph, once it has been planned
  TN_OBSERVE_STEP = 1 << 2,   // each kernel or region that runs, at any depth
  TN_OBSERVE_PREPARE = 1 << 3 // each that is prepared, or asked and declines. It has no tensors.
};

enum {
  TN_STEP_FALLBACK = 1 << 0, // it is of another backend than the chosen one
  TN_STEP_FOLDED = 1 << 1,   // it computes a constant, while a graph is planned
  TN_STEP_IMPURE = 1 << 2    // its op has TN_OP_IMPURE
};

enum {
  TN_STEP_INPUT_CONSTANT = 1 << 0, // the kernel was prepared for these very values
  TN_STEP_INPUT_WRITTEN = 1 << 1,  // the op updates it
  TN_STEP_INPUT_REUSED = 1 << 2    // an output, or an input that is written, may take its memory
};

// The argument of `begin` and `end`, valid until that returns. A string that does not apply is
// empty.
typedef struct tn_observation {
  uint32_t size;
  uint32_t kind;
  void *data;  // the observer's
  void *state; // null, unless `begin` has set it for `end`
  tn_context *context;
  const char *op; // of a region, its first that is no view
  const char *backend;
  const char *plugin;
  const char *kernel;
  const char *implementation;
  uint32_t flags;
  tn_status status; // in `end`, where tn_last_error has the message of a failure

  tn_graph *graph;     // that is being planned or run; null in a single call
  int32_t node;        // the index of its node that this is, leads or is part of; or -1
  uint32_t node_count; // of a step: 1, or those of a region
  const char *name;    // of that node
  const char *part_of; // that node's op or the call's, if this is a piece of it or in its body

  // Null where one is absent, or only its shape is read. Read them in `begin`, since the work may
  // reuse their memory.
  tn_tensor *const *inputs;
  const uint32_t *input_flags; // of a step; else null
  tn_tensor *const *outputs;   // in `end`, after a success; else null
  // Of a step; else null. For each output, the value of `graph` that it is, or TN_NO_VALUE.
  const tn_value_id *values;
  const tn_attr *attrs; // as they were given, except for a region. Index them with TN_ARRAY_AT.
  uint32_t input_count;
  uint32_t output_count;
  uint32_t attr_count;
  uint32_t depth; // how many kernels' calls lie around it
  void *frame;    // the host's
} tn_observation;

// The functions are optional. They run on the calling thread, inside the call, so several may run
// at once. They may do what a kernel may, and none of that is observed.
typedef struct tn_observer {
  uint32_t size;
  uint32_t kinds;
  void (*begin)(tn_observation *observation);
  void (*end)(const tn_observation *observation); // once for each `begin`
  void *data;
} tn_observer;

// Adds an observer of all contexts, until tn_unregister takes its id. `out_id` may be null.
// Ownership: as in tn_register_kernel. Threads: any, as a change in plugins.h.
TN_API tn_status tn_register_observer(tn_runtime *runtime, const tn_observer *observer,
                                      void (*release)(void *data), uint64_t *out_id);

// What a step computes, as a graph with the step's inputs and outputs. The port of an input that is
// present has its type and shape.
// Ownership: the caller releases the graph. Threads: in `begin` or `end`.
TN_API tn_status tn_observation_graph(const tn_observation *observation, tn_graph **out_graph);

enum {
  TN_WORK_KERNEL = 1,
  TN_WORK_UPLOAD = 2,
  TN_WORK_DOWNLOAD = 3,
  TN_WORK_COPY = 4 // a copy within one memory space, as of a strided view to a dense one
};

// All the work of one kind that one kernel did, or caused, for one node. What a kernel calls counts
// as its own.
typedef struct tn_profile_entry {
  uint32_t size;
  uint32_t kind;
  int32_t node; // as in an observation, and so are the next five
  uint32_t node_count;
  const char *name;
  const char *part_of;
  const char *op;
  uint32_t flags;
  uint32_t has_timestamps; // `ns` is by the device's clock
  const char *backend;     // of a transfer or a copy: the memory space, such as "acme:0"
  const char *plugin;
  uint64_t count;
  uint64_t bytes;   // that were copied
  uint64_t ns;      // that the work took
  uint64_t host_ns; // that the calling thread spent on it
} tn_profile_entry;

// Times the work of all contexts. A device that has no timestamps is waited for after each step.
// Ownership: the runtime keeps the figures. Threads: any.
TN_API tn_status tn_profile_start(tn_runtime *runtime);

// Waits for the work that was timed, and stops. It lists tn_profile_entry items, in the order of
// their first work; null discards them.
// Ownership: the caller releases the list. Threads: any, outside any call.
TN_API tn_status tn_profile_stop(tn_runtime *runtime, tn_list **out_list);

#endif
