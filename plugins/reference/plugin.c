// The manifest of the reference plugin: the standard ops, and a plain C backend that runs them.
#include "reference.h"

extern const tn_manifest ref_binary, ref_cache, ref_cast, ref_concat, ref_conv, ref_detect,
    ref_gather, ref_generate, ref_lines, ref_matmul, ref_normalize, ref_pad, ref_pool, ref_quantize,
    ref_reduce, ref_reshape, ref_resize, ref_slice, ref_unary;

static const tn_manifest *const parts[] = {
    &ref_binary,    &ref_cache,  &ref_cast,     &ref_concat,   &ref_conv,
    &ref_detect,    &ref_gather, &ref_generate, &ref_lines,    &ref_matmul,
    &ref_normalize, &ref_pad,    &ref_pool,     &ref_quantize, &ref_reduce,
    &ref_reshape,   &ref_resize, &ref_slice,    &ref_unary,    NULL};

static const tn_backend_def backends[] = {
    TN_BACKEND(
            .name = "reference", .priority = -1000, .traits = TN_BACKEND_TRAIT_ORACLE,
            .doc =
                "Plain C kernels for every standard op: the oracle, and the CPU's last fallback"),
};

TN_PLUGIN("reference", TENON_VERSION, TN_BACKENDS(backends), .parts = parts)
