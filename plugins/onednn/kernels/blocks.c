// MatMulNBits with 4-bit weights, which are read as the model has them and never copied.
//
// A decoder's few rows multiply the codes directly. For more rows, each thread dequantises one
// panel at a time, and all the rows meet it.
#include "compute/gemm.h"
#include "kernels/kernel.h"

enum { A, CODES, SCALES, ZERO_POINTS, BLOCK_INDICES, BIAS };
enum { FEW_ROWS = 3, TILE_COLUMNS = 16, TILE_DEPTH = 256 };

typedef struct product {
  const tn_call *call;
  const dnn_vector *vector;
  dnn_codes codes;
  int64_t rows, columns;
  int64_t depth, padded_depth; // the second to whole blocks
  float *a;                    // in split order, and padded with zeros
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
  dnn_reserve(&size, (uint64_t)p->rows * row_bytes);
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
  TN_TRY(dnn_kernel_check(call));
  const product p = describe(call);
  call->scratch_size = lay_out_scratch(&p, &(uint64_t){0});
  call->implementation = dnn_own_name(call, "4_bits");
  return TN_OK;
}

static void split_rows(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const product *p = data;
  const int64_t lanes = p->vector->lanes;
  for (int64_t row = begin; row < end; row++) {
    const float *x = tn_in(p->call, A, float) + row * p->depth;
    float *y = p->a + row * p->padded_depth;
    for (int64_t at = 0; at < p->padded_depth; at += 2 * lanes) {
      for (int64_t lane = 0, k = at; lane < lanes; lane++, k += 2) {
        y[at + lane] = k < p->depth ? x[k] : 0;
        y[at + lanes + lane] = k + 1 < p->depth ? x[k + 1] : 0;
      }
    }
  }
}

static void multiply_few_rows(const product *p, int64_t column, int64_t columns) {
  const dnn_epilogue epilogue = dnn_epilogue_at(&p->epilogue, column, 0);
  for (int64_t row = 0; row < p->rows; row++) {
    float *y = tn_out(p->call, 0, float) + row * p->columns + column;
    for (int64_t done = 0; done < columns; done += DNN_CODED_COLUMNS) {
      p->vector->multiply_codes(y + done, p->a + row * p->padded_depth, &p->codes, column + done,
                                tn_min(DNN_CODED_COLUMNS, columns - done));
    }
    p->vector->epilogue(&epilogue, y, y, columns);
  }
}

static void decode_panel(const product *p, float *panel, int64_t column, int64_t columns) {
  _Alignas(64) float tile[TILE_COLUMNS * TILE_DEPTH];
  const int64_t width = dnn_panel_width(p->vector, p->columns, column);
  if (columns < width) {
    memset(panel, 0, (size_t)(p->padded_depth * width) * sizeof *panel);
  }
  for (int64_t done = 0; done < columns; done += TILE_COLUMNS) {
    const int64_t across = tn_min(TILE_COLUMNS, columns - done);
    for (int64_t first = 0; first < p->padded_depth; first += TILE_DEPTH) {
      const int64_t count = tn_min(TILE_DEPTH, p->padded_depth - first);
      for (int64_t i = 0; i < across; i++) {
        p->vector->decode(tile + i * TILE_DEPTH, &p->codes, column + done + i, first, count);
      }
      p->vector->transpose(panel + first * width + done, width, tile, TILE_DEPTH, across, count);
    }
  }
}

static void multiply_many_rows(const product *p, float *panel, int64_t column, int64_t columns) {
  decode_panel(p, panel, column, columns);
  dnn_gemm gemm = dnn_plain_gemm(p->rows, p->padded_depth, columns);
  gemm.a = p->a;
  gemm.b = panel;
  gemm.c = tn_out(p->call, 0, float) + column;
  gemm.c_stride = p->columns;
  gemm.epilogue = dnn_epilogue_at(&p->epilogue, column, 0);
  dnn_gemm_run_here(p->vector, &gemm, NULL);
}

static void multiply_panels(void *data, int64_t begin, int64_t end, uint32_t worker) {
  const product *p = data;
  const int64_t panel = p->vector->panel;
  for (int64_t column = begin * panel; column < end * panel; column += panel) {
    const int64_t columns = tn_min(panel, p->columns - column);
    if (p->rows <= FEW_ROWS) {
      multiply_few_rows(p, column, columns);
    } else if (!tn_is_cancelled(p->call)) {
      multiply_many_rows(p, p->panels + worker * p->padded_depth * panel, column, columns);
    }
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
  const int64_t panel_work = p.rows * p.padded_depth * p.vector->panel;
  tn_parallel_for(call, p.rows, DNN_ELEMENT_GRAIN / p.padded_depth, split_rows, &p);
  tn_parallel_for(call, tn_divide_up(p.columns, p.vector->panel),
                  DNN_PRODUCT_GRAIN / 2 / panel_work, multiply_panels, &p);
  return TN_OK;
}

static const tn_kernel_def kernels[] = {
    DNN_KERNEL("com.microsoft.MatMulNBits", .revision = 1, .prepare = prepare, .run = run),
};

const tn_manifest dnn_blocks_part = TN_PART(TN_KERNELS(kernels));
