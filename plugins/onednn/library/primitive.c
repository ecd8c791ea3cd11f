// Divides a description into parts, makes a piece for each shape of part, and runs them on the
// host's threads.
#include "library/primitive.h"

#include "library/piece.h"
#include "library/process.h"
#include "sizes.h"

#include <stdatomic.h>

#define MEMORY_NAME "oneDNN primitives (their bytes are an estimate)"

typedef struct placed_part {
  const dnn_piece *piece;
  int64_t offsets[DNN_OPERANDS];
  int64_t skipped;
  const void *packed;     // weights
  atomic_flag is_running; // a run that finds it so makes handles of its own
  dnn_handles handles;
} placed_part;

// Immutable once it is made, but for its parts' handles. Each worker has its own stretch of the
// scratch.
struct dnn_primitive {
  dnn_piece *pieces;
  int holds_signals;
  int has_packed;
  int64_t workers;
  uint64_t worker_scratch;
  // As reported to the tracker.
  const char *op;
  int64_t piece_count, bytes;
  int64_t part_count;
  placed_part parts[];
};

// Before 3.11.2, oneDNN's `gemm:jit` points the stack at a buffer on the heap while it runs. The
// frame of a signal's handler would be written over whatever lies in front of that.
static int gemm_borrows_the_stack(void) {
  const dnnl_version_t *version = dnnl_version();
  return version->major * 10000 + version->minor * 100 + version->patch < 31102;
}

static tn_status add_piece(const tn_call *call, const dnn_part *part, dnn_primitive *primitive) {
  if (dnn_threads_with_headroom(1) == 0) {
    return tn_out_of_memory(call);
  }
  dnn_piece *piece = tn_calloc(call->host, 1, sizeof *piece);
  if (!piece) {
    return tn_out_of_memory(call);
  }
  piece->next = primitive->pieces;
  primitive->pieces = piece;
  const int64_t touched = dnn_memory_touched();
  TN_TRY(dnn_piece_init(call, part, piece));
  const int64_t bytes = dnn_memory_touched() - touched;
  tn_report_memory(call->host, primitive->op, MEMORY_NAME, 1, bytes);
  primitive->piece_count++;
  primitive->bytes += bytes;
  primitive->holds_signals |= gemm_borrows_the_stack() && strstr(piece->name, "gemm:jit");
  uint64_t scratch = piece->scratchpad_offset;
  dnn_reserve(&scratch, piece->scratchpad_size);
  primitive->worker_scratch =
      scratch > primitive->worker_scratch ? scratch : primitive->worker_scratch;
  return TN_OK;
}

static tn_status place(const tn_call *call, const dnn_part *part, dnn_primitive *primitive,
                       placed_part *placed) {
  const dnn_piece *piece = primitive->pieces;
  while (piece && !dnn_piece_fits(piece, part)) {
    piece = piece->next;
  }
  if (!piece) {
    TN_TRY(add_piece(call, part, primitive));
    piece = primitive->pieces;
  }
  *placed = (placed_part){.piece = piece, .skipped = part->skipped};
  memcpy(placed->offsets, part->offsets, sizeof placed->offsets);
  const dnn_binding *weights = &piece->bindings[DNN_W];
  primitive->has_packed &= weights->is_packed;
  return weights->is_packed
             ? dnn_pack_weights(call, &piece->spec, weights, part->offsets[DNN_W], &placed->packed)
             : (tn_status)TN_OK;
}

static tn_status create_divided(const tn_call *call, const dnn_spec *spec,
                                const dnn_division *division, dnn_primitive **out_primitive) {
  dnn_primitive *primitive =
      tn_calloc(call->host, 1, sizeof *primitive + division->parts * sizeof(placed_part));
  if (!primitive) {
    return tn_out_of_memory(call);
  }
  primitive->op = call->op;
  primitive->has_packed = 1;
  primitive->part_count = division->parts;
  primitive->workers = tn_min(division->parts, call->threads);
  const dnn_alone alone = dnn_begin_alone(0);
  tn_status status = TN_OK;
  for (int64_t i = 0; status == TN_OK && i < division->parts; i++) {
    dnn_part part;
    dnn_part_of(spec, division, i, &part);
    status = place(call, &part, primitive, &primitive->parts[i]);
  }
  dnn_end_alone(&alone);
  if (status != TN_OK) {
    dnn_primitive_destroy(call->host, primitive);
    return status;
  }
  *out_primitive = primitive;
  return TN_OK;
}

tn_status dnn_primitive_create(const tn_call *call, const dnn_spec *spec,
                               dnn_primitive **out_primitive) {
  if (!dnn_may_generate_code()) {
    return tn_decline(call, "the process may not generate code");
  }
  dnn_division division = dnn_divide(spec, call->threads);
  const tn_status status = create_divided(call, spec, &division, out_primitive);
  if (status != TN_DECLINED || division.parts == 1 || spec->needs_blocks) {
    return status;
  }
  // oneDNN may have good code for the whole, and none for some odd part.
  division = dnn_undivided();
  return create_divided(call, spec, &division, out_primitive);
}

