// Kernels, and the call that they receive.
#ifndef TENON_ABI_KERNEL_H
#define TENON_ABI_KERNEL_H

#include <tenon/abi/view.h>

// The argument of a schema's `infer` and of a kernel's `prepare`, `run` and `destroy`. The host has
// checked it against the schema.
//
//            inputs                                        outputs
//   infer    layouts; `data` of constants and TN_PORT_VALUE  none: set with the host's `set_output`
//   prepare  the same, `data` in host memory on any backend  layouts
//   run      in the backend's memory; TN_PORT_VALUE ones in  dense, in the backend's memory, not
//            host memory; TN_PORT_SHAPE_ONLY ones nowhere    initialised
//   destroy  none                                            none
typedef struct tn_call {
  uint32_t size;
  uint32_t threads; // how many the call may use; the same in `prepare` and `run`
  const tn_host *host;
  void *plugin_state;  // from the manifest's `start`
  void *backend_state; // from the `start` of the backend that the kernel is registered on
  void *device_state;  // the same of the backend at the root of its `extends` chain
  void *stream;        // in `run` on a device: queue the work here
  void *data;          // the definition's `data`
  void *state;         // written by `prepare`; immutable from then on
  const char *op;
  // A slot for every input of the schema, and more for a variadic one. An absent input is null.
  const tn_view *const *inputs;
  const tn_view *const *outputs; // as many as the caller asked for
  // A slot for every attribute, in the schema's order: as given, else its default, else null.
  const tn_attr *const *attrs;
  uint32_t input_count;
  uint32_t output_count;
  uint32_t attr_count;
  uint32_t flags;        // none yet
  uint64_t scratch_size; // written by `prepare`
  // In `run`: that many bytes for this run alone, not initialised. A 64-byte aligned address in
  // host memory, an allocation's handle on a device.
  void *scratch;
  const char *implementation;     // `prepare` may name the code it chose; copied on return
  const struct tn_region *region; // in a claim hook's `prepare`
  void *frame;                    // the host's
} tn_call;

enum {
  TN_KERNEL_STRIDED = 1 << 0, // takes inputs with any strides; otherwise they arrive dense
  TN_KERNEL_IN_PLACE = 1 << 1 // an output may be exactly the memory of a dense input
};

// Since ABI 1.1. Traits of a kernel or a claim hook. A host ignores those that it does not know.
enum {
  // An output that `updates` an input may be that input's very memory: the same `data`, or the same
  // `handle` and `offset`. It then writes only what changes, and nothing if it is going to fail.
  TN_KERNEL_TRAIT_UPDATES = 1 << 0
};

// The host copies it. `data` stays its maker's, and must be valid as long as the kernel is there.
typedef struct tn_kernel_def {
  uint32_t size;
  uint32_t flags;
  const char *op;
  const char *backend;
  const char *name; // for messages; defaults to the op's
  int32_t priority; // the highest on a backend is asked first
  // Of the op. A call that uses something newer passes this kernel by. While the op itself is older
  // the kernel lies dormant, so list it once for each revision that it is to serve.
  uint32_t revision;
  // Of the first input, ended by 0. Null takes all that the schema allows, so name them if the op's
  // maker might add more. A standard op gains types only with a new revision.
  const tn_dtype *types;
  // Optional. Returns TN_DECLINED, with a reason, to have the next kernel asked. After a failure
  // `destroy` is not called.
  tn_status (*prepare)(tn_call *call);
  // Re-entrant. Not called when the op is pure and all its outputs are empty.
  tn_status (*run)(const tn_call *call);
  // Optional. Frees `state` once no run and no device work uses it. Constants, and the attachments
  // on them, may be gone by then.
  void (*destroy)(const tn_call *call);
  void *data;

  // Since ABI 1.1. A kernel whose `size` covers these knows the standard ops of that ABI, and so
  // need not state their first revision.
  uint64_t traits;
  // Optional. The plugin whose definition of the op it is written for. It lies dormant under any
  // other, except in a host of ABI 1.0.
  const char *definer;
} tn_kernel_def;

#endif
