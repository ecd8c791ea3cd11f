// Matrix products: MatMul, Gemm and MatMulInteger.
#include "reference.h"

enum { TILE = 32 }; // columns of B that are widened together, and then meet every row of A

// The rows of A, or the columns of B.
typedef struct vectors {
  int64_t count;
  int64_t length;
  int64_t stride; // between vectors
  int64_t step;   // within one
} vectors;

typedef struct product {
  const tn_call *call;
  vectors sides[2];
  tn_shape batch;
  bool gemm;
  bool zero_points;
} product;

static vectors vectors_of(const tn_view *matrix, bool rows) {
  if (matrix->rank == 1) {
    return (vectors){1, matrix->shape[0], 0, matrix->strides[0]};
  }
  const int64_t height = matrix->shape[matrix->rank - 2];
  const int64_t width = matrix->shape[matrix->rank - 1];
  const int64_t *strides = matrix->strides + matrix->rank - 2;
  return rows ? (vectors){height, width, strides[0], strides[1]}
              : (vectors){width, height, strides[1], strides[0]};
}

static uint32_t batch_rank(const tn_view *view) {
  return view->rank > 2 ? view->rank - 2 : 0;
}

static tn_status check_depths(const tn_call *call, int64_t columns, int64_t rows) {
  if (columns != rows) {
    return tn_invalid(call, "the inner sizes differ: A has %lld columns, and B has %lld rows",
                      (long long)columns, (long long)rows);
  }
  return TN_OK;
}

static tn_status read_product(const tn_call *call, product *out) {
  const tn_view *a = call->inputs[0];
  const tn_view *b = call->inputs[1];
  *out = (product){.call = call, .gemm = tn_attr_of(call, "alpha") != NULL};
  out->zero_points = TN_DTYPE_BITS(a->dtype) == 8;
  TN_TRY(ref_check_min_rank(call, 0, "A", 1));
  TN_TRY(ref_check_min_rank(call, 1, "B", 1));
  out->sides[0] = vectors_of(a, !tn_attr_int(call, "transA"));
  out->sides[1] = vectors_of(b, tn_attr_int(call, "transB"));
  TN_TRY(check_depths(call, out->sides[0].length, out->sides[1].length));
  TN_TRY(tn_broadcast_with(call, &out->batch, batch_rank(a), a->shape));
  return tn_broadcast_with(call, &out->batch, batch_rank(b), b->shape);
}

static tn_shape output_shape(const product *p) {
  tn_shape shape = p->batch;
  for (int side = 0; side < 2; side++) {
    if (p->call->inputs[side]->rank > 1) {
      shape.sizes[shape.rank++] = p->sides[side].count;
    }
  }
  return shape;
}

tn_status ref_product_shape(const tn_call *call, const tn_shape *a, const tn_shape *b,
                            tn_shape *out_shape) {
  *out_shape = (tn_shape){0};
  if (a->rank == 0 || b->rank == 0) {
    return tn_invalid(call, "a scalar is no operand of a matrix product");
  }
  TN_TRY(check_depths(call, a->sizes[a->rank - 1], b->sizes[b->rank > 1 ? b->rank - 2 : 0]));
  TN_TRY(tn_broadcast_with(call, out_shape, a->rank > 2 ? a->rank - 2 : 0, a->sizes));
  TN_TRY(tn_broadcast_with(call, out_shape, b->rank > 2 ? b->rank - 2 : 0, b->sizes));
  if (a->rank > 1) {
    out_shape->sizes[out_shape->rank++] = a->sizes[a->rank - 2];
  }
  if (b->rank > 1) {
    out_shape->sizes[out_shape->rank++] = b->sizes[b->rank - 1];
  }
  return TN_OK;
}

static tn_status infer_matmul(const tn_call *call) {
  product p;
  TN_TRY(read_product(call, &p));
  const tn_shape shape = output_shape(&p);
  return ref_set_output(call, 0, p.zero_points ? TN_INT32 : call->inputs[0]->dtype, &shape);
}

static tn_status infer_gemm(const tn_call *call) {
  if (call->inputs[1]->rank != 2) {
    return tn_invalid(call, "B must have rank 2");
  }
  product p;
  TN_TRY(read_product(call, &p));
  const tn_shape shape = output_shape(&p);
  if (tn_input(call, 2) && !tn_broadcasts_to(call->inputs[2], shape.rank, shape.sizes)) {
    return tn_invalid(call, "C does not broadcast to the shape of the product");
  }
  return ref_set_output(call, 0, call->inputs[0]->dtype, &shape);
}

