// Plans MatMul, Gemm, Conv and the quantised products, as batches of tiled or one-row products.
#include "ops/ops.h"

#include <tenon/sdk/broadcast.h>

enum {
  SMALLEST_GROUP_BITS = 6, // below this, a group reuses too little of what it loads
  GROUPS_PER_CORE = 4,
  ADJACENT_BITS = 5, // of the work-items of a one-row product that read side by side
  STEPS_PER_LANE = 4
};

// A stride of the axis that is `from_last` before the last; 0 if the view lacks it.
static int32_t stride_of(const tn_view *view, uint32_t from_last) {
  const uint32_t axis = view->rank - 1 - from_last;
  return from_last < view->rank && view->shape[axis] > 1 ? (int32_t)view->strides[axis] : 0;
}

static int64_t size_of(const tn_view *view, uint32_t from_last) {
  return from_last < view->rank ? view->shape[view->rank - 1 - from_last] : 1;
}

// Where all matrices of a meet one b and follow each other, they are one tall matrix.
static void stack_batch(gpu_product_params *p) {
  const int32_t a_step = p->batch.strides[0][0];
  const int32_t bias_step = p->batch.strides[2][0];
  if (p->batch.rank != 1 || p->batch.count == 1 || p->batch.strides[1][0] != 0) {
    return;
  }
  if (p->rows == 1) {
    p->a_row = a_step;
    p->bias_row = bias_step;
  }
  if (a_step == (int64_t)p->a_row * p->rows && bias_step == (int64_t)p->bias_row * p->rows) {
    p->rows *= p->batch.count;
    p->batch.count = 1;
  }
}

// A vector is a row on the left and a column on the right, and the result lacks that axis.
static tn_status describe_matmul(const tn_call *call, const gpu_product *product,
                                 const tn_view *bias, gpu_product_params *p) {
  const tn_view *a = call->inputs[product->first];
  const tn_view *b = call->inputs[product->second];
  const tn_view *y = call->outputs[0];
  const uint32_t turn_a = tn_attr_int(&product->operation, "transA") != 0;
  const uint32_t turn_b = tn_attr_int(&product->operation, "transB") != 0;
  if (turn_a && a->rank != 2) {
    return tn_decline(call, "transA needs a matrix");
  }
  const uint32_t has_rows = a->rank > 1;
  const uint32_t has_columns = b->rank > 1;
  p->rows = (uint32_t)size_of(a, 1 - turn_a);
  p->depth = (uint32_t)size_of(a, turn_a);
  p->columns = has_columns ? (uint32_t)size_of(b, turn_b) : 1;
  p->a_row = stride_of(a, 1 - turn_a);
  p->a_depth = stride_of(a, turn_a);
  p->b_column = has_columns ? stride_of(b, turn_b) : 0;
  p->b_depth = stride_of(b, has_columns ? 1 - turn_b : 0);
  p->bias_column = bias && has_columns ? stride_of(bias, 0) : 0;
  p->bias_row = bias && has_rows ? stride_of(bias, has_columns) : 0;

  gpu_axes batch = gpu_axes_of(y, NULL, NULL, bias);
  batch.rank = y->rank - has_rows - has_columns;
  batch.first[0] = gpu_first(a);
  batch.first[1] = gpu_first(b);
  for (uint32_t axis = 0; axis < batch.rank; axis++) {
    batch.strides[0][axis] = stride_of(a, batch.rank + 1 - axis);
    batch.strides[1][axis] = stride_of(b, batch.rank + 1 - axis);
  }
  TN_TRY(gpu_walk_from(call->device_state, &batch, &p->batch));
  stack_batch(p);
  return TN_OK;
}

// Each group of each image is a product: the group's filters times the image's windows.
static tn_status describe_conv(const tn_call *call, const gpu_product *product, const tn_view *bias,
                               gpu_product_params *p) {
  const gpu_device *device = call->device_state;
  const tn_view *x = call->inputs[product->first];
  const tn_view *w = call->inputs[product->second];
  const tn_view *y = call->outputs[0];
  tn_window window;
  TN_TRY(tn_conv_window(call, &product->operation, x, w, &window));
  if (window.rank > 2) {
    return tn_decline(call, "more than 2 spatial axes");
  }
  if (!(w->flags & TN_VIEW_DENSE)) {
    return tn_decline(call, "the weights are not dense");
  }
  TN_TRY(gpu_slide_from(device, &window, x, 0, &p->x));
  TN_TRY(gpu_slide_from(device, &window, x, 1, &p->y));
  const int64_t groups = tn_attr_int(&product->operation, "group");
  if (groups < 1) {
    return tn_invalid(call, "'group' must be positive");
  }
  const int64_t rows = w->shape[0] / groups;
  p->rows = (uint32_t)rows;
  p->columns = (uint32_t)tn_view_span(y, 2, y->rank);
  p->depth = (uint32_t)tn_view_span(w, 1, w->rank);
  p->a_row = (int32_t)p->depth;
  p->a_depth = 1;
  p->b_depth = stride_of(x, x->rank - 2);
  p->bias_row = bias ? stride_of(bias, y->rank - 2) : 0;
  const gpu_axes batch = {
      .rank = 2,
      .shape = {y->shape[0], groups},
      .strides = {{0, rows * p->depth},
                  {stride_of(x, x->rank - 1), w->shape[1] * p->b_depth},
                  {bias ? stride_of(bias, y->rank - 1) : 0, rows * p->bias_row}},
      .first = {0, gpu_first(x), gpu_first(bias)}};
  return gpu_walk_from(device, &batch, &p->batch);
}

