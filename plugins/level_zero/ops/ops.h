// What the ops share. Preparing an op plans its launches; running any op queues them.
#ifndef LEVEL_ZERO_OPS_H
#define LEVEL_ZERO_OPS_H

#include "layout.h"
#include "modules.h"

// Where a kernel's pointer comes from. LZ_END ends the list.
typedef enum lz_source { LZ_END, LZ_NULL, LZ_INPUT, LZ_OUTPUT, LZ_SCRATCH } lz_source;

typedef struct lz_pointer {
  lz_source source;
  uint32_t index;
  int64_t offset; // in bytes
} lz_pointer;

typedef union lz_params {
  lz_map_params map;
  lz_gather_params gather;
  lz_pad_params pad;
  lz_rows_params rows;
  lz_pool_params pool;
  lz_product_params product;
} lz_params;

// One launch.
typedef struct lz_step {
  const char *source; // the name of the .cl file
  const char *name;
  tn_dtype dtype; // that picks the module's variant; 0 for a module that has one
  uint32_t group_bits;
  uint32_t groups;
  lz_params params;
  size_t params_size;
  lz_pointer pointers[LZ_MAX_POINTERS];
  bool takes_alarm; // after its pointers: a null one, unless there is a cause
  lz_cause cause;
} lz_step;

// The pointer to an input or an output; a null one if that is absent or empty.
lz_pointer lz_input(const tn_call *call, uint32_t index);
lz_pointer lz_output(const tn_call *call, uint32_t index);

// Adds a launch to the call's plan, and builds its module if need be.
tn_status lz_add_step(tn_call *call, const lz_step *step);
// The same for one work-item to each of `count` elements.
tn_status lz_add_map(tn_call *call, lz_step *step, int64_t count);

typedef tn_status (*lz_planner)(tn_call *call, lz_op op);

// A kernel's `data`.
typedef struct lz_recipe {
  lz_planner plan;
  lz_op op;
} lz_recipe;

tn_status lz_prepare_with(tn_call *call, const lz_recipe *recipe);
tn_status lz_prepare(tn_call *call);
tn_status lz_run(const tn_call *call);

#define LZ_KERNEL(op_name, planner, code, ...)                                                     \
  TN_KERNEL(.op = (op_name), .backend = LZ_BACKEND, .prepare = lz_prepare, .run = lz_run,          \
            .destroy = tn_free_state, .data = (void *)&(const lz_recipe){planner, code},           \
            __VA_ARGS__)
#define LZ_STRIDED .flags = TN_KERNEL_STRIDED
#define LZ_DENSE .flags = 0
#define LZ_FLOATS .types = TN_TYPES(TN_FLOAT32, TN_FLOAT16)

extern const tn_manifest lz_elementwise, lz_movement, lz_products, lz_rows, lz_pools;
extern const tn_claim_def lz_fusion;

// A call's or a node's op and attributes.
typedef struct lz_operation {
  const char *op;
  const tn_attr *const *attrs;
  uint32_t attr_count;
} lz_operation;

#define LZ_OPERATION(owner) ((lz_operation){(owner)->op, (owner)->attrs, (owner)->attr_count})

// elementwise.c: what a unary op computes. Clip's bounds are left open.
lz_function lz_function_of(lz_operation operation);

#define LZ_ABSENT UINT32_MAX

// A MatMul, Gemm or Conv with what is fused into it. The numbers index the call's inputs.
typedef struct lz_product {
  lz_operation operation;
  uint32_t first;
  uint32_t second;
  uint32_t own_bias; // its third input
  uint32_t bias;     // an addend that broadcasts, where it has none of its own
  uint32_t residual; // a dense addend of the result's shape
  lz_function activation;
} lz_product;

// product.c
tn_status lz_plan_product(tn_call *call, const lz_product *product);

#endif
