// Backends: named factories that start on first use.
#ifndef TENON_ABI_BACKEND_H
#define TENON_ABI_BACKEND_H

#include <tenon/abi/claim.h>
#include <tenon/abi/device.h>

// The argument of a backend's `start`. A runtime starts one backend at a time.
typedef struct tn_backend_start_call {
  uint32_t size;
  uint32_t device; // the N of "name:N"
  const tn_host *host;
  void *plugin_state;
  void *parent_state; // of the backend that this one extends, which has started
  // What the application supplied. Use these and no others, and never destroy them.
  const tn_native *const *natives;
  uint64_t native_count;
  void *backend_state;     // to be written; `stop` frees it
  const char *description; // may be written: the device's name, say; copied on return
  void *frame;             // since ABI 1.1; the host's
} tn_backend_start_call;

enum {
  // One callback at a time. It counts as left while it calls an op or reads a tensor through the
  // host.
  TN_BACKEND_SERIAL = 1 << 0,
  TN_BACKEND_EXCLUSIVE = 1 << 1 // cannot run twice at once, so is not replaced while started
};

// Since ABI 1.1. A host ignores the traits that it does not know.
enum {
  TN_BACKEND_TRAIT_YIELDS = 1 << 0, // as TN_OP_TRAIT_YIELDS
  // A kernel here from the plugin that defines the op is that op's oracle: exact, slow, and the
  // last resort of other backends.
  TN_BACKEND_TRAIT_ORACLE = 1 << 1,
  // Though it is in host memory, plans widen nothing for it.
  TN_BACKEND_TRAIT_KEEPS_FLOAT16 = 1 << 2,
  // It serves only those who name it, or a backend that extends it. Whatever its priority, it is
  // never the default, and no other backend falls back to it or folds constants on it.
  TN_BACKEND_TRAIT_OPT_IN = 1 << 3
};

// It, and all that it points to, must stay valid while the plugin is loaded.
typedef struct tn_backend_def {
  uint32_t size;
  uint32_t flags;
  const char *name; // not "host", which names the host's memory
  const char *doc;
  const char *extends; // shares that backend's device and memory, and inherits its kernels
  // The highest that starts is the default. Fallback goes in this order too, except that from a
  // backend in host memory the devices come last.
  int32_t priority;
  uint32_t padding;
  // For a backend of lower precision: the error that a conformance check should allow, as a
  // fraction of the largest output value. 0 asks for the standard tolerances.
  double tolerance;
  // All that follows is optional. A `start` that finds no device returns TN_UNAVAILABLE and says
  // why. Without a `start`, `backend_state` is the parent's.
  tn_status (*start)(tn_backend_start_call *start);
  // The last callback, after a `start` that succeeded: its kernels' states and its memory are gone.
  void (*stop)(const tn_backend_call *call);
  // Bracket every callback after `start`, its extenders' too, for drivers that bind a thread.
  void (*enter)(const tn_backend_call *call);
  void (*leave)(const tn_backend_call *call);
  const tn_device_def *device; // null: it computes in host memory, or in its parent's
  const tn_claim_def *claim;
  // What these two return stays the backend's, and must be valid until `stop`.
  // The native object of that kind that the backend works with, or null.
  void *(*get_native)(const tn_backend_call *call, const char *kind);
  // A table of further abilities, of at least that version, or null. Vendors choose the names.
  const void *(*get_table)(const tn_backend_call *call, const char *name, uint32_t version);

  // Since ABI 1.1.
  uint64_t traits;
  // Optional. Called once, after `start`, before the backend first serves someone who did not name
  // it: as the default, or in a fallback. If it fails, it serves only those who name it.
  tn_status (*self_test)(const tn_backend_call *call);
} tn_backend_def;

#endif
