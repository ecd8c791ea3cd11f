// A plugin of 1.0, in C++.
#include <tenon/plugin.hpp>

namespace {

class Neg {
public:
  explicit Neg(const tn_call &call) : count_(call.inputs[0]->count) {
    tn_attr fallback = tenon::sized<tn_attr>();
    tenon::check(call.host, call.host->get_flag(call.host, "call.fallback", &fallback));
    if (count_ == 7) {
      throw tenon::declined("seven is unlucky");
    }
  }

  void run(const tn_call &call) const {
    tenon::parallel_for(call, count_, 1, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; i++) {
        tn_out(&call, 0, float)[i] = -tn_in(&call, 0, float)[i];
      }
    });
  }

private:
  int64_t count_;
};

tn_status start(tn_plugin_call *call) {
  return tenon::guard(call->host, [call] {
    if (call->host->abi_major != 1) {
      throw tenon::error(TN_UNSUPPORTED, "the host is of another age");
    }
  });
}

void describe(tn_manifest &manifest) {
  static const tn_dtype types[] = {TN_FLOAT32, 0};
  static const tn_kernel_def kernels[] = {
      tenon::kernel<Neg>("Neg", "reference", types, TN_OVERRIDE_PRIORITY)};
  manifest.start = start;
  manifest.kernels = kernels;
  manifest.kernel_count = TN_COUNT(kernels);
}

} // namespace

TN_CXX_PLUGIN("frozen_neg", "1.0", describe)
