// All that differs between oneDNN 2.6 and 3.
#include "library/compat.h"

#include <stdlib.h>

#define INFERENCE dnnl_forward_inference
#define NORM_FLAGS (dnnl_use_global_stats | dnnl_use_scale | dnnl_use_shift)

typedef struct geometry {
  dnnl_dims_t gaps; // oneDNN's dilations count from 0
  dnnl_dims_t pad_end;
} geometry;

static geometry geometry_of(const tn_window *window) {
  geometry result = {{0}, {0}};
  if (!window) {
    return result;
  }
  for (uint32_t axis = 0; axis < window->rank; axis++) {
    result.gaps[axis] = window->dilations[axis] - 1;
    result.pad_end[axis] = window->pad_end[axis] + window->overhang[axis];
  }
  return result;
}

static void write_words(int64_t *out_words, dnnl_data_type_t type, int rank,
                        const dnnl_dim_t *strides, int blocks, const dnnl_dim_t *block_sizes,
                        const dnnl_dim_t *block_axes) {
  memset(out_words, 0, DNN_DESC_WORDS * sizeof *out_words);
  *out_words++ = type;
  for (int i = 0; i < DNNL_MAX_NDIMS; i++, out_words += 3) {
    out_words[0] = i < rank ? strides[i] : 0;
    out_words[1] = i < blocks ? block_sizes[i] : 0;
    out_words[2] = i < blocks ? block_axes[i] : 0;
  }
}

#if DNNL_VERSION_MAJOR >= 3

dnn_desc *dnn_desc_create(const dnn_layout *layout, int any_layout) {
  dnnl_memory_desc_t desc = NULL;
  const dnnl_status_t status =
      any_layout ? dnnl_memory_desc_create_with_tag(&desc, layout->rank, layout->sizes,
                                                    layout->type, dnnl_format_tag_any)
                 : dnnl_memory_desc_create_with_strides(&desc, layout->rank, layout->sizes,
                                                        layout->type, layout->strides);
  return status == dnnl_success ? desc : NULL;
}

void dnn_desc_destroy(dnn_desc *desc) {
  if (desc) {
    dnnl_memory_desc_destroy(desc);
  }
}

void dnn_desc_identify(const dnn_desc *desc, int64_t *out_words) {
  static const dnnl_dims_t none = {0};
  dnnl_data_type_t type = dnnl_data_type_undef;
  int rank = 0;
  int blocks = 0;
  const dnnl_dims_t *strides = &none;
  const dnnl_dims_t *sizes = &none;
  const dnnl_dims_t *axes = &none;
  dnnl_memory_desc_query(desc, dnnl_query_data_type, &type);
  dnnl_memory_desc_query(desc, dnnl_query_ndims_s32, &rank);
  dnnl_memory_desc_query(desc, dnnl_query_strides, &strides);
  dnnl_memory_desc_query(desc, dnnl_query_inner_nblks_s32, &blocks);
  dnnl_memory_desc_query(desc, dnnl_query_inner_blks, &sizes);
  dnnl_memory_desc_query(desc, dnnl_query_inner_idxs, &axes);
  write_words(out_words, type, rank, *strides, blocks, *sizes, *axes);
}

dnnl_status_t dnn_primitive_desc_create(dnnl_primitive_desc_t *out_desc, dnnl_engine_t engine,
                                        const dnn_spec *spec, dnn_desc *const *descs,
                                        const_dnnl_primitive_attr_t attr) {
  const tn_window *window = spec->window;
  const geometry more = geometry_of(window);
  const dnn_desc *x = descs[DNN_X];
  const dnn_desc *y = descs[DNN_Y];
  switch (spec->kind) {
  case DNN_KIND_MATMUL:
    return dnnl_matmul_primitive_desc_create(out_desc, engine, x, descs[DNN_W], descs[DNN_BIAS], y,
                                             attr);
  case DNN_KIND_CONV:
    return dnnl_convolution_forward_primitive_desc_create(
        out_desc, engine, INFERENCE, dnnl_convolution_direct, x, descs[DNN_W], descs[DNN_BIAS], y,
        window->strides, more.gaps, window->pad_begin, more.pad_end, attr);
  case DNN_KIND_POOL:
    return dnnl_pooling_forward_primitive_desc_create(
        out_desc, engine, INFERENCE, spec->algorithm, x, y, window->strides, window->kernel,
        more.gaps, window->pad_begin, more.pad_end, attr);
  case DNN_KIND_BATCH_NORM:
    return dnnl_batch_normalization_forward_primitive_desc_create(out_desc, engine, INFERENCE, x, y,
                                                                  spec->epsilon, NORM_FLAGS, attr);
  case DNN_KIND_ELTWISE:
    return dnnl_eltwise_forward_primitive_desc_create(out_desc, engine, INFERENCE, spec->algorithm,
                                                      x, y, 0, 0, attr);
  default:
    return dnnl_binary_primitive_desc_create(out_desc, engine, spec->algorithm, x, descs[DNN_W], y,
                                             attr);
  }
}

