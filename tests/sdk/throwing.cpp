// A plugin that throws from every place where C++ can.
#include <cstdlib>
#include <tenon/plugin.hpp>

namespace {

template <void (*Body)(const tn_call &)> struct Running {
  explicit Running(const tn_call &) {}
  void run(const tn_call &call) const {
    Body(call);
  }
};

struct Declining {
  explicit Declining(const tn_call &) {
    throw tenon::declined("not today");
  }
  void run(const tn_call &) const {}
};

void standard(const tn_call &) {
  throw std::runtime_error("thrown by run");
}

void in_a_worker(const tn_call &call) {
  tenon::parallel_for(call, 2, 1, [](int64_t, int64_t end) {
    if (end == 2) {
      throw std::range_error("thrown by the last worker");
    }
  });
}

void no_memory(const tn_call &) {
  throw std::bad_alloc();
}

void foreign(const tn_call &) {
  throw 7;
}

void from_the_host(const tn_call &call) {
  int64_t value = 0;
  tenon::check(call.host, tn_flag_int(call.host, "throwing.absent", &value));
}

template <class Kernel> tn_kernel_def instead_of(const char *op) {
  return tenon::kernel<Kernel>(op, "reference", nullptr, TN_OVERRIDE_PRIORITY);
}

void describe(tn_manifest &manifest) {
  if (std::getenv("THROW_ON_LOAD")) {
    throw std::runtime_error("thrown by describe");
  }
  static const tn_kernel_def kernels[] = {
      instead_of<Running<standard>>("Relu"),     instead_of<Running<in_a_worker>>("Abs"),
      instead_of<Running<no_memory>>("Neg"),     instead_of<Running<foreign>>("Exp"),
      instead_of<Running<from_the_host>>("Sin"), instead_of<Declining>("Cos")};
  manifest.kernels = kernels;
  manifest.kernel_count = TN_COUNT(kernels);
}

} // namespace

TN_CXX_PLUGIN("throwing", "1.0", describe)
