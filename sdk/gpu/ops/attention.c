// Plans attention: the op, the forms that exporters write, and the rotation that comes before it.
#include "ops/ops.h"

#include <attention_pattern.h>
#include <math.h>
#include <tenon/sdk/dtype.h>

enum { LONGEST = 1 << 28 };
enum { BATCH, HEADS, STEPS, SIZE, RANK };

static void choose_tile(uint32_t most, gpu_attention_params *p) {
  if (p->queries == 1) {
    p->column_bits = tn_min(gpu_bits(p->value_depth), most);
    p->row_bits = tn_max(tn_min(gpu_bits(p->keys), most), p->column_bits) - p->column_bits;
    p->row_tiles = gpu_divisor_of(1);
    p->column_tiles = gpu_divisor_of(gpu_groups(p->value_depth, p->column_bits));
    return;
  }
  // Each tile of columns computes the scores again, so those come first.
  p->column_bits =
      tn_min(gpu_bits(gpu_groups(p->value_depth, GPU_BLOCK_BITS)), tn_min(GPU_SIDE_BITS, most));
  p->row_bits = tn_min(gpu_bits(gpu_groups(p->queries, GPU_BLOCK_BITS)),
                       tn_min(GPU_SIDE_BITS, most - p->column_bits));
  p->row_tiles = gpu_divisor_of(gpu_groups(p->queries, p->row_bits + GPU_BLOCK_BITS));
  p->column_tiles = gpu_divisor_of(gpu_groups(p->value_depth, p->column_bits + GPU_BLOCK_BITS));
}

static gpu_matrices matrices_of(const tn_view *view, const int64_t *strides) {
  return (gpu_matrices){(int32_t)gpu_first(view), (int32_t)strides[0], (int32_t)strides[1],
                        (int32_t)strides[2], (int32_t)strides[3]};
}

// `p` has the options, and `lengths` is an input or GPU_ABSENT.
static tn_status add_attention(tn_call *call, const attention_shape *a,
                               const attention_operands *from, uint32_t lengths,
                               gpu_attention_params p) {
  if (tn_max(tn_max(a->queries, a->keys), a->depth) > LONGEST) {
    return tn_decline(call, "a sequence or a head is over the limit of %d", LONGEST);
  }
  p.q = matrices_of(call->inputs[from->q], a->q_strides);
  p.k = matrices_of(call->inputs[from->k], a->k_strides);
  p.v = matrices_of(call->inputs[from->v], a->v_strides);
  p.mask = matrices_of(tn_input(call, from->mask), a->mask_strides);
  p.y = matrices_of(call->outputs[0], a->y_strides);
  p.heads = gpu_divisor_of(a->heads);
  p.queries = (int32_t)a->queries;
  p.keys = (int32_t)a->keys;
  p.depth = (int32_t)a->depth;
  p.value_depth = (int32_t)a->value_depth;
  p.zero_for_nan = a->zero_for_nan;
  choose_tile(gpu_group_bits(call), &p);
  const uint32_t tiles = p.row_tiles.value * p.column_tiles.value;
  return gpu_add_step(
      call, &(gpu_step){.source = "attention",
                        .name = p.queries == 1 ? "attend_row" : "attend",
                        .dtype = call->outputs[0]->dtype,
                        .group_bits = p.row_bits + p.column_bits,
                        .groups = (uint32_t)(a->batches * a->heads) * tiles,
                        .params.attention = p,
                        .params_size = sizeof p,
                        .pointers = {gpu_input(call, from->q), gpu_input(call, from->k),
                                     gpu_input(call, from->v), gpu_input(call, from->mask),
                                     gpu_input(call, lengths), gpu_output(call, 0)}});
}

