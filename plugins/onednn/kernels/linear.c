// Gemm with weights that are read where they lie, one row for each output, as PyTorch keeps them.
//
// Weights that may change cannot be packed once, and packing them in each run would cost more than
// packing the input. So this computes the transpose, W x X', and turns it back block by block.
#include "compute/gemm.h"
#include "compute/share.h"
#include "kernels/kernel.h"

enum { X, WEIGHTS, BIAS };
enum { BLOCK = 48, BAND = 256 }; // the outputs and the rows of X that meet at a time
enum { FEW_ROWS = 2, SMALL = 16 << 10, MOST_DEPTH = 64 << 10 };

// Immutable once it is prepared, but for `call`. The offsets are in the scratch.
typedef struct linear {
  const tn_call *call;
  const dnn_vector *vector;
  dnn_encoding encoding; // of all operands
  int64_t rows;
  int64_t depth;
  int64_t outputs;
  int is_few;
  uint64_t x; // as float32: as it is for few rows, and otherwise transposed and packed
  uint64_t bias;
  uint64_t workers; // each has the following
  uint64_t widened;
  uint64_t sums;
  uint64_t turned;
  uint64_t worker_size;
} linear;

static int is_narrow(const linear *job) {
  return job->encoding.format != DNN_FLOAT32;
}

static dnn_patch patch_of(const linear *job, const tn_view *view, int64_t first, int64_t rows,
                          int64_t columns, int64_t stride) {
  void *corner = dnn_at(view->data, first * dnn_format_size(job->encoding.format));
  return (dnn_patch){corner, job->encoding, rows, columns, stride, 1};
}

static float *worker_area(const linear *job, uint32_t worker, uint64_t offset) {
  return dnn_at(job->call->scratch, job->workers + worker * job->worker_size + offset);
}

// Some rows of X or of the weights, as float32.
static const float *read_rows(const linear *job, uint32_t slot, int64_t first, int64_t count,
                              uint32_t worker) {
  const dnn_patch rows =
      patch_of(job, job->call->inputs[slot], first * job->depth, count, job->depth, job->depth);
  if (!is_narrow(job)) {
    return rows.data;
  }
  float *widened = worker_area(job, worker, job->widened);
  job->vector->load(widened, &rows);
  return widened;
}

// Adds the bias to a dense part of the result, and stores it.
static void deliver(const linear *job, float *part, int64_t row, int64_t rows, int64_t output,
                    int64_t outputs) {
  if (tn_input(job->call, BIAS)) {
    const float *bias = dnn_at(job->call->scratch, job->bias);
    job->vector->finish(&(dnn_epilogue){.bias = bias + output}, part, rows, outputs, outputs);
  }
  const dnn_patch target = patch_of(job, job->call->outputs[0], row * job->outputs + output, rows,
                                    outputs, job->outputs);
  job->vector->store(&target, part);
}

// Its items are blocks of outputs. Memory sets the pace.
static void multiply_few_rows(void *data, int64_t begin, int64_t end, uint32_t worker) {
  const linear *job = data;
  const float *x = dnn_at(job->call->scratch, job->x);
  float *sums = worker_area(job, worker, job->sums);
  for (int64_t output = begin * BLOCK; output < tn_min(end * BLOCK, job->outputs);
       output += BLOCK) {
    const int64_t outputs = tn_min(BLOCK, job->outputs - output);
    const dnn_patch weights = patch_of(job, job->call->inputs[WEIGHTS], output * job->depth,
                                       outputs, job->depth, job->depth);
    for (int64_t row = 0; row < job->rows; row++) {
      job->vector->dot_patch(sums + row * outputs, x + row * job->depth, &weights);
    }
    deliver(job, sums, 0, job->rows, output, outputs);
  }
}

// Its items are panels.
static void pack_input(void *data, int64_t begin, int64_t end, uint32_t worker) {
  const linear *job = data;
  float *packed = dnn_at(job->call->scratch, job->x);
  for (int64_t row = begin * job->vector->panel; row < end * job->vector->panel;
       row += job->vector->panel) {
    const int64_t rows = tn_min(job->vector->panel, job->rows - row);
    const dnn_matrix turned = {read_rows(job, X, row, rows, worker), job->depth, rows, 1,
                               job->depth};
    dnn_pack_matrix(job->vector, packed + row * job->depth, &turned);
  }
}

static void multiply_block(const linear *job, int64_t row, int64_t output, uint32_t worker) {
  const dnn_vector *vector = job->vector;
  const int64_t rows = tn_min(BAND, job->rows - row);
  const int64_t outputs = tn_min(BLOCK, job->outputs - output);
  const int64_t panels = tn_divide_up(rows, vector->panel);
  // Each panel fetches its share of the next block's weights.
  const int64_t size = dnn_format_size(job->encoding.format);
  const int64_t share =
      BLOCK * job->depth * size / panels / (vector->panel * (int64_t)sizeof(float));
  const float *next =
      dnn_at(job->call->inputs[WEIGHTS]->data, (output + outputs) * job->depth * size);
  float *sums = worker_area(job, worker, job->sums);
  dnn_gemm gemm = dnn_plain_gemm(outputs, job->depth, 0);
  gemm.a = read_rows(job, WEIGHTS, output, outputs, worker);
  gemm.c_stride = BAND;
  for (int64_t done = 0; done < rows; done += vector->panel) {
    gemm.columns = dnn_panel_width(vector, rows, done);
    gemm.b = dnn_at(job->call->scratch, job->x + (row + done) * job->depth * sizeof(float));
    gemm.c = sums + done;
    const float *ahead = dnn_at((void *)next, done * share * sizeof(float));
    dnn_gemm_run_here(vector, &gemm, &(dnn_lookahead){ahead, tn_max(share, 1), vector->panel});
  }
  float *turned = worker_area(job, worker, job->turned);
  vector->transpose(turned, outputs, sums, BAND, outputs, rows);
  deliver(job, turned, row, rows, output, outputs);
}

