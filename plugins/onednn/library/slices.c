// Describes, copies and adds up the slices of a sum.
#include "library/slices.h"

#include "sizes.h"

enum { CHANNEL_BLOCK = 16 }; // oneDNN's layouts have channels in blocks of up to this many

// A grouped convolution's input has one depth after another on that axis.
static void cut_operand(const dnn_spec *spec, dnn_operand *operand, int depth_axis) {
  dnnl_dim_t *size = &operand->layout.sizes[depth_axis];
  *size = *size / spec->depth * spec->slice_depth;
  operand->is_sliced = 1;
  operand->depth_axis = depth_axis;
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

// The axes, from the one with the smallest stride. Of two alike, the later is the inner.
static void sort_axes(const dnn_layout *layout, int *out_order) {
  for (int axis = layout->rank, count = 0; axis-- > 0; count++) {
    int place = count;
    for (; place > 0 && layout->strides[out_order[place - 1]] > layout->strides[axis]; place--) {
      out_order[place] = out_order[place - 1];
    }
    out_order[place] = axis;
  }
}

static void make_dense(dnn_layout *layout) {
  int order[DNNL_MAX_NDIMS];
  sort_axes(layout, order);
  int64_t stride = 1;
  for (int i = 0; i < layout->rank; i++) {
    layout->strides[order[i]] = stride;
    stride *= layout->sizes[order[i]];
  }
}

static int has_groups(const dnn_spec *spec, const dnn_operand *operand) {
  return operand->is_sliced && operand->layout.sizes[operand->depth_axis] != spec->slice_depth;
}

static int needs_padding(const dnn_spec *spec, const dnn_operand *operand) {
  return operand->is_sliced && spec->depth % spec->slice_depth != 0;
}

// A reorder takes any strides, and a product any distance between the rows of its weights.
static int may_keep_strides(const dnn_spec *spec, int index) {
  const dnn_operand *operand = &spec->operands[index];
  const dnn_layout *layout = &operand->layout;
  const int is_weights = spec->kind == DNN_KIND_MATMUL && index == DNN_W && layout->rank == 2;
  if (index == DNN_Y) {
    return operand->any_layout && dnn_slice_count(spec) == 1 && !spec->shares_results;
  }
  if (needs_padding(spec, operand)) { // the last slice's copy must have room for those strides
    return is_weights && layout->strides[0] >= layout->sizes[1] && layout->strides[1] == 1;
  }
  return (operand->any_layout || is_weights) && !has_groups(spec, operand);
}

static int lies_in_place(const dnn_operand *operand) {
  int same = 1;
  for (int axis = 0; axis < operand->layout.rank; axis++) {
    same &= operand->layout.sizes[axis] == 1 ||
            operand->layout.strides[axis] == operand->whole_strides[axis];
  }
  return same;
}

// A lone channel has the stride of a pixel, and oneDNN tells channels-last by that stride alone.
static int is_lone_last_channel(const dnn_spec *spec, int index) {
  const dnn_layout *layout = &spec->operands[index].layout;
  return spec->kind == DNN_KIND_CONV && index != DNN_W && layout->rank > 2 &&
         layout->sizes[1] == 1 && layout->strides[1] == 1;
}

void dnn_settle_strides(dnn_spec *spec) {
  for (int i = 0; i < DNN_OPERANDS; i++) {
    dnn_operand *operand = &spec->operands[i];
    memcpy(operand->whole_strides, operand->layout.strides, sizeof operand->whole_strides);
    const int keeps_channel_last = is_lone_last_channel(spec, i);
    make_dense(&operand->layout);
    if (keeps_channel_last) {
      operand->layout.strides[1] = 1;
    }
    if (!lies_in_place(operand)) {
      const dnn_layout dense = operand->layout;
      memcpy(operand->layout.strides, operand->whole_strides, sizeof operand->whole_strides);
      operand->layout = may_keep_strides(spec, i) ? operand->layout : dense;
    }
  }
}

static int is_copied(const dnn_spec *spec, int index) {
  const dnn_operand *operand = &spec->operands[index];
  return !lies_in_place(operand) || has_groups(spec, operand) ||
         (index == DNN_Y && spec->shares_results);
}

uint64_t dnn_slice_buffer_size(const dnn_spec *spec, int operand) {
  const dnn_layout *layout = &spec->operands[operand].layout;
  if (!is_copied(spec, operand) && !needs_padding(spec, &spec->operands[operand])) {
    return 0;
  }
  int64_t reach = 1;
  for (int axis = 0; axis < layout->rank; axis++) {
    reach += (layout->sizes[axis] - 1) * layout->strides[axis];
  }
  return (uint64_t)reach * dnnl_data_type_size(layout->type);
}

// One of the nested loops of a copy. Its steps are in bytes.
typedef struct loop {
  int64_t count, target_step, source_step;
} loop;

typedef struct box {
  loop loops[DNNL_MAX_NDIMS + 1]; // the innermost first
  int rank;
  int64_t run; // bytes that lie together on both sides
} box;

static void add_loop(box *copy, int64_t count, int64_t target_step, int64_t source_step) {
  if (copy->rank == 0 && target_step == copy->run && source_step == copy->run) {
    copy->run *= count;
  } else if (count != 1) {
    copy->loops[copy->rank++] = (loop){count, target_step, source_step};
  }
}

static void copy_box(const box *copy, int level, char *target, const char *source) {
  if (level == 0) {
    memcpy(target, source, (size_t)copy->run);
    return;
  }
  const loop *outer = &copy->loops[level - 1];
  for (int64_t i = 0; i < outer->count; i++) {
    copy_box(copy, level - 1, target + i * outer->target_step, source + i * outer->source_step);
  }
}

const void *dnn_slice_of(const dnn_spec *spec, int operand, int64_t slice, const void *whole,
                         void *buffer) {
  const dnn_operand *cut = &spec->operands[operand];
  const dnn_layout *layout = &cut->layout;
  const int64_t size = (int64_t)dnnl_data_type_size(layout->type);
  const int64_t first = cut->is_sliced ? slice * spec->slice_depth : 0;
  const int64_t depth = tn_min(spec->slice_depth, spec->depth - first);
  const char *source = (const char *)whole + first * cut->whole_strides[cut->depth_axis] * size;
  if (cut->is_sliced && depth < spec->slice_depth) {
    memset(buffer, 0, dnn_slice_buffer_size(spec, operand));
  } else if (!is_copied(spec, operand)) {
    return source;
  }
  int order[DNNL_MAX_NDIMS];
  sort_axes(layout, order);
  box copy = {.run = size};
  for (const int *axis = order; axis < order + layout->rank; axis++) {
    const int64_t to = layout->strides[*axis] * size;
    const int64_t from = cut->whole_strides[*axis] * size;
    if (cut->is_sliced && *axis == cut->depth_axis) {
      add_loop(&copy, depth, to, from);
      add_loop(&copy, layout->sizes[*axis] / spec->slice_depth, to * spec->slice_depth,
               from * spec->depth);
    } else {
      add_loop(&copy, layout->sizes[*axis], to, from);
    }
  }
  copy_box(&copy, copy.rank, buffer, source);
  return buffer;
}

void dnn_store_result(const dnn_spec *spec, const void *buffer, int64_t skipped, void *whole) {
  const dnn_operand *y = &spec->operands[DNN_Y];
  const int64_t size = (int64_t)dnnl_data_type_size(y->layout.type);
  const int last = y->layout.rank - 1;
  int order[DNNL_MAX_NDIMS];
  sort_axes(&y->layout, order);
  box copy = {.run = size};
  for (const int *axis = order; axis <= order + last; axis++) {
    add_loop(&copy, y->layout.sizes[*axis] - (*axis == last ? skipped : 0),
             y->whole_strides[*axis] * size, y->layout.strides[*axis] * size);
  }
  copy_box(&copy, copy.rank, (char *)whole + skipped * y->whole_strides[last] * size,
           (const char *)buffer + skipped * y->layout.strides[last] * size);
}

uint64_t dnn_slice_totals_size(const dnn_spec *spec) {
  return dnn_slice_count(spec) > 1 ? dnn_count_of(&spec->operands[DNN_Y].layout) * sizeof(double)
                                   : 0;
}

static void add_floats(float *y, double *totals, int64_t count, int is_first, int is_last) {
  for (int64_t i = 0; i < count; i++) {
    const double total = is_first ? y[i] : totals[i] + y[i];
    if (is_last) {
      y[i] = (float)total;
    } else {
      totals[i] = total;
    }
  }
}

// Integers wrap, so their totals need no more room than they do.
static void add_integers(uint32_t *y, uint32_t *totals, int64_t count, int is_first, int is_last) {
  uint32_t *target = is_last ? y : totals;
  for (int64_t i = 0; i < count; i++) {
    target[i] = is_first ? y[i] : totals[i] + y[i];
  }
}

void dnn_add_slice(const dnn_spec *spec, int64_t slice, void *y, double *totals) {
  const dnn_layout *result = &spec->operands[DNN_Y].layout;
  const int is_first = slice == 0;
  const int is_last = slice + 1 == dnn_slice_count(spec);
  if (is_first && is_last) {
    return;
  }
  if (result->type == dnnl_s32) {
    add_integers(y, (uint32_t *)totals, dnn_count_of(result), is_first, is_last);
  } else {
    add_floats(y, totals, dnn_count_of(result), is_first, is_last);
  }
}