// One value, one for each vector, or one for each vector of each matrix.
static bool zero_point_fits(const product *p, uint32_t side) {
  const tn_view *zero = tn_input(p->call, 2 + side);
  if (!zero || zero->count == 1 || (zero->rank == 1 && zero->count == p->sides[side].count)) {
    return true;
  }
  tn_shape full = ref_shape_of(p->call->inputs[side]);
  if (full.rank < 2 || zero->rank != full.rank) {
    return false;
  }
  full.sizes[full.rank - 1 - side] = 1;
  return memcmp(zero->shape, full.sizes, full.rank * sizeof *full.sizes) == 0;
}

static tn_status infer_matmul_integer(const tn_call *call) {
  product p;
  TN_TRY(read_product(call, &p));
  if (!zero_point_fits(&p, 0)) {
    return tn_invalid(call, "'a_zero_point' must be one value, or one for each row of A");
  }
  if (!zero_point_fits(&p, 1)) {
    return tn_invalid(call, "'b_zero_point' must be one value, or one for each column of B");
  }
  return infer_matmul(call);
}

static tn_status prepare_product(tn_call *call) {
  product p;
  TN_TRY(read_product(call, &p));
  return ref_reserve(call, (int64_t)call->threads * (tn_min(TILE, p.sides[1].count) + 1),
                     call->outputs[0]->count > 0 ? p.sides[0].length : 0);
}

// Which of an input's matrices a matrix of the output comes from.
static int64_t source_matrix(const product *p, const tn_view *input, int64_t matrix) {
  int64_t source = 0;
  int64_t stride = 1;
  for (uint32_t back = 1; back <= batch_rank(input); back++) {
    const int64_t own = input->shape[batch_rank(input) - back];
    const int64_t size = tn_max(1, p->batch.sizes[p->batch.rank - back]);
    source += own == 1 ? 0 : matrix % size * stride;
    matrix /= size;
    stride *= own;
  }
  return source;
}

static int64_t matrix_start(const tn_view *input, int64_t matrix) {
  int64_t start = 0;
  for (uint32_t axis = batch_rank(input); axis-- > 0; matrix /= input->shape[axis]) {
    start += matrix % input->shape[axis] * input->strides[axis];
  }
  return start;
}

static void load_vector(const product *p, uint32_t side, int64_t matrix, int64_t index,
                        ref_number *out) {
  const vectors *v = &p->sides[side];
  ref_load(p->call->inputs[side], matrix_start(p->call->inputs[side], matrix) + index * v->stride,
           v->step, v->length, out);
  const tn_view *zero = p->zero_points ? tn_input(p->call, 2 + side) : NULL;
  if (zero) {
    const int64_t offset = ref_get(zero, (matrix * v->count + index) % zero->count).i;
    for (int64_t k = 0; k < v->length; k++) {
      out[k].i -= offset;
    }
  }
}

static void scale_and_add(const tn_call *call, int64_t first, int64_t count, ref_number *sums) {
  const tn_view *y = call->outputs[0];
  const ref_domain domain = ref_domain_of(y->dtype);
  const double alpha = tn_attr_float(call, "alpha");
  const double beta = tn_attr_float(call, "beta");
  ref_number c[TILE] = {0};
  if (tn_input(call, 2) && beta != 0) {
    ref_load_broadcast(call->inputs[2], y, first, count, c);
  }
  if (alpha == 1 && (beta == 1 || beta == 0)) { // keeps large integers exact
    for (int64_t k = 0; k < count; k++) {
      sums[k] = ref_add[domain](sums[k], c[k]);
    }
    return;
  }
  ref_convert(sums, count, domain, TN_FLOAT64);
  ref_convert(c, count, domain, TN_FLOAT64);
  for (int64_t k = 0; k < count; k++) {
    sums[k].f = alpha * sums[k].f + beta * c[k].f;
  }
  ref_convert(sums, count, REF_REAL, y->dtype);
}

