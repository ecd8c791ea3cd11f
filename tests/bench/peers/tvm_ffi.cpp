// Times a one-element addition through TVM-FFI. Its kernel checks types and sizes, as Tenon does.
#include "../timing.h"

#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/function.h>
#include <tvm/ffi/reflection/registry.h>

namespace ffi = tvm::ffi;

struct HostMemory {
  void AllocData(DLTensor *tensor) {
    tensor->data = malloc(ffi::GetDataSize(*tensor));
  }
  void FreeData(DLTensor *tensor) {
    free(tensor->data);
  }
};

static const DLDataType float32 = {kDLFloat, 32, 1};

static ffi::Tensor make_tensor(ffi::ShapeView shape) {
  return ffi::Tensor::FromNDAlloc(HostMemory(), shape, float32, DLDevice{kDLCPU, 0});
}

static float *floats_of(ffi::TensorView tensor) {
  return static_cast<float *>(tensor.data_ptr());
}

static void add_into(ffi::TensorView a, ffi::TensorView b, ffi::TensorView sum) {
  const int64_t count = sum.numel();
  TVM_FFI_ICHECK(a.dtype() == float32 && b.dtype() == float32 && sum.dtype() == float32 &&
                 a.numel() == count && b.numel() == count);
  for (int64_t i = 0; i < count; i++) {
    floats_of(sum)[i] = floats_of(a)[i] + floats_of(b)[i];
  }
}

static ffi::Tensor add(ffi::TensorView a, ffi::TensorView b) {
  ffi::Tensor sum = make_tensor(a.shape());
  add_into(a, b, sum);
  return sum;
}

static void check_and_clear(const ffi::Tensor &sum) {
  check_sum(*floats_of(sum));
  *floats_of(sum) = 0;
}

int main() {
  ffi::reflection::GlobalDef().def("bench.add_into", add_into).def("bench.add", add);
  const ffi::Shape one = {1};
  const ffi::Tensor a = make_tensor(one);
  const ffi::Tensor b = make_tensor(one);
  ffi::Tensor sum = make_tensor(one);
  *floats_of(a) = FIRST_TERM;
  *floats_of(b) = SECOND_TERM;
  const ffi::Function function = ffi::Function::GetGlobalRequired("bench.add_into");

  double handle = 0;
  double name = 0;
  double allocating = 0;
  TIME_CALLS(handle, function(a, b, sum));
  check_and_clear(sum);
  TIME_CALLS(name, ffi::Function::GetGlobalRequired("bench.add_into")(a, b, sum));
  check_and_clear(sum);
  TIME_CALLS(allocating,
             sum = ffi::Function::GetGlobalRequired("bench.add")(a, b).cast<ffi::Tensor>());
  check_and_clear(sum);
  printf("{\"handle\": %f, \"name\": %f, \"allocating\": %f}\n", handle, name, allocating);
}
