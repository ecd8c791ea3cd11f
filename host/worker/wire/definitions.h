// What a plugin defines, on the wire. Functions stay behind: each definition says which it has.
#ifndef WIRE_DEFINITIONS_H
#define WIRE_DEFINITIONS_H

#include "codec.h"

struct wire_op {
  tn_op_def def;
  uint32_t decomposes;
};

struct wire_backend {
  tn_backend_def def;
  uint32_t has_device, has_self_test;
};

struct wire_kernel {
  tn_kernel_def def;
  uint32_t is_of_first_abi; // it was built against 1.0's headers
};

// Reading makes every list and string whole. libtenon then checks them as it does any manifest's.
struct wire_manifest {
  const char *name, *version;
  struct wire_op *ops;
  struct wire_backend *backends;
  struct wire_kernel *kernels;
  tn_flag_def *flags;
  uint32_t op_count, backend_count, kernel_count, flag_count;
  uint32_t saves_state, restores_state;
};

void wire_op(struct wire *wire, struct wire_op *op);
void wire_kernel(struct wire *wire, struct wire_kernel *kernel);
void wire_manifest(struct wire *wire, struct wire_manifest *manifest);

#endif
