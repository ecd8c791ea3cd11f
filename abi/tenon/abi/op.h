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

// An input or an output.
typedef struct tn_port {
  uint32_t size;
  uint32_t flags;
  const char *name;
  const tn_dtype *types; // ended by 0; null allows all
  uint32_t group;        // inputs of one nonzero group, such as 'T', must have the same type
  uint32_t revision;     // of the op, that added this port
} tn_port;

// Flags of an attribute. They share no value with its types, so that a mix-up is refused.
enum {
  TN_ATTR_REQUIRED = 1 << 8,
  TN_ATTR_NO_DEFAULT = 1 << 9 // when not given, its slot in the call is null
};

// An attribute, with its default in the field that `type` names. Tensors and lists of floats have
// no default, nor has a string or a list that is null.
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
  const char *choices; // of a string, such as "none|tanh"; null allows any
} tn_attr_def;

enum {
  TN_OP_IMPURE = 1 << 0, // has effects, or varies from run to run: never folded, moved or dropped
  // Its outputs are views of its first input. `infer` sets them with `set_view`; it has no kernel.
  TN_OP_VIEW = 1 << 1,
  // Its outputs' sizes depend on the data. `infer` gives -1 for such sizes, and the kernel gets
  // each output from `allocate_output`.
  TN_OP_DYNAMIC = 1 << 2
};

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
} tn_op_def;

#endif
