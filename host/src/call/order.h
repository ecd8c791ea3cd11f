// Lets a plan's values lie in memory in another order than row-major, as channels-last images do.
#ifndef CALL_ORDER_H
#define CALL_ORDER_H

#include "call/signature.h"

tn_status host_ask_order(const tn_call *call, uint32_t index, const uint32_t *order);
tn_status host_make_dense(const tn_call *call, uint32_t index);
// Undoes what a `prepare` asked for, before the next kernel gets the signature.
tn_status order_forget(struct signature *signature);

// For a view op that only gives its dense input another shape. If strides can describe the result,
// the input is not copied. Otherwise the copy may keep the order that the input's axes have.
tn_status order_reshape(struct signature *signature, const struct request *request);

#endif
