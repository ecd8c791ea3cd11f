// A kernel in C++: Softmax along the last axis, in place of the reference's.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <tenon/plugin.hpp>

namespace {

class Softmax {
public:
  explicit Softmax(const tn_call &call) {
    const tn_view &x = *call.inputs[0];
    const int64_t axis = tn_attr_int(&call, "axis");
    if (axis != -1 && axis + 1 != x.rank) {
      throw tenon::declined("axis " + std::to_string(axis) + " is not the last");
    }
    width_ = x.shape[x.rank - 1];
  }

  void run(const tn_call &call) const {
    const int64_t rows = call.inputs[0]->count / width_;
    tenon::parallel_for(call, rows, 4096 / width_, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; row++) {
        run_row(tn_in(&call, 0, float) + row * width_, tn_out(&call, 0, float) + row * width_);
      }
    });
  }

private:
  void run_row(const float *x, float *y) const {
    const float largest = *std::max_element(x, x + width_);
    std::transform(x, x + width_, y, [=](float value) { return std::exp(value - largest); });
    const double sum = std::accumulate(y, y + width_, 0.0);
    std::transform(y, y + width_, y, [=](float value) { return float(value / sum); });
  }

  int64_t width_;
};

void describe(tn_manifest &manifest) {
  static const tn_dtype types[] = {TN_FLOAT32, 0};
  static const tn_kernel_def kernels[] = {
      tenon::kernel<Softmax>("Softmax", "reference", types, TN_OVERRIDE_PRIORITY)};
  manifest.kernels = kernels;
  manifest.kernel_count = TN_COUNT(kernels);
}

} // namespace

TN_CXX_PLUGIN("softmax_cpp", "1.0", describe)
