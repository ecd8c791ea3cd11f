// The unary ops that can be fused into a product.

INLINE real logistic(real x) {
  return 1 / (1 + exp(-x));
}

INLINE real clip(real x, real low, real high) {
  const real raised = x < low ? low : x;
  return raised > high ? high : raised;
}

INLINE real activate(gpu_function function, real x) {
  switch (function.op) {
  case GPU_RELU:
    return x < 0 ? 0 : x;
  case GPU_LEAKY_RELU:
    return x < 0 ? function.alpha * x : x;
  case GPU_CLIP:
    return clip(x, function.alpha, function.beta);
  case GPU_ELU:
    return x < 0 ? function.alpha * expm1(x) : x;
  case GPU_SIGMOID:
    return logistic(x);
  case GPU_TANH:
    return tanh(x);
  case GPU_HARD_SIGMOID:
    return clip(function.alpha * x + function.beta, 0, 1);
  case GPU_HARD_SWISH:
    return x * clip((x + 3) / 6, 0, 1);
  // Both forms of Gelu are rearranged, so that a negative x does not cancel against 1.
  case GPU_GELU:
    return REAL(0.5) * x * erfc(x * REAL(-0.70710678118654752));
  case GPU_GELU_TANH:
    return x * logistic(REAL(1.5957691216057308) * (x + REAL(0.044715) * x * x * x));
  default:
    return x;
  }
}
