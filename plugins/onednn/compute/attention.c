// Packs a head's keys and values, and takes its queries through both products in small bands.
#include "compute/attention.h"

#include "compute/gemm.h"
#include "compute/share.h"

#include <math.h>

enum { BAND_ROWS = 36, FEW_QUERIES = 4 };

// Offsets in one thread's scratch.
typedef struct workspace {
  uint64_t keys;
  uint64_t values;
  uint64_t queries;
  uint64_t mask;
  uint64_t scores;
  int64_t score_stride;
  uint64_t packed_head; // 1 more than the head whose keys and values these are
  uint64_t size;
} workspace;

typedef struct attention_job {
  const tn_call *call;
  const dnn_vector *vector;
  const attention_shape *shape;
  const dnn_attention_data *data;
  workspace places;
  int64_t bands; // of a head
} attention_job;

static workspace plan_workspace(const dnn_vector *vector, const attention_shape *shape) {
  workspace places = {.score_stride = tn_round_up(shape->keys, vector->lanes)};
  uint64_t *size = &places.size;
  places.keys =
      dnn_reserve(size, dnn_packed_count(vector, shape->depth, shape->keys) * sizeof(float));
  places.values =
      dnn_reserve(size, dnn_packed_count(vector, shape->keys, shape->value_depth) * sizeof(float));
  places.packed_head = dnn_reserve(size, sizeof(int64_t));
  places.queries = dnn_reserve(size, BAND_ROWS * shape->depth * sizeof(float));
  places.mask = dnn_reserve(size, shape->keys * sizeof(float));
  places.scores = dnn_reserve(size, BAND_ROWS * places.score_stride * sizeof(float));
  return places;
}

uint64_t dnn_attention_scratch(const tn_call *call, const attention_shape *attention) {
  return plan_workspace(dnn_vector_of(call), attention).size * call->threads;
}

static int64_t offset_of(const attention_shape *shape, const int64_t *strides, int64_t head,
                         int64_t row) {
  return head / shape->heads * strides[0] + head % shape->heads * strides[1] + row * strides[2];
}

static void gather(float *y, const float *x, int64_t step, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    y[i] = x[i * step];
  }
}

static void pack_head(const attention_job *job, void *scratch, int64_t head) {
  const attention_shape *shape = job->shape;
  const dnn_matrix keys = {job->data->k + offset_of(shape, shape->k_strides, head, 0), shape->depth,
                           shape->keys, shape->k_strides[2], shape->k_strides[3]};
  const dnn_matrix values = {job->data->v + offset_of(shape, shape->v_strides, head, 0),
                             shape->keys, shape->value_depth, shape->v_strides[2],
                             shape->v_strides[3]};
  dnn_pack_matrix(job->vector, dnn_at(scratch, job->places.keys), &keys);
  dnn_pack_matrix(job->vector, dnn_at(scratch, job->places.values), &values);
}

static void score(const attention_job *job, void *scratch, int64_t head, int64_t row,
                  int64_t rows) {
  const attention_shape *shape = job->shape;
  // With the padding of the keys, every tile is of whole vectors.
  dnn_gemm gemm = dnn_plain_gemm(rows, shape->depth, job->places.score_stride);
  const float *queries = job->data->q + offset_of(shape, shape->q_strides, head, row);
  if (shape->q_strides[3] == 1) {
    gemm.a = queries;
    gemm.row_stride = shape->q_strides[2];
  } else {
    float *copy = dnn_at(scratch, job->places.queries);
    for (int64_t i = 0; i < rows; i++) {
      gather(copy + i * shape->depth, queries + i * shape->q_strides[2], shape->q_strides[3],
             shape->depth);
    }
    gemm.a = copy;
  }
  gemm.b = dnn_at(scratch, job->places.keys);
  gemm.c = dnn_at(scratch, job->places.scores);
  dnn_gemm_run_here(job->vector, &gemm, NULL);
}

static void weigh(const attention_job *job, void *scratch, int64_t head, int64_t row,
                  int64_t rows) {
  const attention_shape *shape = job->shape;
  const int64_t first_mask = offset_of(shape, shape->mask_strides, head, row);
  float *scores = dnn_at(scratch, job->places.scores);
  for (int64_t i = 0; i < rows; i++, scores += job->places.score_stride) {
    const float *mask =
        job->data->mask ? job->data->mask + first_mask + i * shape->mask_strides[2] : NULL;
    if (mask && shape->mask_strides[3] != 1) {
      float *copy = dnn_at(scratch, job->places.mask);
      gather(copy, mask, shape->mask_strides[3], shape->keys);
      mask = copy;
    }
    const float total = job->vector->softmax(scores, scores, job->data->scale, mask, shape->keys);
    if (shape->zero_for_nan && isnan(total)) {
      memset(scores, 0, (size_t)shape->keys * sizeof *scores);
    }
  }
}

