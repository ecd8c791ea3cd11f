// The manifest of the onednn plugin.
#define TN_NEEDS_ABI "1.1"
#include "kernels/kernel.h"
#include "region.h"

static const tn_backend_def backends[] = {
    TN_BACKEND(.name = DNN_BACKEND, .priority = 100,
               .doc = "The CPU, on oneDNN and on vector code for fused layers.",
               .start = dnn_backend_start, .stop = dnn_backend_stop, .claim = &dnn_claim_hook,
               .get_native = dnn_backend_native),
};

static const tn_flag_def flags[] = {
    TN_FLAG(.name = DNN_BFLOAT16_FLAG, .type = TN_FLAG_BOOL, .value = "false",
            .doc = "Rounds the operands of float32 products and convolutions to bfloat16: faster, "
                   "with errors of about 1%. Needs avx512_bf16."),
    TN_FLAG(.name = DNN_LIBRARY_ONLY_FLAG, .type = TN_FLAG_BOOL, .value = "false",
            .doc = "Runs every product and convolution on oneDNN, but for windows that it gets "
                   "wrong: very long ones, and those that can miss the input."),
    TN_FLAG(.name = DNN_PACK_ALL_FLAG, .type = TN_FLAG_BOOL, .value = "false",
            .doc = "Keeps a packed copy even of large weights that meet many rows: a few percent "
                   "faster, for up to twice the memory."),
};

static const tn_manifest *const parts[] = {
    &dnn_activation_part, &dnn_attention_part, &dnn_binary_part,
    &dnn_blocks_part,     &dnn_conv_part,      &dnn_gather_part,
    &dnn_integer_part,    &dnn_linear_part,    &dnn_lines_part,
    &dnn_lrn_part,        &dnn_matmul_part,    &dnn_normalize_part,
    &dnn_quantize_part,   &dnn_reduce_part,    &dnn_resize_part,
    &dnn_rotary_part,     &dnn_unary_part,     NULL};

TN_PLUGIN("onednn", TENON_VERSION, TN_BACKENDS(backends), TN_FLAGS(flags), .parts = parts)
