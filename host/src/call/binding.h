// A call bound to a prepared kernel. Calls by name, by handle, prepared calls and the steps of a
// plan all run one of these.
#ifndef CALL_BINDING_H
#define CALL_BINDING_H

#include "base/list.h"
#include "call/frame.h"

enum { FAST_INPUTS = 8, FAST_OUTPUTS = 4 };

// What the fast path compares a tensor with. An absent input has the key 0.
struct gate {
  uint64_t key, tag;
};

struct binding {
  _Atomic uint64_t version; // of the newest registry in which it is known to be the right choice
  uint64_t hash;            // in a context's cache,
  struct binding *next;     // where it is linked,
  bool referenced;          // and has been used since the clock hand passed
  bool fast;                // needs nothing but tensors at hand in host memory
  bool exact;               // the gates alone prove that tensors fit
  uint8_t is_fallback;
  struct setting setting;
  uint64_t serial; // from 1, and never reused in a runtime
  tn_status (*run)(const tn_call *call);
  struct gate gates[FAST_INPUTS];
  struct frame frame; // what each run starts from
  struct signature signature;
  struct origin origin;

  struct held held;
  struct arena arena; // holds the binding itself
  tn_runtime *runtime;
  _Atomic uint64_t print; // of the candidates that were asked, up to the winner
  uint64_t winner;        // of the winner alone
  uint32_t kernel_flags, candidate_flags;
  struct space *space; // where it runs; for a view, where its backend would. Null for host memory.
  const char *plugin, *kernel, *implementation, *passed_over;

  // Until its plugin is retired. A view has none of these.
  struct link link;
  struct module *module;
  struct instance *instance;
  void (*destroy)(const tn_call *call);
};

struct bindings {
  pthread_mutex_t lock;
  struct link all;
};

void bindings_init(tn_runtime *runtime);
// Destroys the state of every binding whose kernel or backend has been retired. Their shells stay
// with whoever holds them, and never again count as current.
void bindings_drop_retired(tn_runtime *runtime);

// Checks a call, chooses its kernel and prepares it. If the choice comes out as `previous`'s, which
// must match the request, that is returned again instead. Only inside a call.
tn_status binding_create(tn_context *context, const struct request *request,
                         struct binding *previous, struct binding **out_binding);
// Prepares a claimed region with the claim hook of `instance`'s backend.
tn_status binding_create_region(tn_context *context, const struct request *request,
                                const struct layout *const *outputs, struct instance *instance,
                                const tn_region *region, struct binding **out_binding);
// Adds a tn_candidate_info for each of the op's kernels.
tn_status binding_explain(tn_context *context, const struct request *request, tn_list *list);

static inline struct binding *binding_retain(struct binding *binding) {
  held_retain(&binding->held);
  return binding;
}

static inline void binding_release(struct binding *binding) {
  if (binding) {
    held_release(binding->runtime, &binding->held);
  }
}

// Whether the context's registry would still choose it.
bool binding_is_current(tn_context *context, struct binding *binding);

enum fit { FIT_NOT, FIT_SHAPES, FIT_EXACTLY };
// How well the inputs, as many as it was made with, fit. One that is constant fits a binding that
// did not count on that.
tn_status binding_fit(tn_context *context, const struct binding *binding,
                      const struct argument *inputs, enum fit *out_fit);

// Runs it on inputs that fit exactly; a shape-only one may be null. New outputs go to no scope.
tn_status binding_run(tn_context *context, struct binding *binding, tn_tensor *const *inputs,
                      tn_tensor **outputs);
// Adds the call, the backend and the plugin to a kernel's failure.
tn_status binding_failure(const struct binding *binding, tn_status status);

// For choose.c.
tn_status binding_new(tn_context *context, const struct setting *setting,
                      struct binding **out_binding);
tn_status binding_prepare(struct binding *binding, tn_context *context, struct module *module,
                          struct instance *instance, const tn_kernel_def *kernel,
                          const struct request *request, const tn_region *region);

// A dense tensor at hand in host memory with the same values; the caller releases it.
tn_status value_on_host(tn_context *context, tn_tensor *tensor, tn_tensor **out_tensor,
                        const void **out_data);

#endif
