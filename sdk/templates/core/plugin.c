// A backend with a kernel for each core op. Tenon decomposes the other ops into these.
#include "backend.h"

// All the standard types but uint64. An op's schema may allow fewer.
static const tn_dtype types[] = {TN_FLOAT32, TN_FLOAT64, TN_FLOAT16, TN_BFLOAT16, TN_INT8,
                                 TN_INT16,   TN_INT32,   TN_INT64,   TN_UINT8,    TN_UINT16,
                                 TN_UINT32,  TN_BOOL,    0};

// clang-format off
#define KERNEL(name, ...) TN_KERNEL(.op = (name), .backend = "@NAME@", .types = types, __VA_ARGS__)
#define FUNCTION(name, f) KERNEL(name, .run = run_function, .data = (double (*[])(double)){f})
#define OPERATION(name, how) KERNEL(name, .run = run_operation, .data = (void *)&(how))
#define REDUCTION(name, how) \
  KERNEL(name, .prepare = prepare_reduce, .run = run_reduce, .data = (void *)&(how))

static const tn_kernel_def kernels[] = {
    OPERATION("Add", op_add),
    OPERATION("Sub", op_subtract),
    OPERATION("Mul", op_multiply),
    KERNEL("Div", .run = run_div),
    KERNEL("Mod", .run = run_mod),
    OPERATION("Pow", op_power),
    OPERATION("Min", op_min),
    OPERATION("Max", op_max),
    OPERATION("Equal", op_equal),
    OPERATION("Less", op_less),
    KERNEL("Where", .run = run_where),
    FUNCTION("Floor", floor),
    FUNCTION("Sqrt", sqrt),
    FUNCTION("Exp", exp),
    FUNCTION("Log", log),
    FUNCTION("Erf", erf),
    FUNCTION("Sin", sin),
    FUNCTION("Cos", cos),
    FUNCTION("Tanh", tanh),
    KERNEL("MatMul", .flags = TN_KERNEL_STRIDED, .run = run_matmul),
    REDUCTION("ReduceSum", op_add),
    REDUCTION("ReduceMax", op_max),
    KERNEL("Concat", .revision = 1, .run = run_concat),
    KERNEL("ScatterND", .traits = TN_KERNEL_TRAIT_UPDATES, .prepare = prepare_scatter,
           .run = run_scatter),
    // Revision 1 brings the narrow types.
    TN_KERNEL(.op = "Gather", .backend = "@NAME@", .revision = 1, .run = run_gather),
    TN_KERNEL(.op = "Cast", .backend = "@NAME@", .revision = 1, .prepare = prepare_cast,
              .run = run_cast),
};
// clang-format on

// It serves only those who name it. Without that trait, the backend of highest priority is the
// default, and others fall back in that order. onednn's is 100.
static const tn_backend_def backends[] = {
    TN_BACKEND(.name = "@NAME@", .priority = -100, .traits = TN_BACKEND_TRAIT_OPT_IN,
               .doc = "The core ops, in host memory"),
};

TN_PLUGIN("@NAME@", "0.1.0", TN_BACKENDS(backends), TN_KERNELS(kernels))