// Its items are the blocks of the first band, then those of the second, and so on.
static void multiply_blocks(void *data, int64_t begin, int64_t end, uint32_t worker) {
  const linear *job = data;
  const int64_t blocks = tn_divide_up(job->outputs, BLOCK);
  for (int64_t item = begin; item < end && !tn_is_cancelled(job->call); item++) {
    multiply_block(job, item / blocks * BAND, item % blocks * BLOCK, worker);
  }
}

static tn_status run(const tn_call *call) {
  linear job = *(const linear *)call->state;
  job.call = call;
  if (tn_input(call, BIAS)) {
    const dnn_patch bias = patch_of(&job, call->inputs[BIAS], 0, 1, job.outputs, 0);
    job.vector->load(dnn_at(call->scratch, job.bias), &bias);
  }
  const int64_t blocks = tn_divide_up(job.outputs, BLOCK);
  const int64_t grain = DNN_PRODUCT_GRAIN / (tn_clamp(job.rows, 8, BAND) * BLOCK * job.depth);
  if (job.is_few) {
    const dnn_patch x = patch_of(&job, call->inputs[X], 0, job.rows, job.depth, job.depth);
    job.vector->load(dnn_at(call->scratch, job.x), &x);
    dnn_share(call, blocks, grain, multiply_few_rows, &job);
    return TN_OK;
  }
  tn_parallel_for(call, tn_divide_up(job.rows, job.vector->panel),
                  DNN_ELEMENT_GRAIN / (job.vector->panel * job.depth), pack_input, &job);
  dnn_share(call, blocks * tn_divide_up(job.rows, BAND), grain, multiply_blocks, &job);
  return TN_OK;
}

static uint64_t lay_out_scratch(linear *job, uint32_t threads) {
  const int64_t widened_rows = is_narrow(job) ? tn_max(BLOCK, job->vector->panel) : 0;
  job->widened = dnn_reserve(&job->worker_size, widened_rows * job->depth * sizeof(float));
  job->sums = dnn_reserve(&job->worker_size, sizeof(float) * BLOCK * BAND);
  job->turned = dnn_reserve(&job->worker_size, sizeof(float) * BLOCK * BAND);
  uint64_t size = 0;
  job->x = dnn_reserve(&size, dnn_packed_count(job->vector, job->depth, job->rows) * sizeof(float));
  job->bias = dnn_reserve(&size, job->outputs * sizeof(float));
  job->workers = dnn_reserve(&size, threads * job->worker_size);
  return size;
}

static int is_linear_layer(const tn_call *call) {
  const tn_view *bias = tn_input(call, BIAS);
  const int64_t outputs = call->inputs[WEIGHTS]->shape[0];
  return tn_attr_int(call, "transB") && !tn_attr_int(call, "transA") &&
         tn_attr_float(call, "alpha") == 1 &&
         (!bias || (tn_attr_float(call, "beta") == 1 && bias->count == outputs && bias->rank > 0 &&
                    bias->shape[bias->rank - 1] == outputs));
}

static tn_status prepare(tn_call *call) {
  TN_TRY(dnn_own_product_check(call));
  const tn_view *weights = call->inputs[WEIGHTS];
  const int64_t depth = weights->shape[1];
  if (!is_linear_layer(call) || call->outputs[0]->count == 0 || depth == 0 || depth > MOST_DEPTH) {
    return tn_decline(call, "no linear layer with transposed weights, of a depth up to %d",
                      MOST_DEPTH);
  }
  linear job = {.vector = dnn_vector_of(call),
                .encoding = {weights->dtype == TN_FLOAT32 ? DNN_FLOAT32 : DNN_BFLOAT16, 0, 1},
                .rows = call->inputs[X]->count / depth,
                .depth = depth,
                .outputs = weights->shape[0]};
  if (!is_narrow(&job) && (dnn_is_constant(weights) || dnn_backend_of(call)->bfloat16 ||
                           job.rows <= SMALL / weights->count)) {
    return tn_decline(call, "weights that are constant or to be rounded, or a small product");
  }
  job.is_few = job.rows <= FEW_ROWS && depth <= job.vector->lanes * DNN_MOST_TERMS;
  call->scratch_size = lay_out_scratch(&job, call->threads);
  call->implementation = dnn_own_name(call, "linear");
  return dnn_keep_state(call, &job, sizeof job, NULL);
}

static const tn_kernel_def kernels[] = {
    TN_KERNEL(.op = "Gemm", .backend = DNN_BACKEND, .name = "Gemm.linear", .priority = 1,
              .types = TN_TYPES(TN_FLOAT32, TN_BFLOAT16), .prepare = prepare, .run = run,
              .destroy = tn_free_state),
};

const tn_manifest dnn_linear_part = TN_PART(TN_KERNELS(kernels));
