// MatMulNBits with 4-bit weights, which are read as the model has them and never copied.
//
// A decoder's few rows multiply the codes directly. For more rows, each thread dequantises one
// panel at a time, and all the rows meet it.
#include "compute/gemm.h"
#include "compute/share.h"
#include "kernels/kernel.h"

enum { A, CODES, SCALES, ZERO_POINTS, BLOCK_INDICES, BIAS };
enum { FEW_ROWS = 3 };

typedef struct product {
  const tn_call *call;
  const dnn_vector *vector;
  dnn_codes codes;
  int64_t rows, columns;
  int64_t depth, padded_depth; // the second to whole blocks
  float *a;                    // for few rows: in split order, and padded with zeros
  float *panels;               // one for each thread
  dnn_epilogue epilogue;
} product;

static product describe(const tn_call *call) {
  const tn_view *a = call->inputs[A];
  const int64_t block = tn_max(DNN_CODE_RUN, tn_attr_int(call, "block_size"));
  product p = {.call = call,
               .vector = dnn_vector_of(call),
               .rows = tn_view_span(a, 0, a->rank - 1),
               .columns = tn_attr_int(call, "N"),
               .depth = a->shape[a->rank - 1]};
  p.codes.blocks = tn_divide_up(p.depth, block);
  p.codes.block_bits = __builtin_ctzll((uint64_t)block);
  p.padded_depth = p.codes.blocks * block;
  return p;
}

// Returns its size, and gives the panels' place in it. The rows come first.
static uint64_t lay_out_scratch(const product *p, uint64_t *out_panels) {
  const uint64_t row_bytes = (uint64_t)p->padded_depth * sizeof(float);
  uint64_t size = 0;
  dnn_reserve(&size, p->rows > FEW_ROWS ? 0 : (uint64_t)p->rows * row_bytes);
  *out_panels = dnn_reserve(
      &size, p->rows > FEW_ROWS ? p->call->threads * row_bytes * (uint64_t)p->vector->panel : 0);
  return size;
}

static tn_status prepare(tn_call *call) {
  const int64_t block = tn_attr_int(call, "block_size");
  const tn_view *zeros = tn_input(call, ZERO_POINTS);
  if (tn_attr_int(call, "bits") != 4 || block < DNN_CODE_RUN || (block & (block - 1)) != 0) {
    return tn_decline(call, "other than 4 bits in blocks of a power of two, from 32 on");
  }
  if (tn_input(call, BLOCK_INDICES) || (zeros && zeros->dtype != TN_UINT8) ||
      call->inputs[SCALES]->dtype != TN_FLOAT32) {
    return tn_decline(call, "'g_idx', zero points that are floats, or scales that are not float32");
  }
  TN_TRY(dnn_own_product_check(call));
  const product p = describe(call);
  call->scratch_size = lay_out_scratch(&p, &(uint64_t){0});
  call->implementation = dnn_own_name(call, "4_bits");
  return TN_OK;
}

static void split_rows(const product *p) {
  const int64_t lanes = p->vector->lanes;
  for (int64_t row = 0; row < p->rows; row++) {
    const float *x = tn_in(p->call, A, float) + row * p->depth;
    float *y = p->a + row * p->padded_depth;
    int64_t at = 0;
    for (; at + 2 * lanes <= p->depth; at += 2 * lanes) {
      p->vector->split(y + at, x + at);
    }
    for (; at < p->padded_depth; at += 2 * lanes) {
      float rest[DNN_CODE_RUN] = {0};
      memcpy(rest, x + tn_min(at, p->depth), (size_t)tn_max(p->depth - at, 0) * sizeof *x);
      p->vector->split(y + at, rest);
    }
  }
}

// Its items are runs of a vector's worth of columns.
static void multiply_few_rows(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const product *p = data;
  const int64_t step = p->rows == 1 ? end - begin : 1; // so that other rows find them in the cache
  for (int64_t item = begin; item < end; item += step) {
    const int64_t column = item * p->vector->lanes;
    const int64_t columns = tn_min(step * p->vector->lanes, p->columns - column);
    const dnn_epilogue epilogue = dnn_epilogue_at(&p->epilogue, column, 0);
    for (int64_t row = 0; row < p->rows; row++) {
      float *y = tn_out(p->call, 0, float) + row * p->columns + column;
      p->vector->multiply_codes(y, p->a + row * p->padded_depth, &p->codes, column, columns);
      p->vector->epilogue(&epilogue, y, y, columns);
    }
  }
}

static void multiply_panels(void *data, int64_t begin, int64_t end, uint32_t worker) {
  const product *p = data;
  const dnn_vector *vector = p->vector;
  float *panel = p->panels + worker * p->padded_depth * vector->panel;
  for (int64_t item = begin; item < end && !tn_is_cancelled(p->call); item++) {
    const int64_t column = item * vector->panel;
    const int64_t columns = tn_min(vector->panel, p->columns - column);
    for (int64_t done = 0; done < columns; done += vector->lanes) {
      vector->decode(panel + done, dnn_panel_width(vector, p->columns, column), &p->codes,
                     column + done, tn_min(vector->lanes, columns - done));
    }
    dnn_gemm gemm = dnn_plain_gemm(p->rows, p->depth, columns);
    gemm.a = tn_in(p->call, A, float);
    gemm.b = panel;
    gemm.c = tn_out(p->call, 0, float) + column;
    gemm.c_stride = p->columns;
    gemm.epilogue = dnn_epilogue_at(&p->epilogue, column, 0);
    const float *next_scales = p->codes.scales + (column + columns) * p->codes.blocks;
    for (int64_t at = 0; at < vector->panel * p->codes.blocks; at += 16) {
      __builtin_prefetch(dnn_at((void *)next_scales, at * sizeof(float)), 0, 2);
    }
    // The next panel's codes are fetched meanwhile. They fill an eighth as many rows.
    const dnn_lookahead next = {
        (const void *)(p->codes.bytes + (column + columns) * p->padded_depth / 2),
        p->padded_depth / 8, vector->panel};
    dnn_gemm_run_here(vector, &gemm, &next);
  }
}

static tn_status run(const tn_call *call) {
  product p = describe(call);
  uint64_t panels = 0;
  lay_out_scratch(&p, &panels);
  p.a = call->scratch;
  p.panels = dnn_at(call->scratch, panels);
  p.codes.bytes = tn_in(call, CODES, uint8_t);
  p.codes.scales = tn_in(call, SCALES, float);
  p.codes.zeros = tn_input(call, ZERO_POINTS) ? tn_in(call, ZERO_POINTS, uint8_t) : NULL;
  p.epilogue.bias = tn_input(call, BIAS) ? tn_in(call, BIAS, float) : NULL;
  const int64_t width = p.rows > FEW_ROWS ? p.vector->panel : p.vector->lanes;
  const int64_t grain = DNN_PRODUCT_GRAIN / 4 / (p.rows * p.padded_depth * width);
  if (p.rows > FEW_ROWS) {
    dnn_share(call, tn_divide_up(p.columns, width), grain, multiply_panels, &p);
  } else {
    split_rows(&p);
    dnn_share(call, tn_divide_up(p.columns, width), grain, multiply_few_rows, &p);
  }
  return TN_OK;
}

static const tn_kernel_def kernels[] = {
    DNN_KERNEL("com.microsoft.MatMulNBits", .revision = 1, .prepare = prepare, .run = run),
};

const tn_manifest dnn_blocks_part = TN_PART(TN_KERNELS(kernels));
