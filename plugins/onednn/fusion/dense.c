// A dense layer as one pass: a product with constant weights, its bias, a residual sum and an
// activation.
#include "compute/gemm.h"
#include "compute/passes.h"
#include "fusion/fusion.h"
#include "library/weighted.h"

enum { PRODUCT = DNN_OWN_SLOT, X, WEIGHTS, BIAS };

typedef struct dense_state {
  const dnn_region_kind *kind;
  dnn_primitive *primitive; // for bfloat16; otherwise the product is the plugin's own
  dnn_gemm gemm;
  int32_t x_slot;
  int32_t weights_slot;
  int32_t bias_slot;
  int32_t residual_slot;
} dense_state;

static int64_t row_length(const tn_view *view) {
  return view && view->rank > 0 ? view->shape[view->rank - 1] : -1;
}

static int is_row(const tn_graph_view *graph, int32_t value) {
  const tn_view *view = tn_value_view(graph, value);
  return view && view->count == row_length(view);
}

static int adds_rows(const tn_graph_view *graph, int32_t value) {
  const tn_node *node = tn_value_producer(graph, value);
  return row_length(tn_value_view(graph, node->inputs[0])) ==
         row_length(tn_value_view(graph, node->inputs[1]));
}

static int is_matrix(const tn_graph_view *graph, int32_t value) {
  return dnn_is_floats(graph, value) && tn_value_view(graph, value)->rank == 2;
}

static int is_plain_product(const tn_graph_view *graph, int32_t value) {
  const tn_node *node = tn_value_producer(graph, value);
  if (!tn_node_is(node, "Gemm")) {
    return 1;
  }
  const int32_t c = tn_node_input(node, 2);
  return tn_attr_float(node, "alpha") == 1 && !tn_attr_int(node, "transA") &&
         (c < 0 ||
          (tn_attr_float(node, "beta") == 1 && is_row(graph, c) &&
           row_length(tn_value_view(graph, c)) == row_length(tn_value_view(graph, value))));
}

static const tn_pattern right_side = {
    .flags = TN_MATCH_CONSTANT, .slot = WEIGHTS, .accept = is_matrix};
static const tn_pattern matmul = {.op = "MatMul", .slot = PRODUCT, TN_FROM(TN_ANY(X), &right_side)};
static const tn_pattern biased = {.op = "Add",
                                  .flags = TN_MATCH_COMMUTES,
                                  .accept = adds_rows,
                                  TN_FROM(&matmul, TN_MATCH(NULL, .slot = BIAS, .accept = is_row))};
static const tn_pattern either_product = {.op = "MatMul|Gemm",
                                          .slot = PRODUCT,
                                          .accept = is_plain_product,
                                          TN_FROM(TN_ANY(X), &right_side)};

static const tn_pattern *const patterns[] = {DNN_ENDING(&biased), DNN_ENDING(&either_product)};

int dnn_match_dense(const tn_graph_view *graph, uint32_t node, tn_match *out_match) {
  return tn_match_node(graph, node, patterns[0], out_match) ||
         tn_match_node(graph, node, patterns[1], out_match);
}

static dnn_matrix weights_of(const tn_call *call, const tn_match *match) {
  const tn_graph_view *graph = call->region->graph;
  const tn_view *view = dnn_input_view(call, match->values[WEIGHTS]);
  const int flipped = tn_attr_int(tn_value_producer(graph, match->values[PRODUCT]), "transB") != 0;
  return (dnn_matrix){view->data, view->shape[flipped], view->shape[!flipped],
                      view->strides[flipped], view->strides[!flipped]};
}

static tn_status prepare_on_onednn(tn_call *call, const dnn_matrix *weights, dense_state *state) {
  const dnn_gemm *gemm = &state->gemm;
  dnn_spec spec = {.kind = DNN_KIND_MATMUL};
  spec.operands[DNN_X].layout = dnn_floats(gemm->rows, gemm->depth);
  spec.operands[DNN_Y].layout = dnn_floats(gemm->rows, gemm->columns);
  spec.operands[DNN_W].layout = (dnn_layout){
      dnnl_f32, 2, {gemm->depth, gemm->columns}, {weights->row_stride, weights->column_stride}};
  TN_TRY(dnn_weighted_create(call, &spec, call->inputs[state->weights_slot], &state->primitive));
  call->scratch_size = dnn_primitive_scratch(state->primitive);
  call->implementation = dnn_primitive_name(state->primitive);
  return TN_OK;
}