static uint32_t count_tiles(const gpu_product_params *p) {
  return p->batch.count * gpu_groups(p->rows, p->row_bits + GPU_BLOCK_BITS) *
         gpu_groups(p->columns, p->column_bits + GPU_BLOCK_BITS);
}

// The largest tile that the matrix and the device allow, or a smaller one if cores would be idle.
static void choose_tile(const tn_call *call, gpu_product_params *p) {
  const gpu_device *device = call->device_state;
  p->row_bits = tn_min(gpu_bits(gpu_groups(p->rows, GPU_BLOCK_BITS)), GPU_SIDE_BITS);
  p->column_bits = tn_min(gpu_bits(gpu_groups(p->columns, GPU_BLOCK_BITS)), GPU_SIDE_BITS);
  for (;;) {
    const uint32_t bits = p->row_bits + p->column_bits;
    const bool idle = count_tiles(p) < GROUPS_PER_CORE * device->cores;
    uint32_t *longer = p->row_bits >= p->column_bits ? &p->row_bits : &p->column_bits;
    if (*longer == 0 || (bits <= gpu_group_bits(call) && (bits <= SMALLEST_GROUP_BITS || !idle))) {
      break;
    }
    --*longer;
  }
  p->row_tiles = gpu_divisor_of(gpu_groups(p->rows, p->row_bits + GPU_BLOCK_BITS));
  p->column_tiles = gpu_divisor_of(gpu_groups(p->columns, p->column_bits + GPU_BLOCK_BITS));
}

static tn_status add_tiled(tn_call *call, gpu_step *step) {
  gpu_product_params *p = &step->params.product;
  choose_tile(call, p);
  step->params_size = sizeof *p;
  step->group_bits = p->row_bits + p->column_bits;
  step->groups = count_tiles(p);
  return gpu_add_step(call, step);
}

// A lane takes `terms` at a time. The axis of b that is dense gets its share of the group first.
static tn_status add_one_row(tn_call *call, gpu_step *step, uint32_t terms) {
  const uint32_t group_bits = gpu_group_bits(call);
  const uint32_t adjacent_bits = tn_min(ADJACENT_BITS, group_bits);
  gpu_product_params *p = &step->params.product;
  p->row_bits = gpu_bits(p->depth / terms / STEPS_PER_LANE);
  p->column_bits = gpu_bits(p->columns);
  uint32_t *dense = p->b_depth == 1 ? &p->row_bits : &p->column_bits;
  uint32_t *other = p->b_depth == 1 ? &p->column_bits : &p->row_bits;
  *dense = tn_min(*dense, adjacent_bits);
  *other = tn_min(*other, group_bits - *dense);
  p->column_tiles = gpu_divisor_of(gpu_groups(p->columns, p->column_bits));
  step->params_size = sizeof *p;
  step->group_bits = p->row_bits + p->column_bits;
  step->groups = p->batch.count * p->column_tiles.value;
  return gpu_add_step(call, step);
}

tn_status gpu_plan_product(tn_call *call, const gpu_product *product) {
  const bool is_conv = strcmp(product->operation.op, "Conv") == 0;
  const bool is_gemm = strcmp(product->operation.op, "Gemm") == 0;
  const bool has_own_bias = tn_input(call, product->own_bias) != NULL;
  const float alpha = is_gemm ? (float)tn_attr_float(&product->operation, "alpha") : 1;
  const float beta =
      is_gemm && has_own_bias ? (float)tn_attr_float(&product->operation, "beta") : 1;
  const uint32_t own_bias = beta != 0 ? product->own_bias : GPU_ABSENT;
  const uint32_t bias_index = has_own_bias ? own_bias : product->bias;
  const tn_view *bias = tn_input(call, bias_index);
  gpu_channels channels;
  if (is_conv && has_own_bias) {
    bias = gpu_channels_of(bias, call->outputs[0]->rank, &channels);
  }
  gpu_step step = {
      .source = "product",
      .name = is_conv ? "convolve" : "matmul",
      .dtype = call->outputs[0]->dtype,
      .params.product = {.alpha = alpha, .beta = beta, .activation = product->activation},
      .pointers = {gpu_input(call, is_conv ? product->second : product->first),
                   gpu_input(call, is_conv ? product->first : product->second),
                   gpu_input(call, bias_index), gpu_input(call, product->residual),
                   gpu_output(call, 0)}};
  gpu_product_params *p = &step.params.product;
  TN_TRY(is_conv ? describe_conv(call, product, bias, p) : describe_matmul(call, product, bias, p));
  if (is_conv || p->rows > 1) {
    return add_tiled(call, &step);
  }
  step.name = "matmul_row";
  return add_one_row(call, &step, 1);
}