tn_status gpu_claim_attention(const tn_offer *offer) {
  const tn_graph_view *graph = offer->graph;
  for (uint32_t node = graph->node_count; node-- > 0;) {
    tn_match match;
    if (!match_attention(graph, node, &match)) {
      continue;
    }
    const tn_dtype dtype = tn_value_view(graph, graph->nodes[node]->outputs[0])->dtype;
    if (dtype == TN_FLOAT32 || dtype == TN_FLOAT16) {
      TN_TRY(offer->host->claim_region(offer, match.nodes, match.node_count, GPU_ATTENTION_REGION));
    }
  }
  return TN_OK;
}

tn_status gpu_plan_attention(tn_call *call, gpu_op op) {
  (void)op;
  attention_shape attention;
  attention_operands from;
  TN_TRY(attention_of_region(call, &attention, &from));
  gpu_attention_params p = {.sharing = gpu_divisor_of(1),
                            .before = -1,
                            .after = -1,
                            .scale = 1,
                            .zero_if_blind = attention.zero_for_nan};
  for (int i = 0; i < ATTENTION_FACTORS; i++) {
    float factor = 1;
    if (from.factors[i] >= 0) {
      TN_TRY(gpu_read_scalar(call, call->inputs[from.factors[i]], &factor));
    }
    p.scale = from.divides[i] ? p.scale / factor : p.scale * factor;
  }
  return add_attention(call, &attention, &from, GPU_ABSENT, p);
}

// An operand as [batch, heads, steps, size], if it has three axes too.
typedef struct headed {
  int64_t shape[RANK];
  int64_t strides[RANK];
} headed;

static headed split_heads(const tn_view *view, int64_t heads) {
  const int64_t *sizes = view->shape;
  const int64_t *strides = view->strides;
  if (view->rank == RANK) {
    return (headed){{sizes[0], sizes[1], sizes[2], sizes[3]},
                    {strides[0], strides[1], strides[2], strides[3]}};
  }
  const int64_t size = sizes[2] / tn_max(heads, 1);
  return (headed){{sizes[0], heads, sizes[1], size},
                  {strides[0], size * strides[2], strides[1], strides[2]}};
}

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, LENGTHS };

static tn_status check_attention(const tn_call *call) {
  const tn_dtype dtype = call->inputs[QUERY]->dtype;
  const tn_view *mask = tn_input(call, MASK);
  if (tn_input(call, PAST_KEY) || call->output_count > 1) {
    return tn_decline(call, "it takes no past, and gives only Y");
  }
  if (call->inputs[VALUE]->dtype != dtype ||
      (mask && mask->dtype != dtype && mask->dtype != TN_BOOL) ||
      tn_dtype_from_onnx(tn_attr_int(call, "softmax_precision")) == TN_FLOAT64) {
    return tn_decline(call, "V, the mask or the softmax has a type of its own");
  }
  return tn_input(call, LENGTHS) ? call->host->make_dense(call, LENGTHS) : TN_OK;
}

static attention_shape describe_op(const tn_call *call, const headed *q, const headed *k) {
  const headed v = split_heads(call->inputs[VALUE], k->shape[HEADS]);
  const headed y = split_heads(call->outputs[0], q->shape[HEADS]);
  const tn_view *mask = tn_input(call, MASK);
  attention_shape a = {
      .batches = q->shape[BATCH],
      .heads = q->shape[HEADS],
      .queries = q->shape[STEPS],
      .keys = k->shape[STEPS],
      .depth = q->shape[SIZE],
      .value_depth = v.shape[SIZE],
      .k_strides = {k->strides[BATCH], k->strides[HEADS], k->strides[SIZE], k->strides[STEPS]}};
  memcpy(a.q_strides, q->strides, sizeof a.q_strides);
  memcpy(a.v_strides, v.strides, sizeof a.v_strides);
  memcpy(a.y_strides, y.strides, sizeof a.y_strides);
  if (mask && mask->rank > 0) {
    tn_broadcast_strides(mask, RANK, a.mask_strides);
    a.keys = tn_min(a.keys, mask->shape[mask->rank - 1]);
  }
  return a;
}