static tn_status prepare_own(tn_call *call, const dnn_matrix *weights, dense_state *state) {
  if (!dnn_backend_of(call)->packs_all && dnn_gemm_can_skip_packing(state->gemm.rows, weights)) {
    state->gemm.unpacked = *weights;
    call->scratch_size = dnn_gemm_scratch(call);
    call->implementation = dnn_own_name(call, "gemm_unpacked");
    return TN_OK;
  }
  call->implementation = dnn_own_name(call, "gemm");
  return dnn_pack_constant(call, call->inputs[state->weights_slot], weights, &state->gemm.b);
}

static int reads_weights(const dense_state *state) {
  return state->primitive ? !dnn_primitive_has_packed_weights(state->primitive) : !state->gemm.b;
}

static tn_status prepare(tn_call *call) {
  const tn_region *region = call->region;
  const uint32_t last = region->nodes[region->node_count - 1];
  tn_match match;
  if (!(tn_match_region(region, last, patterns[0], &match) ||
        tn_match_region(region, last, patterns[1], &match)) ||
      match.node_count != region->node_count ||
      !dnn_is_constant(dnn_input_view(call, match.values[WEIGHTS]))) {
    return tn_decline(call, "the region is no longer a dense layer with constant weights");
  }
  const dnn_matrix weights = weights_of(call, &match);
  const tn_node *product = tn_value_producer(region->graph, match.values[PRODUCT]);
  const int32_t bias = match.values[BIAS] >= 0 ? match.values[BIAS] : tn_node_input(product, 2);
  dense_state state = {.kind = &dnn_dense_region,
                       .gemm = dnn_plain_gemm(call->outputs[0]->count / weights.columns,
                                              weights.rows, weights.columns),
                       .x_slot = dnn_input_slot(call, match.values[X]),
                       .weights_slot = dnn_input_slot(call, match.values[WEIGHTS]),
                       .bias_slot = dnn_input_slot(call, bias),
                       .residual_slot = dnn_input_slot(call, match.values[DNN_RESIDUAL])};
  state.gemm.epilogue.activation = dnn_fused_activation(call, match.values[DNN_ACTIVATED]);
  if (dnn_backend_of(call)->bfloat16) {
    TN_TRY(prepare_on_onednn(call, &weights, &state));
  } else {
    TN_TRY(prepare_own(call, &weights, &state));
  }
  const int32_t slot = state.weights_slot;
  if (!reads_weights(&state) && slot != state.x_slot && slot != state.bias_slot &&
      slot != state.residual_slot) {
    call->host->skip_input(call, (uint32_t)slot);
  }
  return dnn_keep_state(call, &state, sizeof state, state.primitive);
}

static tn_status run(const tn_call *call) {
  const dense_state *state = call->state;
  dnn_gemm gemm = state->gemm;
  gemm.a = tn_in(call, state->x_slot, float);
  gemm.c = tn_out(call, 0, float);
  gemm.epilogue.bias = dnn_optional_input(call, state->bias_slot);
  gemm.epilogue.residual = dnn_optional_input(call, state->residual_slot);
  gemm.unpacked.data = reads_weights(state) ? tn_in(call, state->weights_slot, float) : NULL;
  gemm.scratch = call->scratch;
  if (!state->primitive) {
    dnn_gemm_run(call, &gemm);
    return TN_OK;
  }
  const void *data[DNN_OPERANDS] = {gemm.c, gemm.a, gemm.unpacked.data};
  TN_TRY(dnn_primitive_run(call, state->primitive, data, call->scratch));
  dnn_apply_epilogue(call, &gemm.epilogue, gemm.c, gemm.c, gemm.rows, gemm.columns);
  return TN_OK;
}

static void destroy(const tn_call *call) {
  dnn_primitive_destroy(call->host, ((dense_state *)call->state)->primitive);
  tn_free_state(call);
}

const dnn_region_kind dnn_dense_region = {prepare, run, destroy};
