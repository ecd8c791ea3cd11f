// The regions that are attention.
#include "compute/attention.h"
#include "library/primitive.h"
#include "region.h"

typedef struct attention_state {
  const dnn_region_kind *kind;
  attention_shape attention;
  attention_operands inputs;
} attention_state;

static tn_status prepare(tn_call *call) {
  attention_state state = {.kind = &dnn_attention_region};
  TN_TRY(attention_of_region(call, &state.attention, &state.inputs));
  call->scratch_size = dnn_attention_scratch(call, &state.attention);
  call->implementation = dnn_own_name(call, "attention");
  return dnn_keep_state(call, &state, sizeof state, NULL);
}

static const float *optional_input(const tn_call *call, int32_t slot) {
  return slot < 0 ? NULL : tn_in(call, slot, float);
}

static tn_status run(const tn_call *call) {
  const attention_state *state = call->state;
  dnn_attention_data data = {.q = tn_in(call, state->inputs.q, float),
                             .k = tn_in(call, state->inputs.k, float),
                             .v = tn_in(call, state->inputs.v, float),
                             .mask = optional_input(call, state->inputs.mask),
                             .y = tn_out(call, 0, float),
                             .scale = 1,
                             .scratch = call->scratch};
  for (int i = 0; i < ATTENTION_FACTORS; i++) {
    const float *factor = optional_input(call, state->inputs.factors[i]);
    if (factor) {
      data.scale = state->inputs.divides[i] ? data.scale / *factor : data.scale * *factor;
    }
  }
  dnn_attention_run(call, &state->attention, &data);
  return TN_OK;
}

const dnn_region_kind dnn_attention_region = {prepare, run, tn_free_state};
