// What the ops share. Preparing an op plans its launches; running any op queues them.
#ifndef GPU_OPS_H
#define GPU_OPS_H

#include "alarm.h"
#include "layout.h"
#include "replay.h"

#include <tenon/sdk/graph.h>

enum {
  GPU_BLOCK_BITS = 2, // of GPU_BLOCK
  GPU_SIDE_BITS = 4   // of the work-items along a side of the largest tile
};

// Where a kernel's pointer comes from. GPU_END ends the list.
typedef enum gpu_source { GPU_END, GPU_NULL, GPU_INPUT, GPU_OUTPUT, GPU_SCRATCH } gpu_source;

typedef struct gpu_pointer {
  gpu_source source;
  uint32_t index;
  int64_t offset; // in bytes
} gpu_pointer;

typedef union gpu_params {
  gpu_map_params map;
  gpu_chain_params chain;
  gpu_gather_params gather;
  gpu_scatter_params scatter;
  gpu_pad_params pad;
  gpu_rows_params rows;
  gpu_pool_params pool;
  gpu_product_params product;
  gpu_attention_params attention;
  gpu_append_params append;
  gpu_rotary_params rotary;
  gpu_range_params range;
} gpu_params;
_Static_assert(sizeof(gpu_params) <= GPU_MAX_PARAMS, "a tape has room for any launch");

// One launch.
typedef struct gpu_step {
  const char *source; // the name of the .cl file
  const char *name;
  tn_dtype dtype; // that picks the module's variant; 0 for a module that has one
  uint32_t group_bits;
  uint32_t groups;
  gpu_params params;
  size_t params_size;
  gpu_pointer pointers[GPU_MAX_POINTERS];
  bool takes_alarm; // after its pointers: a null one, unless there is a cause
  gpu_cause cause;
  bool is_copy; // from its first pointer to its second, so needless where they are one
} gpu_step;

// The pointer to an input or an output; a null one if that is absent or empty.
gpu_pointer gpu_input(const tn_call *call, uint32_t index);
gpu_pointer gpu_output(const tn_call *call, uint32_t index);

// The logarithm of the largest work-group that the call's plan may use.
uint32_t gpu_group_bits(const tn_call *call);
// Adds a launch to the call's plan, and builds its module if need be.
tn_status gpu_add_step(tn_call *call, const gpu_step *step);
// The same for one work-item to each of `count` elements.
tn_status gpu_add_map(tn_call *call, gpu_step *step, int64_t count);

typedef tn_status (*gpu_planner)(tn_call *call, gpu_op op);

// A kernel's `data`.
typedef struct gpu_recipe {
  gpu_planner plan;
  gpu_op op;
} gpu_recipe;

tn_status gpu_prepare_with(tn_call *call, const gpu_recipe *recipe);
tn_status gpu_prepare(tn_call *call);
tn_status gpu_run(const tn_call *call);

#define GPU_KERNEL(op_name, planner, code, ...)                                                    \
  TN_KERNEL(.op = (op_name), .backend = GPU_BACKEND, .prepare = gpu_prepare, .run = gpu_run,       \
            .destroy = tn_free_state, .data = (void *)&(const gpu_recipe){planner, code},          \
            __VA_ARGS__)
#define GPU_STRIDED .flags = TN_KERNEL_STRIDED
#define GPU_DENSE .flags = 0
#define GPU_FLOATS .types = TN_TYPES(TN_FLOAT32, TN_FLOAT16)
#define GPU_INTEGERS TN_INT8, TN_INT16, TN_INT32, TN_INT64, TN_UINT8, TN_UINT16, TN_UINT32

// A call's or a node's op and attributes.
typedef struct gpu_operation {
  const char *op;
  const tn_attr *const *attrs;
  uint32_t attr_count;
} gpu_operation;

#define GPU_OPERATION(owner) ((gpu_operation){(owner)->op, (owner)->attrs, (owner)->attr_count})

// elementwise.c: what a unary op computes. Clip's bounds are left open.
gpu_function gpu_function_of(gpu_operation operation);
// What an op of two inputs computes; GPU_IDENTITY for any other.
gpu_op gpu_binary_op_of(const char *name);
// The gpu_type of a view. It declines a type that has none.
tn_status gpu_type_of(const tn_call *call, const tn_view *view, uint32_t *out_type);

#define GPU_ABSENT UINT32_MAX

// Which of a region's inputs a value is; GPU_ABSENT for -1.
static inline uint32_t gpu_region_input(const tn_call *call, int32_t value) {
  return (uint32_t)tn_find_value(call->region->inputs, call->input_count, value);
}

// A MatMul, Gemm or Conv with what is fused into it. The numbers index the call's inputs.
typedef struct gpu_product {
  gpu_operation operation;
  uint32_t first;
  uint32_t second;
  uint32_t own_bias; // its third input
  uint32_t bias;     // an addend that broadcasts, where it has none of its own
  uint32_t residual; // a dense addend of the result's shape
  gpu_function activation;
} gpu_product;

// The tags of regions.
enum { GPU_PRODUCT_REGION, GPU_CHAIN_REGION, GPU_ATTENTION_REGION };

// attention.c
tn_status gpu_claim_attention(const tn_offer *offer);
tn_status gpu_plan_attention(tn_call *call, gpu_op op);

// chains.c
tn_status gpu_claim_chains(const tn_offer *offer);
tn_status gpu_plan_chain(tn_call *call, gpu_op op);

// fusion.c: the value of a constant with one element.
tn_status gpu_read_scalar(const tn_call *call, const tn_view *scalar, float *out_value);

// product.c
tn_status gpu_plan_product(tn_call *call, const gpu_product *product);

#endif
