// The normalisations and Softmax. All but BatchNormalization use the vector code, which needs no
// primitive for each new length, and whose long sums stay accurate.
#include "kernels/kernel.h"
#include "sizes.h"

#include <tenon/sdk/axes.h>

typedef struct rows_state {
  int64_t columns;
  int64_t channels; // if each row has one scale and bias: after how many rows they repeat
  float epsilon;
} rows_state;

static tn_status prepare_rows(tn_call *call, uint32_t first_axis, int64_t channels) {
  TN_TRY(dnn_kernel_check(call));
  const tn_view *x = call->inputs[0];
  const rows_state state = {tn_view_span(x, first_axis, x->rank), channels,
                            (float)tn_attr_float(call, "epsilon")};
  return dnn_keep_state(call, &state, sizeof state, NULL);
}

static tn_status run_rows(const tn_call *call) {
  const rows_state *state = call->state;
  const tn_range_fn *body = call->data;
  tn_parallel_for(call, call->inputs[0]->count / state->columns, DNN_ELEMENT_GRAIN / state->columns,
                  *body, (void *)call);
  return TN_OK;
}

static void normalize_rows(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const tn_call *call = data;
  const rows_state *state = call->state;
  for (int64_t row = begin; row < end; row++) {
    const int64_t channel = state->channels ? row % state->channels : 0;
    dnn_vector_of(call)->normalize(
        tn_out(call, 0, float) + row * state->columns, tn_in(call, 0, float) + row * state->columns,
        tn_in(call, 1, float) + channel, tn_input(call, 2) ? tn_in(call, 2, float) + channel : NULL,
        !state->channels, state->epsilon, state->columns);
  }
}

static void rms_rows(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const tn_call *call = data;
  const rows_state *state = call->state;
  for (int64_t at = begin * state->columns; at < end * state->columns; at += state->columns) {
    dnn_vector_of(call)->normalize_rms(tn_out(call, 0, float) + at, tn_in(call, 0, float) + at,
                                       tn_in(call, 1, float), state->epsilon, state->columns);
  }
}

static void softmax_rows(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const tn_call *call = data;
  const int64_t columns = ((const rows_state *)call->state)->columns;
  for (int64_t at = begin * columns; at < end * columns; at += columns) {
    dnn_vector_of(call)->softmax(tn_out(call, 0, float) + at, tn_in(call, 0, float) + at, 1, NULL,
                                 columns);
  }
}

static void log_softmax_rows(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const tn_call *call = data;
  const int64_t columns = ((const rows_state *)call->state)->columns;
  for (int64_t at = begin * columns; at < end * columns; at += columns) {
    dnn_vector_of(call)->log_softmax(tn_out(call, 0, float) + at, tn_in(call, 0, float) + at,
                                     columns);
  }
}

static tn_status check_parameters(const tn_call *call) {
  for (uint32_t i = 1; i < call->input_count; i++) {
    if (call->inputs[i] && call->inputs[i]->dtype != TN_FLOAT32) {
      return tn_decline(call, "parameters that are not float32");
    }
  }
  return TN_OK;
}

static tn_status prepare_layer_norm(tn_call *call) {
  TN_TRY(check_parameters(call));
  const tn_view *x = call->inputs[0];
  const uint32_t axis = tn_axis(tn_attr_int(call, "axis"), x->rank);
  if (!tn_same_shape(x, call->outputs[0])) {
    return tn_decline(call, "a scale or a bias that widens the rows");
  }
  for (uint32_t i = 1; i < call->input_count; i++) {
    const tn_view *view = call->inputs[i];
    const uint32_t outer = view && view->rank > x->rank - axis ? view->rank - (x->rank - axis) : 0;
    if (view &&
        (view->count != tn_view_span(x, axis, x->rank) || tn_view_span(view, 0, outer) > 1)) {
      return tn_decline(call, "a scale or a bias that is not one whole row");
    }
  }
  call->implementation = dnn_own_name(call, "normalize");
  return prepare_rows(call, axis, 0);
}

static tn_status prepare_instance_norm(tn_call *call) {
  TN_TRY(check_parameters(call));
  call->implementation = dnn_own_name(call, "normalize");
  return prepare_rows(call, 2, call->inputs[0]->shape[1]);
}

