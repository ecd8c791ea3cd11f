// How the inputs of a call or a region get to a worker.
#ifndef ISOLATION_OPERANDS_H
#define ISOLATION_OPERANDS_H

#include "isolation/supervisor.h"

enum operand_use {
  USE_NONE,
  USE_CONSTANT, // it crosses once for each worker
  USE_SHAPE,
  USE_VALUE, // `infer` reads it
  USE_READ,
  USE_WRITE
};

// In any callback that has inputs.
enum operand_use operand_use_of(const tn_call *call, uint32_t index);

// For planning: a constant's values, and of any other only what `infer` may see. It may make
// requests, so begin the next one afterwards.
tn_status describe_operand(struct proxy *proxy, struct exchange *exchange, const tn_view *view,
                           enum operand_use use, struct wire_tensor *out_tensor);
// The same for all of a call's.
tn_status describe_operands(struct proxy *proxy, struct exchange *exchange, const tn_call *call,
                            struct wire_tensors *out_tensors);
tn_status describe_call(struct proxy *proxy, struct exchange *exchange, const tn_call *call,
                        struct wire_call *out_call);

// Of the whole shape, but with one element.
struct wire_tensor shape_stand_in(const tn_view *view);

#endif
