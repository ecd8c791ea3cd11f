// The functions that a proxy's definitions have.
#ifndef ISOLATION_CALLBACKS_H
#define ISOLATION_CALLBACKS_H

#include "isolation/operands.h"

// ops.c
tn_status proxy_infer(const tn_call *call);
tn_status proxy_decompose(const tn_call *call);

// kernels.c. A kernel's `data` is its own definition. The last two are a region's as well.
tn_status proxy_prepare_kernel(tn_call *call);
tn_status proxy_run(const tn_call *call);
void proxy_destroy(const tn_call *call);
// `structure` is what wire_structure wrote.
tn_status proxy_prepare_region(tn_call *call, const struct wire *structure);

// claim.c. A backend's state is its proxy_backend.
extern const tn_claim_def proxy_claim_hook;

// manifest.c. The definitions must then stay where they are.
void give_functions_to_op(struct wire_op *op);
void give_functions_to_kernel(struct wire_kernel *kernel, bool is_of_first_abi);

// Declines, by name, an op whose definition no worker can be given.
tn_status require_reachable_op(tn_runtime *runtime, const char *op);

#endif
