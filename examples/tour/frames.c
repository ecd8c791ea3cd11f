// Inference on a device and post-processing on the CPU, frame after frame. The weights cross once.
#include "tour.h"

int main(int argc, char **argv) {
  (void)argc;
  tn_runtime *runtime = open_runtime(argv);
  tn_context *context = open_context(runtime, "toy");
  tn_tensor *weights = matrix(context, 2, 3, (float[]){1, 0, -1, 0, 1, 2});
  float best = 0;
  for (int frame = 1; frame <= 1000; frame++) {
    check(tn_scope_begin(context));
    tn_tensor *pixels = matrix(context, 1, 2, (float[]){(float)frame, 1});
    check(tn_context_set_backend(context, "toy"));
    tn_tensor *scores = apply(context, "Relu", apply(context, "MatMul", pixels, weights), NULL);
    check(tn_context_set_backend(context, "reference"));
    best = first_value(apply(context, "ReduceMax", scores, NULL));
    check(tn_scope_end(context));
  }
  printf("the last frame scores %g\n", best);
  print_spaces(runtime);
  tn_tensor_release(weights);
  close_all(runtime, context);
  return 0;
}