static tn_status prepare_row_softmax(tn_call *call) {
  const tn_view *x = call->inputs[0];
  const uint32_t axis = tn_axis(tn_attr_int(call, "axis"), x->rank);
  if (tn_view_span(x, axis + 1, x->rank) != 1) {
    return tn_decline(call, "the axis is not the last");
  }
  call->implementation = dnn_own_name(call, "softmax");
  return prepare_rows(call, axis, 0);
}

typedef struct columns_state {
  int64_t rows;
  int64_t columns;
  int64_t strips; // of one matrix, each a vector wide
  int logarithmic;
} columns_state;

static tn_status prepare_column_softmax(tn_call *call) {
  TN_TRY(dnn_kernel_check(call));
  const tn_view *x = call->inputs[0];
  const uint32_t axis = tn_axis(tn_attr_int(call, "axis"), x->rank);
  const int64_t columns = tn_view_span(x, axis + 1, x->rank);
  const columns_state state = {x->shape[axis], columns,
                               tn_divide_up(columns, dnn_vector_of(call)->lanes),
                               strcmp(call->op, "LogSoftmax") == 0};
  call->implementation = dnn_own_name(call, "softmax");
  return dnn_keep_state(call, &state, sizeof state, NULL);
}

static void softmax_strips(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const tn_call *call = data;
  const columns_state *state = call->state;
  const dnn_vector *vector = dnn_vector_of(call);
  for (int64_t strip = begin; strip < end; strip++) {
    const int64_t column = strip % state->strips * vector->lanes;
    const int64_t at = strip / state->strips * state->rows * state->columns + column;
    vector->softmax_down(tn_out(call, 0, float) + at, tn_in(call, 0, float) + at, state->rows,
                         state->columns, state->columns - column, state->logarithmic);
  }
}

static tn_status run_column_softmax(const tn_call *call) {
  const columns_state *state = call->state;
  const int64_t matrices = call->inputs[0]->count / (state->rows * state->columns);
  tn_parallel_for(call, matrices * state->strips,
                  DNN_ELEMENT_GRAIN / (state->rows * dnn_vector_of(call)->lanes), softmax_strips,
                  (void *)call);
  return TN_OK;
}

static tn_status prepare_batch_norm(tn_call *call) {
  TN_TRY(check_parameters(call));
  TN_TRY(dnn_kernel_check(call));
  const tn_view *x = call->inputs[0];
  if (x->rank < 2) {
    return tn_decline(call, "no axis of channels");
  }
  dnn_spec spec = {.kind = DNN_KIND_BATCH_NORM, .epsilon = (float)tn_attr_float(call, "epsilon")};
  spec.operands[DNN_X].layout = spec.operands[DNN_Y].layout =
      dnn_floats(x->shape[0], x->shape[1], 1, tn_view_span(x, 2, x->rank));
  for (int i = DNN_W; i <= DNN_VARIANCE; i++) {
    spec.operands[i].layout = dnn_floats(x->shape[1]);
  }
  return dnn_kernel_prepare(call, &spec, NULL);
}

#define COLUMNS(op_name)                                                                           \
  DNN_KERNEL(op_name, .prepare = prepare_column_softmax, .run = run_column_softmax,                \
             .destroy = tn_free_state, .priority = -1)
#define ROWS(op_name, kernel_name, function, body)                                                 \
  DNN_KERNEL(op_name, .prepare = (function), .run = run_rows, .destroy = tn_free_state,            \
             .data = (void *)&(const tn_range_fn){body}, .name = (kernel_name))

static const tn_kernel_def kernels[] = {
    DNN_KERNEL("LayerNormalization", .revision = 1, .prepare = prepare_layer_norm, .run = run_rows,
               .destroy = tn_free_state, .data = (void *)&(const tn_range_fn){normalize_rows}),
    DNN_KERNEL("RMSNormalization", .revision = 1, .prepare = prepare_layer_norm, .run = run_rows,
               .destroy = tn_free_state, .data = (void *)&(const tn_range_fn){rms_rows}),
    ROWS("InstanceNormalization", NULL, prepare_instance_norm, normalize_rows),
    ROWS("Softmax", "Softmax of rows", prepare_row_softmax, softmax_rows),
    ROWS("LogSoftmax", "LogSoftmax of rows", prepare_row_softmax, log_softmax_rows),
    COLUMNS("Softmax"),
    COLUMNS("LogSoftmax"),
    DNN_PRIMITIVE_KERNEL("BatchNormalization", .prepare = prepare_batch_norm),
};

const tn_manifest dnn_normalize_part = TN_PART(TN_KERNELS(kernels));
