// The tables of activations and operators.
#include "elementwise.h"

#include <math.h>

dnn_activation dnn_activation_of(const char *op, const tn_attr *const *attrs, uint32_t attr_count) {
  const float alpha = (float)tn_attr_or_zero(tn_find_attr(attrs, attr_count, "alpha"))->f;
  const float beta = (float)tn_attr_or_zero(tn_find_attr(attrs, attr_count, "beta"))->f;
  const tn_attr *approximate = tn_find_attr(attrs, attr_count, "approximate");
  const int uses_tanh = approximate && strcmp(approximate->s, "tanh") == 0;
  const struct {
    const char *op;
    dnn_activation activation;
  } table[] = {
      {"Relu", {DNN_CLAMP, 0, INFINITY}},    {"Clip", {DNN_CLAMP, -INFINITY, INFINITY}},
      {"LeakyRelu", {DNN_LEAKY, alpha, 0}},  {"Gelu", {uses_tanh ? DNN_GELU_TANH : DNN_GELU, 0, 0}},
      {"Sigmoid", {DNN_SIGMOID, 0, 0}},      {"HardSigmoid", {DNN_HARD_SIGMOID, alpha, beta}},
      {"HardSwish", {DNN_HARD_SWISH, 0, 0}},
  };
  for (uint32_t i = 0; i < TN_COUNT(table); i++) {
    if (strcmp(op, table[i].op) == 0) {
      return table[i].activation;
    }
  }
  return (dnn_activation){DNN_IDENTITY, 0, 0};
}

void dnn_set_bounds(dnn_activation *activation, const tn_view *low, const tn_view *high) {
  activation->a = low ? *(const float *)low->data : activation->a;
  activation->b = high ? *(const float *)high->data : activation->b;
}

dnn_operator dnn_operator_of(const char *op) {
  static const char *const names[] = {
      [DNN_ADD] = "Add", [DNN_SUB] = "Sub", [DNN_MUL] = "Mul", [DNN_DIV] = "Div"};
  for (uint32_t i = 0; i < TN_COUNT(names); i++) {
    if (strcmp(op, names[i]) == 0) {
      return (dnn_operator)i;
    }
  }
  return DNN_PRELU;
}
