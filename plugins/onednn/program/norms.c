// Works out a BatchNormalization's factor and shift for each channel.
#include "program/compiler.h"

#include <math.h>

// The places of the step. The node's inputs have their own slots.
enum { EARLIER_BIAS, GAIN, SHIFT, MEAN, VARIANCE, FACTORS, BIAS, PLACES };

typedef struct norm_step {
  int64_t channels;
  int64_t strides[FACTORS];
  double epsilon;
} norm_step;

double dnn_norm_factor(const dnn_compiler *compiler, const tn_node *norm, int64_t channel) {
  const tn_call *call = compiler->call;
  const double gain = dnn_number_at(dnn_input_view(call, norm->inputs[GAIN]), channel);
  const double variance = dnn_number_at(dnn_input_view(call, norm->inputs[VARIANCE]), channel);
  return gain / sqrt(variance + tn_attr_float(norm, "epsilon"));
}

static double term(const norm_step *step, void *const *data, int place, int64_t channel) {
  return data[place] ? ((const float *)data[place])[channel * step->strides[place]] : 0;
}

static tn_status run_terms(const tn_call *call, const void *state, void *const *data) {
  (void)call;
  const norm_step *step = state;
  float *factors = data[FACTORS];
  float *bias = data[BIAS];
  for (int64_t i = 0; i < step->channels; i++) {
    const double factor =
        term(step, data, GAIN, i) / sqrt(term(step, data, VARIANCE, i) + step->epsilon);
    factors[i] = (float)factor;
    if (bias) {
      const double centred = term(step, data, EARLIER_BIAS, i) - term(step, data, MEAN, i);
      bias[i] = (float)(centred * factor + term(step, data, SHIFT, i));
    }
  }
  return TN_OK;
}

static tn_status place_constant_factors(dnn_compiler *compiler, const tn_node *norm,
                                        int64_t channels, dnn_place *out_factors) {
  float *factors = NULL;
  TN_TRY(dnn_new_floats(compiler, channels, &factors));
  for (int64_t i = 0; i < channels; i++) {
    factors[i] = (float)dnn_norm_factor(compiler, norm, i);
  }
  *out_factors = dnn_owned(factors);
  return TN_OK;
}

tn_status dnn_emit_norm_terms(dnn_compiler *compiler, const tn_node *norm, dnn_place *out_factors,
                              dnn_place *inout_bias) {
  const tn_graph_view *graph = compiler->graph.view;
  norm_step state = {.channels = tn_value_view(graph, norm->inputs[GAIN])->count,
                     .strides = {[EARLIER_BIAS] = 1},
                     .epsilon = tn_attr_float(norm, "epsilon")};
  if (!inout_bias && dnn_are_constant(graph, norm, GAIN)) {
    return place_constant_factors(compiler, norm, state.channels, out_factors);
  }
  dnn_place places[PLACES] = {0};
  for (int slot = GAIN; slot <= VARIANCE; slot++) {
    const dnn_tensor operand = dnn_read(compiler, norm->inputs[slot]);
    places[slot] = operand.place;
    state.strides[slot] = operand.strides[0];
  }
  *out_factors = places[FACTORS] = dnn_new_buffer(compiler, state.channels * sizeof(float));
  if (inout_bias) {
    places[EARLIER_BIAS] = *inout_bias;
    *inout_bias = places[BIAS] = dnn_new_buffer(compiler, state.channels * sizeof(float));
  }
  dnn_step *step = NULL;
  TN_TRY(dnn_add_step(compiler, run_terms, sizeof state, places, PLACES, &step));
  memcpy(step->state, &state, sizeof state);
  return TN_OK;
}
