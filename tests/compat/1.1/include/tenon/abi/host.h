// The tables of functions through which a plugin reaches the host.
#ifndef TENON_ABI_HOST_H
#define TENON_ABI_HOST_H

#include <tenon/abi/backend.h>
#include <tenon/abi/claim.h>
#include <tenon/abi/op.h>

// Each load of a plugin has a table of its own, valid until its `stop` returns. Any thread may
// call these; those that take a call or an offer, only the thread that received it. Pass them
// the very table that the host gave, never a copy.
struct tn_host {
  uint32_t size;
  uint16_t abi_major;
  uint16_t abi_minor;
  // A further table of at least that version, or null. It is valid as long as this one.
  const void *(*get_table)(const tn_host *host, const char *name, uint32_t version);

  // Keeps the message for the calling thread, and returns `status`, for the callback to return.
  // The host adds the plugin, the backend, the op and the shapes.
  tn_status (*fail)(const tn_host *host, tn_status status, const char *message);
  // That message, or the one of a function of the host's; valid until the thread's next such call.
  const char *(*last_error)(const tn_host *host);
  void (*log)(const tn_host *host, uint32_t level, const char *message);
  // 64-byte aligned and not initialised; null when there is no memory. Give it back to `free`,
  // which accepts null, before the plugin's `stop` returns.
  void *(*allocate)(const tn_host *host, uint64_t bytes);
  void (*free)(const tn_host *host, void *memory);
  uint64_t (*now_ns)(const tn_host *host); // monotonic
  // Null if it is not set. The value is valid as long as this table.
  const char *(*get_env)(const tn_host *host, const char *name);
  // Runs `task` once for each worker below `workers`, and returns when all are done. They may run
  // one after another, so they must not wait for each other.
  void (*parallel_for)(const tn_host *host, uint32_t workers,
                       void (*task)(void *data, uint32_t worker), void *data);

  // Reads a flag into `i` (a boolean or an integer) or `s`. From then on it cannot be changed.
  // Set `out_value->size` first. The string is valid as long as this table.
  tn_status (*get_flag)(const tn_host *host, const char *name, tn_attr *out_value);
  // Reports what the plugin detected, for a flag of its own. The application and the environment
  // take precedence, and so does a value that has been read.
  tn_status (*detect_flag)(const tn_host *host, const char *name, const char *value);

  // For `infer`. An index that the caller did not ask for is ignored.
  tn_status (*set_output)(const tn_call *call, uint32_t index, tn_dtype dtype, uint32_t rank,
                          const int64_t *shape);
  // For a view op's `infer`. Strides (null for dense) and offset count elements; the offset is from
  // the first input's first element.
  tn_status (*set_view)(const tn_call *call, uint32_t index, uint32_t rank, const int64_t *shape,
                        const int64_t *strides, int64_t offset);
  // For `prepare`: `run` will not read this constant, so it need not be copied anywhere.
  void (*skip_input)(const tn_call *call, uint32_t index);
  // For the `run` of a TN_OP_DYNAMIC op, once for each output. The rank is the inferred one. The
  // view is valid until `run` returns.
  tn_status (*allocate_output)(const tn_call *call, uint32_t index, const int64_t *shape,
                               const tn_view **out_view);
  // For `claim`. All the nodes must be offered. If a path leaves the region and comes back, the
  // planner later runs its nodes one by one.
  tn_status (*claim_region)(const tn_offer *offer, const uint32_t *nodes, uint32_t count,
                            uint64_t tag);
  // The native object of that kind of the call's backend, or null. Borrowed from the backend.
  void *(*get_native)(const tn_call *call, const char *kind);
  // Since ABI 1.1. For `infer`: the call's shapes or values are among those that the op has taken
  // only since that revision, so older kernels and claim hooks are passed by.
  tn_status (*need_revision)(const tn_call *call, uint32_t revision);
  // Since ABI 1.1. For a long `run`, on any of its threads: not 0 once its caller has given up. It
  // may then return at once, with any status, and the host discards its outputs.
  int32_t (*is_cancelled)(const tn_call *call);
  // Since ABI 1.1. Tells the tracker of memory that did not come from `allocate`, such as a
  // driver's. `count` and `bytes` add to the figures for that `op`, which may be null, and `what`.
  // Negative ones give back.
  void (*report_memory)(const tn_host *host, const char *op, const char *what, int64_t count,
                        int64_t bytes);

  // Since ABI 1.1, for the `run` of a kernel on a device that is another plugin's. Each fills in
  // the caller's struct, whose `size` is set, with what is valid until `run` returns. A device that
  // cannot say gives TN_UNSUPPORTED.

  // The memory of one of the call's views, as the device's own API knows it. `offset` is that of
  // the first element. Null stands for the scratch memory, so do not pass an absent input.
  tn_status (*get_native_memory)(const tn_call *call, const tn_view *view, tn_memory *out_memory);
  // Where to queue one piece of work, in its place among the call's. It is valid only until the
  // kernel next calls the host, so ask last, and again for each piece.
  tn_status (*get_native_queue)(const tn_call *call, tn_native *out_queue);
  // Since ABI 1.1, for a backend's `start`: what the backend that it extends answers, or null.
  void *(*get_parent_native)(const tn_backend_start_call *start, const char *kind);
  const void *(*get_parent_table)(const tn_backend_start_call *start, const char *name,
                                  uint32_t version);
  // Since ABI 1.1, for the SDK: `run`, on any of its threads, wants the address of a view that is
  // on a device. The call will fail, and say so. Until then it may use what this returns in the
  // view's place, which is null only if there is no memory.
  void *(*report_host_access)(const tn_call *call, const tn_view *view);
  // Since ABI 1.1, for `prepare`. Asks that an output's axes lie in memory in this order, the
  // outermost first. A plan in host memory may grant that, and then changes the output's strides.
  // It still has no gaps. Any output that is not asked for, or not granted, is dense.
  tn_status (*ask_order)(const tn_call *call, uint32_t index, const uint32_t *order);
  // Since ABI 1.1, for the `prepare` of a kernel that takes strides: this input shall arrive dense
  // after all. Its view changes at once.
  tn_status (*make_dense)(const tn_call *call, uint32_t index);
};

