// Chooses a layer's code, and makes the steps of those that run on the plugin's own.
#include "library/compat.h"
#include "library/process.h"
#include "library/weighted.h"
#include "program/layer.h"

static dnn_conv describe_conv(const dnn_layer *layer) {
  dnn_conv conv = {.images = layer->last->view->shape[0],
                   .in_channels = layer->depth * layer->groups,
                   .out_channels = layer->filters,
                   .window = dnn_as_image(&layer->window, layer->groups > 1)};
  conv.tile_size = layer->groups == 1 ? dnn_winograd_tile_size(&conv) : 0;
  return conv;
}

// With few channels on either side, a tap is too small a product.
static int gains_from_dilated_form(const dnn_vector *vector, const dnn_conv *conv) {
  return vector->lanes < 16 && conv->window.pad_begin[1] > DNN_WIDEST_FAST_PAD &&
         conv->in_channels >= 16 && conv->out_channels >= 16;
}

static int has_own_form(const dnn_vector *vector, const dnn_layer *layer, const dnn_conv *conv) {
  if (layer->groups == 1) {
    return dnn_is_plain_conv(layer->node, &layer->window) || gains_from_dilated_form(vector, conv);
  }
  return layer->depth == 1 && layer->groups == layer->filters && dnn_depthwise_takes(vector, conv);
}

// On vectors, bfloat16 at most doubles the speed, which is less than the larger Winograd tile
// gives, and less than it loses on a first layer's few channels.
static int gains_from_bfloat16(const dnn_backend *backend, const dnn_layer *layer,
                               const dnn_conv *conv) {
  return dnn_conv_takes_bfloat16(backend, layer->depth, &layer->window) &&
         (backend->processor.has_matrix_unit || (conv->tile_size < 4 && layer->depth >= 16));
}

dnn_code dnn_choose_code(const dnn_compiler *compiler, const dnn_layer *layer) {
  const dnn_backend *backend = compiler->graph.backend;
  const dnn_code usual =
      backend->library_only && dnn_may_generate_code() ? DNN_ON_FLOATS : DNN_OWN_CODE;
  if (!layer->is_conv) {
    return backend->bfloat16 ? DNN_ON_BFLOAT16 : usual;
  }
  if (dnn_window_can_miss(&layer->window) || dnn_window_is_long(&layer->window)) {
    return DNN_OWN_CODE;
  }
  const dnn_conv conv = describe_conv(layer);
  if (gains_from_bfloat16(backend, layer, &conv)) {
    return DNN_ON_BFLOAT16;
  }
  return has_own_form(dnn_vector_of(compiler->call), layer, &conv) ? usual : DNN_ON_FLOATS;
}

typedef struct conv_form {
  const char *name;
  tn_status (*prepare)(const tn_call *call, dnn_conv *conv);
  void (*pack)(const tn_call *call, const dnn_conv *conv, const float *weights, float *packed);
  void (*run)(const tn_call *call, const dnn_conv *conv, const dnn_conv_data *data);
} conv_form;

