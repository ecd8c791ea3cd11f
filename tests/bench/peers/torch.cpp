// Times a one-element addition through libtorch's dispatcher, in inference mode.
#include "../timing.h"

#include <ATen/core/Tensor.h>
#include <ATen/ops/add.h>
#include <ATen/ops/full.h>
#include <c10/core/InferenceMode.h>

int main() {
  const c10::InferenceMode inference;
  const at::Tensor a = at::full({1}, FIRST_TERM, at::kFloat);
  const at::Tensor b = at::full({1}, SECOND_TERM, at::kFloat);
  at::Tensor sum = at::full({1}, 0, at::kFloat);
  double handle = 0;
  TIME_CALLS(handle, at::add_out(sum, a, b));
  check_sum(sum.item<float>());
  printf("{\"handle\": %f}\n", handle);
}