static void mix(const attention_job *job, void *scratch, int64_t head, int64_t row, int64_t rows) {
  const attention_shape *shape = job->shape;
  dnn_gemm gemm = dnn_plain_gemm(rows, shape->keys, shape->value_depth);
  gemm.a = dnn_at(scratch, job->places.scores);
  gemm.row_stride = job->places.score_stride;
  gemm.b = dnn_at(scratch, job->places.values);
  gemm.c = job->data->y + offset_of(shape, shape->y_strides, head, row);
  gemm.c_stride = shape->y_strides[2];
  dnn_gemm_run_here(job->vector, &gemm, NULL);
}

// A decoder's few queries would spend more on packing than on the products.
static int reads_in_place(const attention_shape *shape) {
  return shape->queries <= FEW_QUERIES && shape->q_strides[3] == 1 && shape->k_strides[2] == 1 &&
         shape->v_strides[3] == 1 && shape->depth <= DNN_MOST_TERMS &&
         shape->value_depth <= DNN_STRIP;
}

static void mix_in_place(const attention_job *job, const float *weights, int64_t head, float *y) {
  const attention_shape *shape = job->shape;
  const float *values = job->data->v + offset_of(shape, shape->v_strides, head, 0);
  double totals[DNN_STRIP];
  memset(totals, 0, (size_t)shape->value_depth * sizeof *totals);
  for (int64_t key = 0; key < shape->keys; key += DNN_MOST_TERMS) {
    job->vector->weigh_rows(y, weights + key, values + key * shape->v_strides[2],
                            shape->v_strides[2], tn_min(DNN_MOST_TERMS, shape->keys - key),
                            shape->value_depth);
    job->vector->add_rows(totals, y, 1, 0, shape->value_depth);
  }
  dnn_narrow(y, totals, 1, shape->value_depth);
}

// Its items are the queries of each head.
static void attend_in_place(void *data, int64_t begin, int64_t end, uint32_t worker) {
  const attention_job *job = data;
  const attention_shape *shape = job->shape;
  void *scratch = dnn_at(job->data->scratch, worker * job->places.size);
  float *scores = dnn_at(scratch, job->places.scores);
  for (int64_t item = begin; item < end; item++) {
    const int64_t head = item / shape->queries;
    const int64_t row = item % shape->queries;
    job->vector->dot_rows(scores, job->data->q + offset_of(shape, shape->q_strides, head, row),
                          job->data->k + offset_of(shape, shape->k_strides, head, 0),
                          shape->k_strides[3], shape->keys, shape->depth);
    weigh(job, scratch, head, row, 1);
    mix_in_place(job, scores, head, job->data->y + offset_of(shape, shape->y_strides, head, row));
  }
}

static void attend(void *data, int64_t begin, int64_t end, uint32_t worker) {
  const attention_job *job = data;
  void *scratch = dnn_at(job->data->scratch, worker * job->places.size);
  int64_t *packed_head = dnn_at(scratch, job->places.packed_head);
  for (int64_t item = begin; item < end && !tn_is_cancelled(job->call); item++) {
    const int64_t head = item / job->bands;
    const int64_t row = item % job->bands * BAND_ROWS;
    const int64_t rows = tn_min(BAND_ROWS, job->shape->queries - row);
    if (*packed_head != head + 1) {
      pack_head(job, scratch, head);
      *packed_head = head + 1;
    }
    score(job, scratch, head, row, rows);
    weigh(job, scratch, head, row, rows);
    mix(job, scratch, head, row, rows);
  }
}

void dnn_attention_run(const tn_call *call, const attention_shape *attention,
                       const dnn_attention_data *data) {
  const dnn_vector *vector = dnn_vector_of(call);
  attention_job job = {call,
                       vector,
                       attention,
                       data,
                       plan_workspace(vector, attention),
                       tn_divide_up(attention->queries, BAND_ROWS)};
  if (reads_in_place(attention)) {
    const int64_t query_work = attention->keys * (attention->depth + attention->value_depth);
    tn_parallel_for(call, attention->batches * attention->heads * attention->queries,
                    2L * DNN_ELEMENT_GRAIN / query_work, attend_in_place, &job);
    return;
  }
  for (uint32_t worker = 0; worker < call->threads; worker++) {
    *(int64_t *)dnn_at(data->scratch, worker * job.places.size + job.places.packed_head) = 0;
  }
  const int64_t band_work = tn_clamp(attention->queries, 24, BAND_ROWS) * attention->keys *
                            (attention->depth + attention->value_depth);
  dnn_share(call, attention->batches * attention->heads * job.bands,
            DNN_PRODUCT_GRAIN / 4 / band_work, attend, &job);
}
