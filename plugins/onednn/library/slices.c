// Describes, copies and adds up the slices of a sum.
#include "library/slices.h"

#include "sizes.h"

enum { CHANNEL_BLOCK = 16 }; // oneDNN's layouts have channels in blocks of up to this many

static int64_t count_of(const dnn_layout *layout) {
  int64_t count = 1;
  for (int axis = 0; axis < layout->rank; axis++) {
    count *= layout->sizes[axis];
  }
  return count;
}

static void cut_operand(const dnn_spec *spec, dnn_operand *operand, int depth_axis) {
  dnn_layout *layout = &operand->layout;
  const int64_t step = layout->strides[depth_axis];
  const int64_t extent = step * layout->sizes[depth_axis];
  operand->blocks = count_of(layout) / (spec->depth * step);
  operand->step_bytes = step * (int64_t)dnnl_data_type_size(layout->type);
  for (int axis = 0; axis < layout->rank; axis++) {
    if (axis != depth_axis && layout->strides[axis] >= extent) {
      layout->strides[axis] = layout->strides[axis] / spec->depth * spec->slice_depth;
    }
  }
  layout->sizes[depth_axis] = layout->sizes[depth_axis] / spec->depth * spec->slice_depth;
}

void dnn_cut_into_slices(dnn_spec *spec, const dnn_depth *depth) {
  if (depth->size <= depth->most && depth->size % depth->tile == 0) {
    return;
  }
  const int64_t unit = tn_max(depth->tile, depth->most >= 4L * CHANNEL_BLOCK ? CHANNEL_BLOCK : 1);
  const int64_t units = tn_divide_up(depth->size, unit);
  const int64_t slices = tn_divide_up(units, tn_max(depth->most / unit, 1));
  spec->depth = depth->size;
  spec->slice_depth = tn_divide_up(units, slices) * unit;
  cut_operand(spec, &spec->operands[DNN_X], depth->x_axis);
  cut_operand(spec, &spec->operands[DNN_W], depth->w_axis);
}

uint64_t dnn_slice_buffer_size(const dnn_spec *spec, int operand) {
  const dnn_operand *cut = &spec->operands[operand];
  return (uint64_t)(cut->blocks * spec->slice_depth * cut->step_bytes);
}

typedef struct copy_job {
  char *target;
  const char *source;
  int64_t target_stride;
  int64_t source_stride;
  int64_t bytes;
} copy_job;

static void copy_blocks(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const copy_job *job = data;
  for (int64_t block = begin; block < end; block++) {
    char *target = job->target + block * job->target_stride;
    memcpy(target, job->source + block * job->source_stride, (size_t)job->bytes);
    memset(target + job->bytes, 0, (size_t)(job->target_stride - job->bytes));
  }
}

const void *dnn_slice_of(const tn_call *call, const dnn_spec *spec, int operand, int64_t slice,
                         const void *whole, void *buffer) {
  const dnn_operand *cut = &spec->operands[operand];
  if (cut->blocks == 0) {
    return whole;
  }
  const int64_t first = slice * spec->slice_depth;
  copy_job job = {.target = buffer,
                  .source = (const char *)whole + first * cut->step_bytes,
                  .target_stride = spec->slice_depth * cut->step_bytes,
                  .source_stride = spec->depth * cut->step_bytes,
                  .bytes = tn_min(spec->slice_depth, spec->depth - first) * cut->step_bytes};
  if (cut->blocks == 1 && job.bytes == job.target_stride) {
    return job.source;
  }
  tn_parallel_for(call, cut->blocks, 4L * DNN_ELEMENT_GRAIN / job.target_stride, copy_blocks, &job);
  return buffer;
}

uint64_t dnn_slice_totals_size(const dnn_spec *spec) {
  return dnn_slice_count(spec) > 1 ? count_of(&spec->operands[DNN_Y].layout) * sizeof(double) : 0;
}

typedef struct add_job {
  void *y;
  double *totals;
  int is_first;
  int is_last;
} add_job;

static void add_floats(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const add_job job = *(const add_job *)data;
  float *y = job.y;
  for (int64_t i = begin; i < end; i++) {
    const double total = job.is_first ? y[i] : job.totals[i] + y[i];
    if (job.is_last) {
      y[i] = (float)total;
    } else {
      job.totals[i] = total;
    }
  }
}

// Integers wrap, so their totals need no more room than they do.
static void add_integers(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const add_job job = *(const add_job *)data;
  uint32_t *y = job.y;
  uint32_t *totals = (uint32_t *)job.totals;
  uint32_t *target = job.is_last ? y : totals;
  for (int64_t i = begin; i < end; i++) {
    target[i] = job.is_first ? y[i] : totals[i] + y[i];
  }
}

void dnn_add_slice(const tn_call *call, const dnn_spec *spec, int64_t slice, void *y,
                   double *totals) {
  const dnn_layout *result = &spec->operands[DNN_Y].layout;
  add_job job = {y, totals, slice == 0, slice + 1 == dnn_slice_count(spec)};
  if (!job.is_first || !job.is_last) {
    tn_parallel_for(call, count_of(result), DNN_ELEMENT_GRAIN,
                    result->type == dnnl_s32 ? add_integers : add_floats, &job);
  }
}
