// A call that has been checked against its schema, with its outputs inferred.
#ifndef CALL_SIGNATURE_H
#define CALL_SIGNATURE_H

#include "base/text.h"
#include "call/attrs.h"
#include "call/context.h"

enum { MAX_PORTS = 1 << 16 };

// What is known of an input. The layout is null if it is absent.
struct argument {
  const struct layout *layout;
  tn_tensor *tensor; // may be null while planning, unless it is constant or its value is read
  bool constant;
};

// A call that is yet to be checked, whether from the application or from the planner. It only
// borrows its arrays.
struct request {
  const struct atom *op;
  struct setting setting;
  const struct argument *inputs;
  uint32_t input_count;
  uint32_t output_count;
  struct attrs attrs;
  bool is_planned; // so its binding may keep its constants, as the plan does
  bool stays_own;  // no kernel that counts as fallback may take it, whatever the setting
  // A bit for each output that need not be dense, if it runs in host memory (order.h).
  uint64_t orderable;
  bool follows_order; // its first input is, or is a view of, an output in an order that was asked
                      // for
};

// An input, as a signature remembers it.
struct operand {
  struct layout layout;        // as given
  struct layout kernel_layout; // as `infer` or the kernel gets it, without a run's address
  uint64_t identity;           // as identity_of gives it; the plain tag unless it is constant
  int64_t offset;              // of a constant, into its storage
  uint32_t port;               // the schema's flags
  bool present, constant;
  bool densify; // it is copied from `layout` to `kernel_layout`, which has no gaps
  bool skipped; // by the kernel's `prepare`
};

struct result {
  struct layout layout; // its key is 0 until it is set
  int64_t offset;       // of a view, in bytes
  uint32_t updates;     // as in tn_port; in a binding, only if its kernel can do that
  bool may_be_ordered;
};

// A request that has been checked against its schema, with its outputs inferred. All of it lives in
// one arena, and none of it in a plugin, so it can outlive the schema.
struct signature {
  struct arena *arena;
  const struct atom *op;
  uint32_t op_flags;
  bool has_effects;
  uint32_t revision;
  uint64_t compatibility_id;
  uint32_t given_count; // of inputs in the call; `input_count` adds the optional ones after them
  uint32_t input_count, output_count, attr_count;
  struct operand *inputs;
  struct result *outputs;
  const tn_view **input_views, **output_views;
  const tn_attr *const *attrs;
  struct attrs given_attrs;
};

// The schema's port for a slot; a variadic one serves all from its own on.
static inline const tn_port *port_at(const tn_port *ports, uint32_t count, uint32_t slot) {
  return &ports[slot < count ? slot : count - 1];
}

// Checks only the numbers of inputs and outputs.
tn_status signature_check_counts(const tn_op_def *op, uint32_t input_count, uint32_t output_count);
tn_status signature_build(struct signature *signature, struct arena *arena, tn_context *context,
                          struct schema *schema, const struct request *request);
// A region has no schema: its outputs are given.
tn_status signature_of_region(struct signature *signature, struct arena *arena, tn_context *context,
                              const struct request *request, const struct result *outputs);

// Makes the inputs look as a kernel will get them: dense, unless it takes strides.
tn_status signature_set_kernel_views(struct signature *signature, tn_context *context,
                                     const struct argument *inputs, bool strided);

// The same for one input. `tensor` is needed if it is constant.
tn_status signature_set_kernel_view(struct arena *arena, tn_context *context,
                                    struct operand *operand, tn_tensor *tensor, bool strided);

static inline tn_dtype signature_type(const struct signature *signature) {
  return signature->input_count && signature->inputs[0].present
             ? signature->inputs[0].layout.view.dtype
             : 0;
}

// Whether it was built from a request with that op, those counts and those attributes.
static inline bool signature_answers(const struct signature *signature,
                                     const struct request *request) {
  return signature->op == request->op && signature->given_count == request->input_count &&
         signature->output_count == request->output_count &&
         attrs_equal(signature->given_attrs, request->attrs);
}

// "MatMul(float32[2, 3], float32[3, 4])"
void describe_request(struct text *text, const struct request *request);
void describe_signature(struct text *text, const struct signature *signature);

// The host table's functions for `infer`.
tn_status host_set_output(const tn_call *call, uint32_t index, tn_dtype dtype, uint32_t rank,
                          const int64_t *shape);
tn_status host_set_view(const tn_call *call, uint32_t index, uint32_t rank, const int64_t *shape,
                        const int64_t *strides, int64_t offset);
tn_status host_need_revision(const tn_call *call, uint32_t revision);

#endif