static tn_status plan_op(tn_call *call, gpu_op op) {
  (void)op;
  TN_TRY(check_attention(call));
  const headed q = split_heads(call->inputs[QUERY], tn_attr_int(call, "q_num_heads"));
  const headed k = split_heads(call->inputs[KEY], tn_attr_int(call, "kv_num_heads"));
  const attention_shape a = describe_op(call, &q, &k);
  const int64_t farthest = tn_min(k.shape[STEPS] + a.queries, 2L * LONGEST);
  const int64_t after = tn_attr_int(call, "is_causal") ? 0 : tn_attr_int(call, "right_window_size");
  const double scale = tn_attr_of(call, "scale") ? tn_attr_float(call, "scale")
                                                 : 1 / sqrt((double)tn_max(1, a.depth));
  const gpu_attention_params p = {
      .sharing = gpu_divisor_of(a.heads / tn_max(k.shape[HEADS], 1)),
      .before = (int32_t)tn_min(tn_attr_int(call, "left_window_size"), farthest),
      .after = (int32_t)tn_min(after, farthest),
      .scale = (float)scale,
      .softcap = (float)tn_attr_float(call, "softcap"),
      .mask_is_bool = tn_input(call, MASK) && call->inputs[MASK]->dtype == TN_BOOL,
      .zero_if_blind = true};
  const attention_operands from = {.q = QUERY, .k = KEY, .v = VALUE, .mask = MASK};
  return add_attention(call, &a, &from, LENGTHS, p);
}

static tn_status plan_rotary(tn_call *call, gpu_op op) {
  enum { X, COSINES, SINES, POSITIONS };
  (void)op;
  const bool has_dense_heads = call->inputs[X]->strides[call->inputs[X]->rank - 1] == 1;
  const uint32_t last = tn_input(call, POSITIONS) ? POSITIONS : SINES;
  for (uint32_t slot = has_dense_heads ? COSINES : X; slot <= last; slot++) {
    TN_TRY(call->host->make_dense(call, slot));
  }
  const tn_view *table = call->inputs[COSINES];
  const headed x = split_heads(call->inputs[X], tn_attr_int(call, "num_heads"));
  const headed y = split_heads(call->outputs[0], x.shape[HEADS]);
  const gpu_axes heads = {.rank = 3,
                          .shape = {x.shape[BATCH], x.shape[HEADS], x.shape[STEPS]},
                          .strides = {{x.strides[BATCH], x.strides[HEADS], x.strides[STEPS]},
                                      {y.strides[BATCH], y.strides[HEADS], y.strides[STEPS]},
                                      {x.shape[STEPS], 0, 1}},
                          .first = {gpu_first(call->inputs[X])}};
  gpu_step step = {.source = "elementwise",
                   .name = "rotate_pairs",
                   .dtype = table->dtype,
                   .params.rotary = {.size = gpu_divisor_of(x.shape[SIZE]),
                                     .pairs = (int32_t)table->shape[table->rank - 1],
                                     .rows = (int32_t)tn_view_span(table, 0, table->rank - 1),
                                     .is_interleaved = tn_attr_int(call, "interleaved") != 0},
                   .params_size = sizeof(gpu_rotary_params),
                   .pointers = {gpu_input(call, X), gpu_input(call, COSINES),
                                gpu_input(call, SINES), gpu_input(call, POSITIONS),
                                gpu_output(call, 0)},
                   .takes_alarm = true,
                   .cause = tn_input(call, POSITIONS) ? GPU_BAD_POSITION : GPU_NO_CAUSE};
  TN_TRY(gpu_walk_from(call->device_state, &heads, &step.params.rotary.heads));
  return gpu_add_map(call, &step, call->outputs[0]->count);
}

static const tn_kernel_def kernels[] = {
    GPU_KERNEL("Attention", plan_op, GPU_IDENTITY, GPU_STRIDED, GPU_FLOATS, .revision = 1),
    GPU_KERNEL("RotaryEmbedding", plan_rotary, GPU_IDENTITY, GPU_STRIDED, GPU_FLOATS,
               .revision = 1),
};

const tn_manifest gpu_attention = TN_PART(TN_KERNELS(kernels));
