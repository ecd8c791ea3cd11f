// Decompositions of the matrix products.
#include "pieces.h"

static int32_t operand(const tn_call *call, uint32_t input, const char *transposes) {
  const int32_t x = pieces_wide(call, input);
  return tn_attr_int(call, transposes) ? pieces_flip_matrices(call, x) : x;
}

static int32_t scaled(const tn_call *call, int32_t value, tn_dtype dtype, double factor) {
  return pieces_scale(call, CAST(value, dtype), factor);
}

static int32_t gemm(const tn_call *call) {
  const double alpha = tn_attr_float(call, "alpha");
  const double beta = tn_input(call, 2) ? tn_attr_float(call, "beta") : 0;
  const int32_t product = OP("MatMul", operand(call, 0, "transA"), operand(call, 1, "transB"));
  const bool scales_integers =
      !is_real(call->inputs[0]) && (alpha != 1 || (beta != 1 && beta != 0));
  const tn_dtype dtype = scales_integers ? TN_FLOAT64 : tn_build_type_of(call, product);
  const int32_t y = scaled(call, product, dtype, alpha);
  return beta == 0 ? y : OP("Add", y, scaled(call, 2, dtype, beta));
}

static int32_t centred(const tn_call *call, int32_t side) {
  const tn_view *zero = tn_input(call, 2 + side);
  const int32_t x = tn_build_cast(call, side, TN_INT32);
  if (!zero) {
    return x;
  }
  int32_t offset = tn_build_cast(call, 2 + side, TN_INT32);
  if (zero->count == 1) {
    offset = pieces_reshape(call, offset, NULL, 0);
  } else if (side == 0 && zero->rank == 1) {
    offset = RESHAPE(offset, zero->count, 1);
  }
  return OP("Sub", x, offset);
}

static int32_t matmul_integer(const tn_call *call) {
  return OP("MatMul", centred(call, 0), centred(call, 1));
}

const decomposition ref_product_pieces[] = {{"Gemm", gemm}, {"MatMulInteger", matmul_integer}, {0}};
