// The parts of oneDNN's C API that changed in version 3.
#ifndef ONEDNN_LIBRARY_COMPAT_H
#define ONEDNN_LIBRARY_COMPAT_H

#include "library/spec.h"

// Without AVX-512, version 2 has fast code for a convolution's pads only up to this width. Beyond
// it, it unfolds the image, pads included.
enum { DNN_WIDEST_FAST_PAD = DNNL_VERSION_MAJOR >= 3 ? INT32_MAX : 3 };

// A memory descriptor, of either version.
typedef void dnn_desc;

// With `any_layout`, the strides are left to the primitive. Null on failure.
dnn_desc *dnn_desc_create(const dnn_layout *layout, int any_layout);
void dnn_desc_destroy(dnn_desc *desc);

// Writes numbers that tell this layout from the others of its shape.
enum { DNN_DESC_WORDS = 1 + 3 * DNNL_MAX_NDIMS };
void dnn_desc_identify(const dnn_desc *desc, int64_t *out_words);

// `descs` has one for each operand, null for an absent one.
dnnl_status_t dnn_primitive_desc_create(dnnl_primitive_desc_t *out_desc, dnnl_engine_t engine,
                                        const dnn_spec *spec, dnn_desc *const *descs,
                                        const_dnnl_primitive_attr_t attr);

// Has a primitive apply the spec's scales.
dnnl_status_t dnn_attr_set_scales(dnnl_primitive_attr_t attr, const dnn_spec *spec);
// The argument that they are in each run, or 0 if the primitive has its own copy.
int dnn_scales_argument(void);
// What a primitive with scales must be given for a bias.
double dnn_bias_beside(double scale, double bias);
dnnl_status_t dnn_append_post_op(dnnl_post_ops_t list, const dnn_post_op *op);

#endif