#define CONV_FORM(name)                                                                            \
  { #name, dnn_##name##_prepare, dnn_##name##_pack, dnn_##name##_run }

typedef struct conv_step {
  dnn_conv conv;
  dnn_activation activation;
  const conv_form *form;
} conv_step;

static tn_status run_conv(const tn_call *call, const void *state, void *const *data) {
  const conv_step *step = state;
  dnn_conv conv = step->conv;
  if (!conv.packed) {
    step->form->pack(call, &conv, data[DNN_AT_WEIGHTS], data[DNN_AT_PACKED]);
    conv.packed = data[DNN_AT_PACKED];
  }
  step->form->run(call, &conv,
                  &(dnn_conv_data){data[DNN_AT_X], data[DNN_AT_WEIGHTS], data[DNN_AT_Y],
                                   dnn_epilogue_of(step->activation, data), data[DNN_AT_SCRATCH]});
  return TN_OK;
}

static const conv_form *choose_form(dnn_compiler *compiler, const dnn_layer *layer,
                                    const dnn_conv *conv) {
  static const conv_form depthwise = CONV_FORM(depthwise);
  static const conv_form winograd = CONV_FORM(winograd);
  static const conv_form direct = CONV_FORM(direct);
  static const conv_form dilated = {"dilated", dnn_dilated_prepare, dnn_direct_pack,
                                    dnn_dilated_run};
  if (layer->groups > 1) {
    dnn_add_name(compiler, dnn_own_name(compiler->call, "depthwise"));
    return &depthwise;
  }
  if (conv->tile_size) {
    dnn_add_name(compiler, dnn_own_name(compiler->call, "winograd"));
    return &winograd;
  }
  if (!dnn_is_plain_conv(layer->node, &layer->window)) {
    dnn_add_name(compiler, dnn_own_name(compiler->call, "dilated"));
    return &dilated;
  }
  dnn_add_name(compiler, dnn_own_name(compiler->call, "direct"));
  return &direct;
}

typedef struct filters {
  const conv_step *step;
  const float *weights;
} filters;

static tn_status fill_filters(const tn_call *call, const void *data, void *packed) {
  const filters *given = data;
  given->step->form->pack(call, &given->step->conv, given->weights, packed);
  return TN_OK;
}

// Weights that are not constant are packed in each run, into the region's scratch.
static tn_status prepare_conv(dnn_compiler *compiler, const dnn_layer *layer, conv_step *step,
                              dnn_place *places) {
  const tn_view *weights = dnn_input_view(compiler->call, layer->weights);
  step->form = choose_form(compiler, layer, &step->conv);
  TN_TRY(step->form->prepare(compiler->call, &step->conv));
  if (step->conv.tile_size || !dnn_is_constant(weights)) {
    places[DNN_AT_WEIGHTS] = dnn_read(compiler, layer->weights).place;
  }
  if (!dnn_is_constant(weights)) {
    places[DNN_AT_PACKED] = dnn_new_buffer(compiler, step->conv.packed_size);
    return TN_OK;
  }
  const dnn_packing packing = {.name = step->form->name,
                               .words = {step->conv.tile_size},
                               .bytes = step->conv.packed_size,
                               .fill = fill_filters,
                               .data = &(filters){step, weights->data}};
  const void *packed = NULL;
  TN_TRY(dnn_pack_once(compiler->call, weights, &packing, &packed));
  step->conv.packed = packed;
  return TN_OK;
}

static int reads_runs_of_pixels(const dnn_layer *layer, const dnn_conv *conv) {
  const tn_window *window = &conv->window;
  return dnn_is_plain_conv(layer->node, &layer->window) && !conv->tile_size &&
         (window->kernel[1] > 1 ||
          window->pad_begin[0] + window->pad_end[0] + window->pad_begin[1] + window->pad_end[1] >
              0);
}

static tn_status emit_conv(dnn_compiler *compiler, const dnn_layer *layer, const dnn_tensor *y,
                           dnn_place *places) {
  conv_step state = {.conv = describe_conv(layer), .activation = layer->activation};
  dnn_tensor x = dnn_read(compiler, layer->x);
  TN_TRY(dnn_as_pixels(compiler,
                       (dnn_form){DNN_FLOATS, 1, reads_runs_of_pixels(layer, &state.conv)}, &x));
  state.conv.x_stride = dnn_pixel_stride(&x, 1);
  state.conv.y_stride = dnn_pixel_stride(y, 1);
  TN_TRY(prepare_conv(compiler, layer, &state, places));
  places[DNN_AT_X] = x.place;
  places[DNN_AT_SCRATCH] = dnn_new_buffer(compiler, state.conv.scratch_size);
  dnn_step *step = NULL;
  TN_TRY(dnn_add_step(compiler, run_conv, sizeof state, places, DNN_LAYER_PLACES, &step));
  memcpy(step->state, &state, sizeof state);
  return TN_OK;
}

static tn_status run_product(const tn_call *call, const void *state, void *const *data) {
  dnn_gemm gemm = *(const dnn_gemm *)state;
  gemm.a = data[DNN_AT_X];
  gemm.c = data[DNN_AT_Y];
  gemm.unpacked.data = data[DNN_AT_WEIGHTS];
  gemm.scratch = data[DNN_AT_SCRATCH];
  gemm.epilogue = dnn_epilogue_of(gemm.epilogue.activation, data);
  dnn_gemm_run(call, &gemm);
  return TN_OK;
}

static tn_status prepare_product(dnn_compiler *compiler, const dnn_layer *layer, dnn_gemm *gemm,
                                 dnn_place *places) {
  const tn_call *call = compiler->call;
  const tn_view *view = dnn_input_view(call, layer->weights);
  const uint32_t across = dnn_filter_axis(layer->node);
  const dnn_matrix weights = {view->data, layer->depth, layer->filters, view->strides[!across],
                              view->strides[across]};
  if (view->dtype == TN_FLOAT16) {
    places[DNN_AT_SCRATCH] = dnn_new_buffer(compiler, dnn_gemm_scratch(call));
    dnn_add_name(compiler, dnn_own_name(call, "gemm_float16"));
    return dnn_pack_halves(call, view, &weights, &gemm->halves);
  }
  if (!compiler->graph.backend->packs_all && dnn_gemm_can_skip_packing(gemm->rows, &weights)) {
    gemm->unpacked = weights;
    places[DNN_AT_WEIGHTS] = dnn_read(compiler, layer->weights).place;
    places[DNN_AT_SCRATCH] = dnn_new_buffer(compiler, dnn_gemm_scratch(call));
    dnn_add_name(compiler, dnn_own_name(call, "gemm_unpacked"));
    return TN_OK;
  }
  dnn_add_name(compiler, dnn_own_name(call, "gemm"));
  return dnn_pack_constant(call, view, &weights, &gemm->b);
}

static tn_status emit_product(dnn_compiler *compiler, const dnn_layer *layer, const dnn_tensor *y,
                              dnn_place *places) {
  dnn_tensor x = dnn_read(compiler, layer->x);
  TN_TRY(dnn_as_pixels(compiler, dnn_form_for(layer, DNN_FLOAT32, x.rank, 0), &x));
  dnn_gemm gemm =
      dnn_plain_gemm(layer->last->view->count / layer->filters, layer->depth, layer->filters);
  gemm.row_stride = dnn_pixel_stride(&x, x.rank - 1);
  gemm.c_stride = dnn_pixel_stride(y, y->rank - 1);
  gemm.epilogue.activation = layer->activation;
  places[DNN_AT_X] = x.place;
  TN_TRY(prepare_product(compiler, layer, &gemm, places));
  dnn_step *step = NULL;
  TN_TRY(dnn_add_step(compiler, run_product, sizeof gemm, places, DNN_LAYER_PLACES, &step));
  memcpy(step->state, &gemm, sizeof gemm);
  return TN_OK;
}

tn_status dnn_emit_own_layer(dnn_compiler *compiler, const dnn_layer *layer) {
  const dnn_tensor y = dnn_layer_target(compiler, layer, DNN_FLOAT32);
  dnn_place places[DNN_LAYER_PLACES] = {y.place};
  TN_TRY(dnn_place_ending(compiler, layer, places));
  TN_TRY((layer->is_conv ? emit_conv : emit_product)(compiler, layer, &y, places));
  return dnn_deliver(compiler, layer->last, &y);
}
