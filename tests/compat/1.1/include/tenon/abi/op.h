// Op schemas: what a call must look like, and what it yields.
#ifndef TENON_ABI_OP_H
#define TENON_ABI_OP_H

#include <tenon/abi/kernel.h>

enum {
  TN_PORT_OPTIONAL = 1 << 0,
  TN_PORT_VARIADIC = 1 << 1,   // the last port only: one or more, or any number if also optional
  TN_PORT_WRITE = 1 << 2,      // an input that the op updates in place
  TN_PORT_SHAPE_ONLY = 1 << 3, // an input whose values are never read
  TN_PORT_VALUE = 1 << 4,      // an input whose values `infer` reads: always dense, on the host
  TN_PORT_DENSE = 1 << 5       // a view op's first input, to be made dense before `infer`
};

// Since ABI 1.1. Types that a port, or choices that an attribute, has had only since a revision of
// its op. A call that uses one passes older kernels and claim hooks by, even where `types` or
// `choices` is null. Those two lists stay as they were.
typedef struct tn_addition {
  uint32_t size;
  uint32_t revision;
  const tn_dtype *types; // of a port, ended by 0
  const char *choices;   // of an attribute
} tn_addition;

// An input or an output.
typedef struct tn_port {
  uint32_t size;
  uint32_t flags;
  const char *name;
  const tn_dtype *types; // ended by 0; null allows all
  uint32_t group;        // inputs of one nonzero group, such as 'T', must have the same type
  uint32_t revision;     // of the op, that added this port
  // Since ABI 1.1. An output's additions apply to the type that `infer` gives it.
  const tn_addition *additions;
  uint32_t addition_count;
  // Of an output that is an input with a small part changed: TN_UPDATES(that input's index). The
  // two may then be one memory, for a kernel with TN_KERNEL_TRAIT_UPDATES.
  uint32_t updates;
  // Optional, of an input. Tells `tenon check` which values are valid: a shape, a range, or both,
  // as in "[..., N] 0 to N-1". A name stands for one size throughout the op. Calls are not held to
  // it.
  const char *hint;
} tn_port;

#define TN_UPDATES(input) ((input) + 1)

// Flags of an attribute. They share no value with its types, so that a mix-up is refused.
enum {
  TN_ATTR_REQUIRED = 1 << 8,
  TN_ATTR_NO_DEFAULT = 1 << 9 // when not given, its slot in the call is null
};

// An attribute, with its default in the field that `type` names. Tensors, and lists of floats or
// strings, have no default, nor has a string or a list that is null.
typedef struct tn_attr_def {
  uint32_t size;
  uint32_t type;
  const char *name;
  uint32_t flags;
  uint32_t revision; // of the op, that added this attribute
  int64_t i;
  double f;
  const char *s;
  const int64_t *ints;
  int64_t count;
  const char *choices; // of a string, or each of a list, such as "none|tanh"; null allows any
  const tn_addition *additions; // since ABI 1.1
  uint64_t addition_count;
  const char *hint; // since ABI 1.1: as a port's, where the shape of a list is its length
} tn_attr_def;

enum {
  TN_OP_IMPURE = 1 << 0, // has effects, or varies from run to run: never folded, moved or dropped
  // Its outputs are views of its first input. `infer` sets them with `set_view`; it has no kernel.
  TN_OP_VIEW = 1 << 1,
  // Its outputs' sizes depend on the data. `infer` gives -1 for such sizes, and the kernel gets
  // each output from `allocate_output`.
  TN_OP_DYNAMIC = 1 << 2
};

// Since ABI 1.1. Unlike flags, traits may change from one build to the next, and a host ignores
// those that it does not know.
enum {
  // It gives way to another plugin's definition of its name, and comes back when that goes. Of
  // two that yield, the one whose plugin's name sorts first is in force.
  TN_OP_TRAIT_YIELDS = 1 << 0,
  TN_OP_TRAIT_CORE = 1 << 1, // decompositions end in it, so every backend should have a kernel
  // It unpacks compact values, so it and its pieces are never folded where that would enlarge them.
  TN_OP_TRAIT_UNPACKS = 1 << 2,
  // In host memory, a plan gives it float32 in place of float16, and keeps its results so.
  TN_OP_TRAIT_WIDENS_FLOAT16 = 1 << 3,
  // The rest are for the standard ops alone, and may go.
  // It is widened only if a plan has one of its inputs in float32 already. View ops are like that.
  TNI_OP_TRAIT_FOLLOWS_FLOAT32 = 1 << 4,
  // It converts its input to the type whose ONNX number is its first attribute. Plans widen by it.
  TNI_OP_TRAIT_CONVERTS = 1 << 5,
  // Its `simplify` does more than respell, so it is asked even where the backend has a kernel.
  TNI_OP_TRAIT_SIMPLIFY_SAVES_WORK = 1 << 6
};

// Since ABI 1.1. Takes the elements that a call changes in an output that `updates` an input.
typedef struct tn_footprint {
  uint32_t size;
  uint32_t output;
  // Adds `count` elements from `first` on, in dense order. Runs may overlap, and come in any order.
  void (*add)(const struct tn_footprint *footprint, int64_t first, int64_t count);
  void *frame; // the host's
} tn_footprint;

// The host copies it, with its ports and attributes. `data` stays its maker's, and must be valid as
// long as the op is there. A name without a dot is for an op of ONNX's, with ONNX's meaning.
typedef struct tn_op_def {
  uint32_t size;
  uint32_t flags;
  const char *name;
  const char *doc;
  const tn_port *inputs;
  const tn_port *outputs;
  const tn_attr_def *attrs;
  uint32_t input_count;
  uint32_t output_count;
  uint32_t attr_count;
  uint32_t revision; // starts at 0, and rises when the op takes calls that it used to refuse
  // Checks what the ports cannot express, and sets each of the call's outputs. If null, every
  // output has the first input's type and shape. Re-entrant.
  tn_status (*infer)(const tn_call *call);
  void *data;

  // Since ABI 1.1.
  uint32_t traits;
  // The least that any call needs. A standard op that came with ABI 1.1 has 1, so that a kernel
  // which was written earlier, for somebody else's op of that name, is not taken for one of its
  // own.
  uint32_t first_revision;
  // Optional. Builds the same outputs from other ops, through TN_BUILDER_TABLE, for backends that
  // lack a kernel. The call is as for `infer`, with its outputs. Returns TN_DECLINED, with a
  // reason, for a call that it does not cover. Re-entrant.
  tn_status (*decompose)(const tn_call *call);
  // Optional. The same, to put a node into its canonical spelling before backends see it. It may
  // look at the nodes that its inputs come from. It declines a node that is fine as it is.
  tn_status (*simplify)(const tn_call *call);
  // Optional, if an output `updates` an input. Tells which elements the call is going to change, so
  // that a variable can be put back after a failure; without it, a variable is copied instead. It
  // fails where the kernel would for these values. The call is as for `decompose`. Re-entrant.
  tn_status (*footprint)(const tn_call *call, const tn_footprint *footprint);
  uint64_t footprint_reads; // a bit for each input whose values it gets: dense, and on the host
  // Optional, likewise. Nonzero if the call only moves elements into that output, and computes
  // none. A CPU may then keep a float16 variable in float32, and round just the updates.
  int32_t (*only_moves)(const tn_call *call);
} tn_op_def;

#endif