#define TN_TENSOR_TABLE "tenon.tensors"

// Tracked tensors, attachments and nested calls. Version 1. Threads are as for tn_host.
typedef struct tn_tensor_table {
  uint32_t size;
  uint32_t version;
  // Makes a dense tensor in host memory, from `data` or of zeros. With the call of a `run`, it
  // belongs to the caller's open scope, or else lasts until the outermost call ends: retain it to
  // keep it longer. With any other call, or null, it is the plugin's to release.
  tn_status (*create)(const tn_host *host, const tn_call *call, tn_dtype dtype, uint32_t rank,
                      const int64_t *shape, const void *data, tn_tensor **out_tensor);
  void (*retain)(tn_tensor *tensor);
  // Safe on any thread: whatever has to be torn down is only queued.
  void (*release)(tn_tensor *tensor);
  // Type, shape and strides, valid as long as the tensor. Its values are reached by `read`.
  const tn_view *(*describe)(const tn_tensor *tensor);
  // Copies the values, dense, to host memory. `call` is the callback in progress, if there is one.
  tn_status (*read)(const tn_call *call, tn_tensor *tensor, void *target, uint64_t bytes);
  // For a tensor that the plugin has made, before it passes that to any call.
  tn_status (*freeze)(tn_tensor *tensor);

  // This plugin's attachment of that key on the tensor's storage, or null. Views share their
  // storage, so a key should name the view as well as the private layout.
  void *(*find_attachment)(const tn_call *call, tn_tensor *tensor, const void *key,
                           uint64_t key_size);
  // Attaches `*inout_data`. `destroy` runs when the storage is written or disposed of, or the
  // plugin or the backend goes. If the key is taken by now, or this fails, it runs at once; in the
  // first case `*inout_data` becomes the attachment that is there.
  tn_status (*attach)(const tn_call *call, tn_tensor *tensor, const void *key, uint64_t key_size,
                      void (*destroy)(const tn_host *host, void *data), void **inout_data);

  // From a `run`: calls an op on `backend`, or on the caller's if that is null. A null output is
  // allocated, and is the plugin's to release.
  tn_status (*call)(const tn_call *call, const char *backend, const char *op,
                    tn_tensor *const *inputs, uint32_t input_count, const tn_attr *attrs,
                    uint32_t attr_count, tn_tensor **outputs, uint32_t output_count);
} tn_tensor_table;

#define TN_BUILDER_TABLE "tenon.builder"

// Since ABI 1.1. For an op's `decompose` and `simplify`, on the thread that got the call.
// Version 1.
//
// Values are numbers. The call's inputs have their own indices, and -1 is an absent one. After a
// failure the rest do nothing, and give -1 or null, and the callback counts as having failed. So
// calls can be nested like an expression, with no check in between.
typedef struct tn_builder_table {
  uint32_t size;
  uint32_t version;
  // Adds a call of a pure op. An op with effects may use others that have them too.
  void (*add_node)(const tn_call *call, const char *op, const int32_t *inputs, uint32_t input_count,
                   const tn_attr *attrs, uint32_t attr_count, int32_t *out_values,
                   uint32_t output_count);
  // Copies dense values from host memory.
  int32_t (*add_constant)(const tn_call *call, tn_dtype dtype, uint32_t rank, const int64_t *shape,
                          const void *data);
  // Type and shape alone, valid until the callback returns. Null if they depend on computed values.
  const tn_view *(*describe)(const tn_call *call, int32_t value);
  // For `simplify`: the node that an input comes from, with its own inputs as values, or null.
  const tn_node *(*get_producer)(const tn_call *call, int32_t value);
  // Makes a value, of the inferred type and shape, an output. One not asked for is ignored.
  tn_status (*set_result)(const tn_call *call, uint32_t index, int32_t value);
  // Says in the op's own terms what is wrong if a piece refuses its values in a run, as for an
  // index that is out of range. The text is copied, and leads that message.
  void (*explain_refusal)(const tn_call *call, const char *meaning);
} tn_builder_table;

#define TN_REGISTRY_TABLE "tenon.registry"

// Adds and removes single kernels and ops, once the plugin is loaded. They go when it does. Calls
// in flight may still be using what `unregister` removed. Definitions are copied, and `out_id` may
// be null. Any thread may call these, and none waits. Version 1.
typedef struct tn_registry_table {
  uint32_t size;
  uint32_t version;
  tn_status (*register_kernel)(const tn_host *host, const tn_kernel_def *kernel, uint64_t *out_id);
  tn_status (*register_op)(const tn_host *host, const tn_op_def *op, uint64_t *out_id);
  tn_status (*unregister)(const tn_host *host, uint64_t id);
} tn_registry_table;

#endif
