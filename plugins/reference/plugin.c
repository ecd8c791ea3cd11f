// The manifest of the reference plugin: the standard ops, and a plain C backend that runs them.
#define TN_NEEDS_ABI "1.1"
#include "random.h"

// clang-format off
#define PARTS(X) \
  X(ref_activations) X(ref_attention) X(ref_binary) X(ref_cache) X(ref_cast) X(ref_concat) \
  X(ref_conv) X(ref_detect) X(ref_determinant) X(ref_einsum) X(ref_fourier) X(ref_gather) \
  X(ref_generate) X(ref_gguf) X(ref_grids) X(ref_indexing) X(ref_lines) X(ref_losses) \
  X(ref_matmul) X(ref_movement) X(ref_normalizations) X(ref_normalize) X(ref_packing) X(ref_pad) \
  X(ref_pool) X(ref_quantize) X(ref_quantized) X(ref_random) X(ref_recurrent) X(ref_reduce) \
  X(ref_reductions) X(ref_regions) X(ref_reshape) X(ref_resize) X(ref_rotary) X(ref_select) \
  X(ref_signals) X(ref_slice) X(ref_state) X(ref_unary) X(contrib_attention) X(contrib_blocks) \
  X(contrib_decoding) X(contrib_embedding) X(contrib_fused) X(contrib_integers) \
  X(contrib_normalizations) X(contrib_qlinear)
// clang-format on
#define DECLARATION(part) extern const tn_manifest part;
#define ADDRESS(part) &(part),

PARTS(DECLARATION)
static const tn_manifest *const parts[] = {PARTS(ADDRESS) NULL};

static const tn_backend_def backends[] = {
    TN_BACKEND(
            .name = "reference", .priority = -1000, .traits = TN_BACKEND_TRAIT_ORACLE,
            .doc =
                "Plain C kernels for every standard op: the oracle, and the CPU's last fallback"),
};

TN_PLUGIN("reference", TENON_VERSION, TN_BACKENDS(backends), .parts = parts,
          .start = ref_start_random, .stop = ref_stop_random)