static tn_status plan_alone(tn_call *call, gpu_op op) {
  const gpu_product product = {GPU_OPERATION(call), 0, 1, 2, GPU_ABSENT, GPU_ABSENT, {.op = op}};
  return gpu_plan_product(call, &product);
}

static tn_status plan_bytes(tn_call *call, gpu_op op) {
  const gpu_product product = {GPU_OPERATION(call), 0, 1, .activation = {.op = op}};
  const tn_view *a_zero = tn_input(call, 2);
  const tn_view *b_zeros = tn_input(call, 3);
  const bool by_column = b_zeros && b_zeros->count != 1;
  if ((a_zero && a_zero->count != 1) || (by_column && (b_zeros->rank != 1 || gpu_first(b_zeros)))) {
    return tn_decline(call, "zero points differ by row or by matrix, or are reversed");
  }
  gpu_step step = {.source = "bytes",
                   .name = "matmul_bytes",
                   .pointers = {gpu_input(call, 0), gpu_input(call, 1), gpu_input(call, 2),
                                gpu_input(call, 3), gpu_output(call, 0)}};
  gpu_product_params *p = &step.params.product;
  TN_TRY(describe_matmul(call, &product, NULL, p));
  p->bias_column = by_column ? stride_of(b_zeros, 0) : 0;
  p->a_flip = call->inputs[0]->dtype == TN_INT8 ? 0x80 : 0;
  p->b_flip = call->inputs[1]->dtype == TN_INT8 ? 0x80 : 0;
  return add_tiled(call, &step);
}

static tn_status plan_blocks(tn_call *call, gpu_op op) {
  enum { A, CODES, SCALES, ZEROS, BLOCK_INDICES, BIAS };
  (void)op;
  const tn_view *zeros = tn_input(call, ZEROS);
  if (tn_attr_int(call, "bits") != 4 || tn_input(call, BLOCK_INDICES) ||
      (zeros && zeros->dtype != TN_UINT8)) {
    return tn_decline(call, "it takes 4 bits with packed zero points, and no g_idx");
  }
  const int64_t depth = tn_attr_int(call, "K");
  const int64_t columns = tn_max(tn_attr_int(call, "N"), 1);
  const int64_t block = tn_max(tn_attr_int(call, "block_size"), 1);
  if (block > INT32_MAX) {
    return tn_decline(call, "a block is over the limit of %d", INT32_MAX);
  }
  gpu_step step = {.source = "blocks",
                   .dtype = call->inputs[A]->dtype,
                   .params.product = {.batch.count = 1,
                                      .rows = (uint32_t)(call->outputs[0]->count / columns),
                                      .columns = (uint32_t)columns,
                                      .depth = (uint32_t)depth,
                                      .a_row = (int32_t)depth,
                                      .a_depth = 1,
                                      .b_column = (int32_t)(call->inputs[CODES]->count / columns),
                                      .b_depth = 1,
                                      .block = gpu_divisor_of(block),
                                      .blocks = (uint32_t)tn_divide_up(depth, block)},
                   .pointers = {gpu_input(call, A), gpu_input(call, CODES), gpu_input(call, SCALES),
                                gpu_input(call, ZEROS), gpu_input(call, BIAS),
                                gpu_output(call, 0)}};
  const bool is_one_row = step.params.product.rows == 1;
  step.name = is_one_row ? "matmul_4bit_row" : "matmul_4bit";
  return is_one_row ? add_one_row(call, &step, GPU_CODES) : add_tiled(call, &step);
}

// clang-format off
static const tn_kernel_def kernels[] = {
    GPU_KERNEL("MatMul", plan_alone, GPU_IDENTITY, GPU_STRIDED, GPU_FLOATS),
    GPU_KERNEL("Gemm", plan_alone, GPU_IDENTITY, GPU_STRIDED, GPU_FLOATS),
    GPU_KERNEL("Conv", plan_alone, GPU_IDENTITY, GPU_STRIDED, GPU_FLOATS),
    // Takes the weights that the first declines, once the host has made them dense.
    GPU_KERNEL("Conv", plan_alone, GPU_IDENTITY, GPU_DENSE, GPU_FLOATS, .name = "Conv (dense)",
              .priority = -1),
    GPU_KERNEL("MatMulInteger", plan_bytes, GPU_IDENTITY, GPU_STRIDED),
    GPU_KERNEL("com.microsoft.MatMulNBits", plan_blocks, GPU_IDENTITY, GPU_DENSE, GPU_FLOATS),
};
// clang-format on

const tn_manifest gpu_products = TN_PART(TN_KERNELS(kernels));
