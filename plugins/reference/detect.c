// Ops whose output's size depends on the data: NonZero and NonMaxSuppression.
#include "reference.h"

static tn_status infer_non_zero(const tn_call *call) {
  return call->host->set_output(call, 0, TN_INT64, 2, (const int64_t[]){call->inputs[0]->rank, -1});
}

static tn_status run_non_zero(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  int64_t total = 0;
  for (int64_t k = 0; k < x->count; k++) {
    total += ref_get_real(x, k) != 0;
  }
  const tn_view *y = NULL;
  TN_TRY(call->host->allocate_output(call, 0, (const int64_t[]){x->rank, total}, &y));
  for (int64_t k = 0, found = 0; found < total; k++) {
    if (ref_get_real(x, k) == 0) {
      continue;
    }
    int64_t rest = k;
    for (uint32_t axis = x->rank; axis-- > 0; rest /= x->shape[axis]) {
      ((int64_t *)y->data)[axis * total + found] = rest % x->shape[axis];
    }
    found++;
  }
  return TN_OK;
}

static tn_status infer_suppression(const tn_call *call) {
  const tn_view *boxes = call->inputs[0];
  const tn_view *scores = call->inputs[1];
  if (boxes->rank != 3 || boxes->shape[2] != 4) {
    return tn_invalid(call, "'boxes' must have the shape [batch, boxes, 4]");
  }
  if (scores->rank != 3 || scores->shape[0] != boxes->shape[0] ||
      scores->shape[2] != boxes->shape[1]) {
    return tn_invalid(call, "'scores' must have the shape [batch, classes, boxes]");
  }
  TN_TRY(ref_check_scalar(call, 2, "max_output_boxes_per_class"));
  TN_TRY(ref_check_scalar(call, 3, "iou_threshold"));
  TN_TRY(ref_check_scalar(call, 4, "score_threshold"));
  return call->host->set_output(call, 0, TN_INT64, 2, (const int64_t[]){-1, 3});
}

// Room for the selected boxes, and for one class's scores and their order.
static tn_status prepare_suppression(tn_call *call) {
  return ref_reserve(call, 3, tn_max(1, call->inputs[1]->count));
}

// In float32, like the threshold: an overlap that equals it must not come out above it.
static float intersection_over_union(const float *a, const float *b, bool centred) {
  float shared = 1;
  float areas[2] = {1, 1};
  for (int axis = 0; axis < 2; axis++) {
    float low[2];
    float high[2];
    for (int i = 0; i < 2; i++) {
      const float *box = (i == 0 ? a : b) + axis;
      low[i] = centred ? box[0] - box[2] / 2 : fminf(box[0], box[2]);
      high[i] = centred ? box[0] + box[2] / 2 : fmaxf(box[0], box[2]);
      areas[i] *= high[i] - low[i];
    }
    shared *= fmaxf(0, fminf(high[0], high[1]) - fmaxf(low[0], low[1]));
  }
  return shared > 0 ? shared / (areas[0] + areas[1] - shared) : 0;
}

// Selects among one class's scores, from `first` on. Gives their positions, and how many they are.
static int64_t select_boxes(const tn_call *call, int64_t first, int64_t *selected) {
  const tn_view *scores = call->inputs[1];
  const int64_t count = scores->shape[2];
  const float *boxes = tn_in(call, 0, float) + first / count / scores->shape[1] * count * 4;
  const int64_t most = tn_input(call, 2) ? tn_in(call, 2, int64_t)[0] : 0;
  const float overlap = tn_input(call, 3) ? tn_in(call, 3, float)[0] : 0;
  const bool centred = tn_attr_int(call, "center_point_box");
  ref_number *values = (ref_number *)call->scratch + scores->count;
  int64_t *order = &values[count].i;
  ref_load(scores, first, 1, count, values);
  ref_sort(REF_REAL, values, count, count, true, order);
  int64_t taken = 0;
  for (int64_t k = 0; k < count && taken < most; k++) {
    bool keep = !tn_input(call, 4) || values[order[k]].f > tn_in(call, 4, float)[0];
    for (int64_t j = 0; keep && j < taken; j++) {
      const float *earlier = boxes + (selected[j] - first) * 4;
      keep = !(intersection_over_union(boxes + order[k] * 4, earlier, centred) > overlap);
    }
    if (keep) {
      selected[taken++] = first + order[k];
    }
  }
  return taken;
}

static tn_status run_suppression(const tn_call *call) {
  const tn_view *scores = call->inputs[1];
  int64_t *selected = call->scratch;
  int64_t total = 0;
  for (int64_t first = 0; first < scores->count; first += scores->shape[2]) {
    total += select_boxes(call, first, selected + total);
  }
  const tn_view *y = NULL;
  TN_TRY(call->host->allocate_output(call, 0, (const int64_t[]){total, 3}, &y));
  for (int64_t k = 0; k < total; k++) {
    int64_t *triple = (int64_t *)y->data + 3 * k;
    triple[0] = selected[k] / scores->shape[2] / scores->shape[1];
    triple[1] = selected[k] / scores->shape[2] % scores->shape[1];
    triple[2] = selected[k] % scores->shape[2];
  }
  return TN_OK;
}

// clang-format off
static const tn_op_def ops[] = {
    TN_OP(.name = "NonZero", .flags = TN_OP_DYNAMIC, .infer = infer_non_zero, HOST_ONLY(0),
          .doc = "The indices of the elements that are not zero, in row-major order, as int64 of "
                 "the shape [rank, count].",
          TN_INPUTS(IN("X", ref_all)), TN_OUTPUTS(OUT("Y"))),
    TN_OP(.name = "NonMaxSuppression", .flags = TN_OP_DYNAMIC, .infer = infer_suppression,
          HOST_ONLY(0),
          .doc = "For each class, takes boxes by falling score, and passes over those that overlap "
                 "a taken one by more than `iou_threshold`. Each int64 row is [batch, class, box].",
          TN_INPUTS(OTHER("boxes", ref_float32, 0), OTHER("scores", ref_float32, 0),
                    OTHER("max_output_boxes_per_class", ref_int64, TN_PORT_OPTIONAL),
                    OTHER("iou_threshold", ref_float32, TN_PORT_OPTIONAL),
                    OTHER("score_threshold", ref_float32, TN_PORT_OPTIONAL)),
          TN_OUTPUTS(OUT("selected_indices")), TN_ATTRS(INT("center_point_box", 0))),
};
// clang-format on

static const tn_kernel_def kernels[] = {
    KERNEL("NonZero", .run = run_non_zero),
    KERNEL("NonMaxSuppression", .prepare = prepare_suppression, .run = run_suppression),
};

const tn_manifest ref_detect = TN_PART(TN_OPS(ops), TN_KERNELS(kernels));
