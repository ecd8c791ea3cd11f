// The kinds of region that the backend claims, and what they share.
#ifndef ONEDNN_FUSION_FUSION_H
#define ONEDNN_FUSION_FUSION_H

#include "backend.h"
#include "elementwise.h"

#include <tenon/sdk/match.h>

extern const tn_claim_def dnn_claim_hook;

// A region's tag.
enum { DNN_REGION_ATTENTION, DNN_REGION_DENSE, DNN_REGION_IMAGES };

// A region's state starts with a pointer to its kind.
typedef struct dnn_region_kind {
  tn_status (*prepare)(tn_call *call);
  tn_status (*run)(const tn_call *call);
  void (*destroy)(const tn_call *call);
} dnn_region_kind;

extern const dnn_region_kind dnn_attention_region;
extern const dnn_region_kind dnn_dense_region;
extern const dnn_region_kind dnn_images_region;

// Whether such a region ends at the node.
int dnn_match_attention(const tn_graph_view *graph, uint32_t node, tn_match *out_match);
int dnn_match_dense(const tn_graph_view *graph, uint32_t node, tn_match *out_match);
// Claims every network of convolutions.
tn_status dnn_claim_images(const tn_offer *offer);

// The endings that products and convolutions take into their last pass, and the slots that they
// fill. A pattern's own slots start at DNN_OWN_SLOT.
enum { DNN_ACTIVATED = 1, DNN_RESIDUAL, DNN_OWN_SLOT };

#define DNN_ENDING(pattern)                                                                        \
  TN_MATCH(DNN_ACTIVATIONS, .flags = TN_MATCH_OPTIONAL, .slot = DNN_ACTIVATED,                     \
           .accept = dnn_has_fixed_parameters,                                                     \
           TN_FROM(TN_MATCH("Add", .flags = TN_MATCH_OPTIONAL | TN_MATCH_COMMUTES,                 \
                            .accept = dnn_adds_equals, TN_FROM(pattern, TN_ANY(DNN_RESIDUAL)))))

// Conditions on a value: it is float32 and not empty; all but the first input of its node are
// float32 constants; both inputs of its node have its shape.
int dnn_is_floats(const tn_graph_view *graph, int32_t value);
int dnn_has_fixed_parameters(const tn_graph_view *graph, int32_t value);
int dnn_adds_equals(const tn_graph_view *graph, int32_t value);

// The axis of its input that becomes `axis` of a Transpose node's output.
uint32_t dnn_transposed_axis(const tn_node *node, uint32_t rank, uint32_t axis);

// For `prepare`: which input of the call a value is, or -1; and that input, or null.
int32_t dnn_input_slot(const tn_call *call, int32_t value);
const tn_view *dnn_input_view(const tn_call *call, int32_t value);
// For `prepare`: the activation that makes a value; the identity for -1.
dnn_activation dnn_fused_activation(const tn_call *call, int32_t value);

// For `run`: the input in a slot; null for -1.
static inline const float *dnn_optional_input(const tn_call *call, int32_t slot) {
  return slot < 0 ? NULL : tn_in(call, slot, float);
}

#endif
