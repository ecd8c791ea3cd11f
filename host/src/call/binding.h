// A call bound to a prepared kernel. Calls by name, by handle, prepared calls and the steps of a
// plan all run one of these.
#ifndef CALL_BINDING_H
#define CALL_BINDING_H

#include "base/list.h"
#include "call/frame.h"

enum { FAST_INPUTS = 8, FAST_OUTPUTS = 4 };

// What the fast path compares an input with. An absent input has the key 0.
struct expected_input {
  uint64_t layout_key, tag;
};

// What lets a warm call skip the general path (call/fast.h).
struct binding_fast_path {
  bool enabled;  // it needs nothing but tensors that are ready in host memory
  bool is_exact; // `inputs` alone proves that tensors fit, with no full comparison
  // Tells a context whether its fast frame is this binding's. From 1, and never reused.
  uint64_t serial;
  struct expected_input inputs[FAST_INPUTS];
};

// Its place in a context's cache, if it is in one. Only that context touches this.
struct binding_cache_entry {
  uint64_t hash;
  struct binding *next; // in the same bucket
  bool referenced;      // it has been used since the clock hand last passed
};

// Which kernel was chosen, and why. The strings outlive the plugin.
struct binding_choice {
  // Of the schema, and of the candidates that were asked, up to the winner. While a new registry
  // gives the same fingerprint, it would make the same choice.
  _Atomic uint64_t fingerprint;
  // Of the winner alone. If the choice is made again and that wins again, this binding is kept.
  uint64_t winner_fingerprint;
  // If the op's decomposition was weighed: the ops that this looked at, and their fingerprint.
  struct op_set consulted;
  _Atomic uint64_t consulted_fingerprint;
  bool is_fleeting; // no fingerprint covers all that it depends on
  uint32_t candidate_flags;
  bool is_fallback;
  const char *plugin, *kernel, *implementation;
  const char *rejections; // why the earlier candidates did not take the call
};

// The prepared kernel, which is all of a binding that points into a plugin. A view op has none.
struct binding_kernel {
  tn_status (*run)(const tn_call *call);
  uint32_t flags;
  struct frame frame; // what each run starts from, with the state that `prepare` made
  void (*destroy)(const tn_call *call);
  struct module *module;
  struct instance *instance;
  struct link link; // in the runtime's bindings, for as long as that state exists
};

// The private plan of a call that runs as its op's decomposition. It is all null for any other.
struct binding_pieces {
  struct tn_graph *graph;
  struct plan *plan;
  const int32_t *slots; // for each of the graph's inputs, the call's; -1 if the plan needs none
};

// A call that has been checked and matched with a kernel. Threads may share one, since nothing in
// it changes once it is made, except for `cache`, `version` and the fingerprints.
//
// It may outlive its plugin. Retiring the plugin destroys the kernel's state, and the binding never
// again counts as current. So run one only inside a call, and only if it is current there.
struct binding {
  _Atomic uint64_t version; // of the newest registry in which it is known to be the right choice
  struct binding_cache_entry cache;
  struct setting setting;
  struct binding_fast_path fast;
  struct binding_kernel kernel;
  struct binding_pieces pieces;
  struct signature signature;
  struct origin origin; // for the tensors that it makes
  struct space *space;  // where it runs; for a view, where its backend would. Null for host memory.
  struct binding_choice choice;

  struct deferred_ref ref;
  struct arena arena; // holds the binding itself
  int64_t charged;    // to the ledger, for that
  tn_runtime *runtime;
};

// Decomposition is the work of graph/, which lies above this layer, and so comes as a table.
struct decomposer {
  // Gives a binding that has its signature a private plan, or declines. If `wholly`, no piece may
  // fall back. Either way it adds to the binding's consulted ops.
  tn_status (*bind)(tn_context *context, const struct request *request, bool wholly,
                    struct binding *binding);
  tn_status (*run)(tn_context *context, struct binding *binding, tn_tensor *const *inputs,
                   tn_tensor **outputs);
  void (*release)(struct binding_pieces *pieces);
};

// The kernel of every binding that has state, so that retiring a plugin can find them.
struct bindings {
  pthread_mutex_t lock;
  struct link all;
};

void bindings_init(tn_runtime *runtime);
// Destroys the state of every binding whose kernel or backend has been retired. The bindings stay
// with whoever holds them, and never again count as current.
void bindings_drop_retired(tn_runtime *runtime);

// Checks a call, chooses its kernel and prepares it. If the choice comes out as `previous`'s, which
// must match the request, that is returned again instead. Only inside a call.
tn_status binding_create(tn_context *context, const struct request *request,
                         struct binding *previous, struct binding **out_binding);
// Prepares a claimed region with the claim hook of `instance`'s backend.
tn_status binding_create_region(tn_context *context, const struct request *request,
                                const struct result *outputs, struct instance *instance,
                                const tn_region *region, struct binding **out_binding);
// Once for each op, if the binding makes tensors cross memory spaces.
void warn_of_fallback(const tn_context *context, const struct binding *binding,
                      const struct target *target);

// Whether two bindings that fit the same inputs compute the same outputs, by the same kernel.
bool bindings_agree(const struct binding *a, const struct binding *b);
// Adds a tn_candidate_info for each of the op's kernels.
tn_status binding_explain(tn_context *context, const struct request *request, tn_list *list);

bool is_binding(const struct deferred_ref *ref);

static inline struct binding *binding_retain(struct binding *binding) {
  deferred_retain(&binding->ref);
  return binding;
}

static inline void binding_release(struct binding *binding) {
  if (binding) {
    deferred_release(binding->runtime, &binding->ref);
  }
}

// Whether the context's registry would still choose it.
bool binding_is_current(tn_context *context, struct binding *binding);

enum fit {
  FIT_NOT,
  FIT_SHAPES, // types and shapes agree, but strides, constants or the values that it read do not
  FIT_EXACTLY
};

// How well the inputs, as many as it was made with, fit. One that is constant fits a binding that
// did not count on that.
tn_status binding_fit(tn_context *context, const struct binding *binding,
                      const struct argument *inputs, enum fit *out_fit);

// Runs it on inputs that fit exactly; a shape-only one may be null. New outputs go to no scope.
tn_status binding_run(tn_context *context, struct binding *binding, tn_tensor *const *inputs,
                      tn_tensor **outputs);
// What a kernel's `run` comes to. One that was told to stop has failed, whatever it returned.
tn_status kernel_status(tn_context *context, tn_status returned);
// Adds the call, the backend and the plugin to a kernel's failure.
tn_status binding_failure(const struct binding *binding, tn_status status);

// For choose.c.
tn_status binding_new(tn_context *context, const struct setting *setting,
                      struct binding **out_binding);
tn_status binding_prepare(struct binding *binding, tn_context *context, struct module *module,
                          struct instance *instance, const tn_kernel_def *kernel,
                          const struct request *request, const tn_region *region);

// A dense tensor in host memory with the same values; the caller releases it.
tn_status value_on_host(tn_context *context, tn_tensor *tensor, tn_tensor **out_tensor,
                        const void **out_data);

#endif