dnnl_status_t dnn_attr_set_scales(dnnl_primitive_attr_t attr, const dnn_spec *spec) {
  const int has_groups = spec->operands[DNN_W].layout.rank > spec->operands[DNN_Y].layout.rank;
  const int filter_axes = has_groups ? 3 : 1;
  return dnnl_primitive_attr_set_scales_mask(attr, DNNL_ARG_WEIGHTS,
                                             spec->kind == DNN_KIND_CONV ? filter_axes : 1 << 1);
}

int dnn_scales_argument(void) {
  return DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS;
}

double dnn_bias_beside(double scale, double bias) {
  (void)scale;
  return bias;
}

dnnl_status_t dnn_append_post_op(dnnl_post_ops_t list, const dnn_post_op *op) {
  return dnnl_post_ops_append_eltwise(list, op->algorithm, op->alpha, op->beta);
}

#else

dnn_desc *dnn_desc_create(const dnn_layout *layout, int any_layout) {
  dnnl_memory_desc_t *desc = malloc(sizeof *desc); // where version 3 allocates it itself
  if (!desc) {
    return NULL;
  }
  const dnnl_status_t status =
      any_layout ? dnnl_memory_desc_init_by_tag(desc, layout->rank, layout->sizes, layout->type,
                                                dnnl_format_tag_any)
                 : dnnl_memory_desc_init_by_strides(desc, layout->rank, layout->sizes, layout->type,
                                                    layout->strides);
  if (status != dnnl_success) {
    free(desc);
    return NULL;
  }
  return desc;
}

void dnn_desc_destroy(dnn_desc *desc) {
  free(desc);
}

void dnn_desc_identify(const dnn_desc *desc, int64_t *out_words) {
  const dnnl_memory_desc_t *fields = desc;
  const dnnl_blocking_desc_t *blocking = &fields->format_desc.blocking;
  write_words(out_words, fields->data_type, fields->ndims, blocking->strides, blocking->inner_nblks,
              blocking->inner_blks, blocking->inner_idxs);
}

typedef union op_desc {
  dnnl_matmul_desc_t matmul;
  dnnl_convolution_desc_t conv;
  dnnl_pooling_v2_desc_t pool;
  dnnl_batch_normalization_desc_t batch_norm;
  dnnl_eltwise_desc_t eltwise;
  dnnl_binary_desc_t binary;
} op_desc;

static dnnl_status_t describe_op(op_desc *op, const dnn_spec *spec, dnn_desc *const *descs) {
  const tn_window *window = spec->window;
  const geometry more = geometry_of(window);
  const dnn_desc *x = descs[DNN_X];
  const dnn_desc *y = descs[DNN_Y];
  switch (spec->kind) {
  case DNN_KIND_MATMUL:
    return dnnl_matmul_desc_init(&op->matmul, x, descs[DNN_W], descs[DNN_BIAS], y);
  case DNN_KIND_CONV:
    return dnnl_dilated_convolution_forward_desc_init(
        &op->conv, INFERENCE, dnnl_convolution_direct, x, descs[DNN_W], descs[DNN_BIAS], y,
        window->strides, more.gaps, window->pad_begin, more.pad_end);
  case DNN_KIND_POOL:
    return dnnl_pooling_v2_forward_desc_init(&op->pool, INFERENCE, spec->algorithm, x, y,
                                             window->strides, window->kernel, more.gaps,
                                             window->pad_begin, more.pad_end);
  case DNN_KIND_BATCH_NORM:
    return dnnl_batch_normalization_forward_desc_init(&op->batch_norm, INFERENCE, x, spec->epsilon,
                                                      NORM_FLAGS);
  case DNN_KIND_ELTWISE:
    return dnnl_eltwise_forward_desc_init(&op->eltwise, INFERENCE, spec->algorithm, x, 0, 0);
  default:
    return dnnl_binary_desc_init(&op->binary, spec->algorithm, x, descs[DNN_W], y);
  }
}

dnnl_status_t dnn_primitive_desc_create(dnnl_primitive_desc_t *out_desc, dnnl_engine_t engine,
                                        const dnn_spec *spec, dnn_desc *const *descs,
                                        const_dnnl_primitive_attr_t attr) {
  op_desc op;
  const dnnl_status_t status = describe_op(&op, spec, descs);
  return status == dnnl_success ? dnnl_primitive_desc_create(out_desc, &op, attr, engine, NULL)
                                : status;
}

dnnl_status_t dnn_attr_set_scales(dnnl_primitive_attr_t attr, const dnn_spec *spec) {
  return dnnl_primitive_attr_set_output_scales(attr, spec->operands[DNN_SCALES].layout.sizes[0],
                                               1 << 1, spec->scales);
}

int dnn_scales_argument(void) {
  return 0;
}

// This version scales the bias too.
double dnn_bias_beside(double scale, double bias) {
  return bias / scale;
}

dnnl_status_t dnn_append_post_op(dnnl_post_ops_t list, const dnn_post_op *op) {
  return dnnl_post_ops_append_eltwise(list, 1, op->algorithm, op->alpha, op->beta);
}

#endif