void dnn_primitive_destroy(const tn_host *host, dnn_primitive *primitive) {
  if (!primitive) {
    return;
  }
  for (int64_t i = 0; i < primitive->part_count; i++) {
    dnn_handles_destroy(&primitive->parts[i].handles);
  }
  for (dnn_piece *piece = primitive->pieces, *next = NULL; piece; piece = next) {
    next = piece->next;
    dnn_piece_deinit(piece);
    tn_free(host, piece);
  }
  tn_report_memory(host, primitive->op, MEMORY_NAME, -primitive->piece_count, -primitive->bytes);
  tn_free(host, primitive);
}

const char *dnn_primitive_name(const dnn_primitive *primitive) {
  return primitive->parts[0].piece->name;
}

uint64_t dnn_primitive_scratch(const dnn_primitive *primitive) {
  return (uint64_t)primitive->workers * primitive->worker_scratch;
}

int dnn_primitive_has_packed_weights(const dnn_primitive *primitive) {
  return primitive->has_packed;
}

tn_status dnn_keep_state(tn_call *call, const void *state, size_t size, dnn_primitive *primitive) {
  call->state = call->host->allocate(call->host, size);
  if (!call->state) {
    dnn_primitive_destroy(call->host, primitive);
    return tn_out_of_memory(call);
  }
  memcpy(call->state, state, size);
  return TN_OK;
}

void dnn_destroy_state(const tn_call *call) {
  if (call->state) {
    dnn_primitive_destroy(call->host, *(dnn_primitive **)call->state);
    tn_free_state(call);
  }
}

typedef struct run_job {
  const tn_call *call;
  const dnn_primitive *primitive;
  const void *const *data;
  void *scratch;
  const dnn_epilogue *epilogue; // optional
  atomic_int failure;
} run_job;

// A product's result counts as one image, with a pixel for each row.
static void finish_part(const run_job *job, const placed_part *part) {
  const dnn_operand *result = &part->piece->spec.operands[DNN_Y];
  const dnn_layout *y = &result->layout;
  const int is_conv = part->piece->spec.kind == DNN_KIND_CONV;
  const int64_t images = is_conv ? y->sizes[0] : 1;
  const int64_t pixels = dnn_count_of(y) / images / y->sizes[1];
  const int64_t stride = result->whole_strides[is_conv ? y->rank - 1 : 0];
  const int64_t first = part->offsets[DNN_Y] / (int64_t)sizeof(float);
  const dnn_epilogue epilogue = dnn_epilogue_at(job->epilogue, first % stride, 0);
  for (int64_t image = 0; image < images; image++) {
    const int64_t at = first + image * result->whole_strides[0] + part->skipped * stride;
    const dnn_epilogue here = dnn_epilogue_at(&epilogue, 0, at);
    dnn_vector_of(job->call)->finish(&here, (float *)job->data[DNN_Y] + at, pixels - part->skipped,
                                     stride, y->sizes[1]);
  }
}

static dnnl_status_t run_part(const run_job *job, placed_part *part, void *scratch) {
  const void *data[DNN_OPERANDS];
  for (int i = 0; i < DNN_OPERANDS; i++) {
    data[i] = dnn_at((void *)job->data[i], (uint64_t)part->offsets[i]);
  }
  data[DNN_W] = part->packed ? part->packed : data[DNN_W];
  const int is_ours = !atomic_flag_test_and_set_explicit(&part->is_running, memory_order_acquire);
  const dnnl_status_t status = dnn_piece_run(job->call, part->piece, data, part->skipped, scratch,
                                             is_ours ? &part->handles : NULL);
  if (is_ours) {
    atomic_flag_clear_explicit(&part->is_running, memory_order_release);
  }
  DNN_TRY(status);
  if (job->epilogue) {
    finish_part(job, part);
  }
  return dnnl_success;
}

static void run_parts(void *data, int64_t begin, int64_t end, uint32_t worker) {
  run_job *job = data;
  const dnn_primitive *primitive = job->primitive;
  void *scratch = dnn_at(job->scratch, worker * primitive->worker_scratch);
  const dnn_alone alone = dnn_begin_alone(primitive->holds_signals);
  for (int64_t i = begin; i < end; i++) {
    const dnnl_status_t status = run_part(job, (placed_part *)&primitive->parts[i], scratch);
    if (status != dnnl_success) {
      job->failure = (int)status;
    }
  }
  dnn_end_alone(&alone);
}

tn_status dnn_primitive_run_then(const tn_call *call, const dnn_primitive *primitive,
                                 const void *const *data, void *scratch,
                                 const dnn_epilogue *epilogue) {
  // Only oneDNN's `gemm` code allocates much as it runs.
  const int is_hungry = strstr(dnn_primitive_name(primitive), "gemm:") != NULL;
  const int64_t threads =
      is_hungry || primitive->workers > 1 ? dnn_threads_with_headroom(primitive->workers) : 1;
  if (is_hungry && threads == 0) {
    return tn_out_of_memory(call);
  }
  run_job job = {call, primitive, data, scratch, epilogue, dnnl_success};
  const int64_t grain =
      threads < primitive->workers ? tn_divide_up(primitive->part_count, tn_max(threads, 1)) : 1;
  tn_parallel_for(call, primitive->part_count, grain, run_parts, &job);
  return dnn_check_run(call, (dnnl_status_t)job.failure);
}

tn_status dnn_primitive_run(const tn_call *call, const dnn_primitive *primitive,
                            const void *const *data, void *scratch) {
  return dnn_primitive_run_then(call, primitive, data, scratch, NULL);
}