static void multiply_tiles(void *data, int64_t begin, int64_t end, uint32_t worker) {
  const product *p = data;
  const tn_call *call = p->call;
  const ref_domain domain = ref_domain_of(call->outputs[0]->dtype);
  const int64_t height = p->sides[0].count;
  const int64_t width = p->sides[1].count;
  const int64_t length = p->sides[0].length;
  ref_number sums[TILE];
  ref_number *scratch = length > 0 ? call->scratch : sums;
  ref_number *row = scratch + worker * (tn_min(TILE, width) + 1) * length;
  ref_number *columns = row + length;
  for (int64_t tile = begin; tile < end; tile++) {
    const int64_t matrix = tile / tn_divide_up(width, TILE);
    const int64_t left = tile % tn_divide_up(width, TILE) * TILE;
    const int64_t count = tn_min(TILE, width - left);
    for (int64_t j = 0; j < count; j++) {
      load_vector(p, 1, source_matrix(p, call->inputs[1], matrix), left + j, columns + j * length);
    }
    for (int64_t i = 0; i < height; i++) {
      if (i % TILE == 0 && tn_is_cancelled(call)) {
        return;
      }
      load_vector(p, 0, source_matrix(p, call->inputs[0], matrix), i, row);
      for (int64_t j = 0; j < count; j++) {
        sums[j] = ref_dot(domain, row, columns + j * length, length);
      }
      const int64_t first = (matrix * height + i) * width + left;
      if (p->gemm) {
        scale_and_add(call, first, count, sums);
      }
      ref_store(call->outputs[0], first, 1, count, sums);
    }
  }
}

static tn_status run_product(const tn_call *call) {
  product p;
  TN_TRY(read_product(call, &p));
  const int64_t matrices = call->outputs[0]->count / p.sides[0].count / p.sides[1].count;
  const int64_t work = tn_max(1, p.sides[0].count * p.sides[0].length);
  tn_parallel_for(call, matrices * tn_divide_up(p.sides[1].count, TILE), REF_GRAIN / TILE / work,
                  multiply_tiles, &p);
  return TN_OK;
}

// clang-format off
static const tn_op_def ops[] = {
    TN_OP(.name = "MatMul", .infer = infer_matmul, CORE(COMPUTES),
          .doc = "The matrix product over the last two axes, as NumPy's matmul. The other axes "
                 "broadcast, and a vector counts as a row on the left and a column on the right.",
          TN_INPUTS(IN("A", ref_wide), IN("B", ref_wide)), TN_OUTPUTS(OUT("Y"))),
    TN_OP(.name = "Gemm", .infer = infer_gemm, DECOMPOSED(COMPUTES),
          .doc = "alpha * A * B + beta * C for a matrix B and an A of any rank, each transposed on "
                 "request. C broadcasts to the result, and is not read if beta is 0.",
          TN_INPUTS(IN("A", ref_wide), IN("B", ref_wide),
                    PORT("C", ref_wide, 'T', TN_PORT_OPTIONAL)),
          TN_OUTPUTS(OUT("Y")),
          TN_ATTRS(FLOAT("alpha", 1), FLOAT("beta", 1), INT("transA", 0), INT("transB", 0))),
    TN_OP(.name = "MatMulInteger", .infer = infer_matmul_integer, DECOMPOSED(0),
          .doc = "MatMul of 8-bit integers less their zero points, as int32. A zero point is one "
                 "value, or one for each row of A or column of B.",
          TN_INPUTS(PORT("A", ref_bytes, 'A', 0), PORT("B", ref_bytes, 'B', 0),
                    PORT("a_zero_point", ref_bytes, 'A', TN_PORT_OPTIONAL),
                    PORT("b_zero_point", ref_bytes, 'B', TN_PORT_OPTIONAL)),
          TN_OUTPUTS(OUT("Y"))),
};

static const tn_kernel_def kernels[] = {
    // With strides, since attention reads its cache of keys transposed.
    KERNEL("MatMul", .flags = TN_KERNEL_STRIDED, .prepare = prepare_product, .run = run_product),
    KERNEL("Gemm", .prepare = prepare_product, .run = run_product),
    KERNEL("MatMulInteger", .prepare = prepare_product, .run = run_product),
};
// clang-format on

const tn_manifest ref_matmul = TN_PART(TN_OPS(ops), TN_KERNELS(kernels));
