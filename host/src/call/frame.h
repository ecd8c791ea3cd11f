// The host table's functions that depend on the callback in progress.
#ifndef CALL_FRAME_H
#define CALL_FRAME_H

#include "call/signature.h"

// The call of a module's callback. `instance` is null for `infer`.
tn_call call_of(const struct signature *signature, const struct module *module,
                const struct instance *instance, uint32_t threads);

// For a function of a schema that only answers a question about a call.
void frame_for_query(struct frame *frame, tn_context *context, const struct schema *schema,
                     struct signature *signature);

// Let go of a running kernel's stream and backend while the host works for it. Both accept null.
void frame_suspend(struct frame *frame);
void frame_resume(struct frame *frame);

void host_skip_input(const tn_call *call, uint32_t index);
tn_status host_allocate_output(const tn_call *call, uint32_t index, const int64_t *shape,
                               const tn_view **out_view);
int32_t host_is_cancelled(const tn_call *call);
void *host_get_native(const tn_call *call, const char *kind);

extern const tn_tensor_table tensor_table;

#endif
