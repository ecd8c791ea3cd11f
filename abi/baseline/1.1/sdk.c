// The SDK's names of this release, from scripts/record-abi. Never edit it.
// clang-format off
#include "../assertions.h"

#include <tenon/plugin.h>
#include <tenon/sdk/access.h>
#include <tenon/sdk/axes.h>
#include <tenon/sdk/broadcast.h>
#include <tenon/sdk/builder.h>
#include <tenon/sdk/cases.h>
#include <tenon/sdk/define.h>
#include <tenon/sdk/disk_cache.h>
#include <tenon/sdk/dtype.h>
#include <tenon/sdk/graph.h>
#include <tenon/sdk/half.h>
#include <tenon/sdk/indices.h>
#include <tenon/sdk/match.h>
#include <tenon/sdk/narrow.h>
#include <tenon/sdk/order.h>
#include <tenon/sdk/parallel.h>
#include <tenon/sdk/pool.h>
#include <tenon/sdk/services.h>
#include <tenon/sdk/sizes.h>
#include <tenon/sdk/window.h>

NUMBER(TN_OVERRIDE_PRIORITY, 100);
NAME(TN_LOOP_OPERANDS);
NAME(TN_BUILD_ABSENT);
NAME(TN_WINDOW_RANK);
NAME(TN_WINDOW_CONV);
NAME(TN_WINDOW_CONV_TRANSPOSE);
NAME(TN_WINDOW_POOLING);
NAME(TN_CASE_SLOTS);
NAME(TN_MATCH_INPUTS);
NAME(TN_MATCH_NODES);
NAME(TN_MATCH_SLOTS);
NAME(TN_MATCH_CONSTANT);
NAME(TN_MATCH_COMMUTES);
NAME(TN_MATCH_OPTIONAL);
NAME(tn_shape);
NAME(tn_loop);
NAME(tn_run);
NAME(tn_index_fault);
NAME(tn_range_fn);
NAME(tn_window);
NAME(tn_case_tensor);
NAME(tn_case);
NAME(tn_bytes);
NAME(tn_disk_cache);
NAME(tn_pattern);
NAME(tn_match);
NAME(tn_pool_source);
NAME(tn_pool_stats);
NAME(tn_pool);
TYPE(tn_input, const tn_view *(const tn_call *, uint32_t));
TYPE(tn_output, const tn_view *(const tn_call *, uint32_t));
TYPE(tn_view_bytes, size_t (const tn_view *));
TYPE(tn_view_span, int64_t (const tn_view *, uint32_t, uint32_t));
TYPE(tn_same_shape, int (const tn_view *, const tn_view *));
TYPE(tn_set_output_like, tn_status (const tn_call *, uint32_t, const tn_view *));
TYPE(tn_find_attr, const tn_attr *(const tn_attr *const *, uint32_t, const char *));
TYPE(tn_attr_or_zero, const tn_attr *(const tn_attr *));
TYPE(tn_attr_string_at, const char *(const tn_attr *, int64_t));
TYPE(tn_set_message, void (const tn_host *, const char *, ...));
TYPE(tn_log, void (const tn_host *, uint32_t, const char *, ...));
TYPE(tn_calloc, void *(const tn_host *, size_t, size_t));
TYPE(tn_free, void (const tn_host *, void *));
TYPE(tn_free_state, void (const tn_call *));
TYPE(tn_flag_int, tn_status (const tn_host *, const char *, int64_t *));
TYPE(tn_is_cancelled, int (const tn_call *));
TYPE(tn_report_memory, void (const tn_host *, const char *, const char *, int64_t, int64_t));
TYPE(tn_tensors, const tn_tensor_table *(const tn_host *));
TYPE(tn_registry, const tn_registry_table *(const tn_host *));
TYPE(tn_index_at, int64_t (const tn_view *, int64_t));
TYPE(tn_axis, uint32_t (int64_t, uint32_t));
TYPE(tn_has_axis, int (uint32_t, uint32_t));
TYPE(tn_broadcast_inputs, tn_status (const tn_call *, tn_shape *));
TYPE(tn_broadcasts_to, int (const tn_view *, uint32_t, const int64_t *));
TYPE(tn_broadcast_strides, void (const tn_view *, uint32_t, int64_t *));
TYPE(tn_loop_init, void (tn_loop *, uint32_t, const int64_t *, const tn_view *const *, uint32_t));
TYPE(tn_loop_range, tn_run (int64_t, int64_t));
TYPE(tn_loop_next, int (const tn_loop *, tn_run *));
TYPE(tn_dtype_from_onnx, tn_dtype (int64_t));
TYPE(tn_dtype_to_onnx, int64_t (tn_dtype));
TYPE(tn_float16_to_float, float (uint16_t));
TYPE(tn_bfloat16_to_float, float (uint16_t));
TYPE(tn_float16_from_double, uint16_t (double));
TYPE(tn_bfloat16_from_double, uint16_t (double));
TYPE(tn_builder, const tn_builder_table *(const tn_call *));
TYPE(tn_build_node, int32_t (const tn_call *, const char *, const int32_t *, uint32_t, const tn_attr *, uint32_t));
TYPE(tn_build_result, tn_status (const tn_call *, uint32_t, int32_t));
TYPE(tn_build_type_of, tn_dtype (const tn_call *, int32_t));
TYPE(tn_build_shape_of, tn_shape (const tn_call *, int32_t));
TYPE(tn_build_ints, int32_t (const tn_call *, const int64_t *, int64_t));
TYPE(tn_build_scalar, int32_t (const tn_call *, tn_dtype, double));
TYPE(tn_build_cast, int32_t (const tn_call *, int32_t, tn_dtype));
TYPE(tn_build_reshape, int32_t (const tn_call *, int32_t, uint32_t, const int64_t *));
TYPE(tn_checked_index, int64_t (tn_index_fault *, int64_t, int64_t));
TYPE(tn_is_4_bit, int (tn_dtype));
TYPE(tn_is_float8, int (tn_dtype));
TYPE(tn_4_bit_index, int64_t (int64_t, int64_t));
TYPE(tn_4_bit_at, int (const tn_view *, int64_t, int64_t));
TYPE(tn_float8_to_float, float (tn_dtype, uint8_t));
TYPE(tn_float8_largest, float (tn_dtype));
TYPE(tn_float8_from_double, uint8_t (tn_dtype, double));
TYPE(tn_order_of, void (const tn_view *, uint32_t *));
TYPE(tn_ask_order, tn_status (const tn_call *, uint32_t, const uint32_t *));
TYPE(tn_order_like, tn_status (const tn_call *, uint32_t, const tn_view *));
TYPE(tn_loop_init_for, void (tn_loop *, const tn_view *, const tn_view *const *, uint32_t));
TYPE(tn_parallel_for, void (const tn_call *, int64_t, int64_t, tn_range_fn, void *));
TYPE(tn_min, int64_t (int64_t, int64_t));
TYPE(tn_max, int64_t (int64_t, int64_t));
TYPE(tn_clamp, int64_t (int64_t, int64_t, int64_t));
TYPE(tn_divide_up, int64_t (int64_t, int64_t));
TYPE(tn_round_up, int64_t (int64_t, int64_t));
TYPE(tn_window_extent, int64_t (const tn_window *, uint32_t));
TYPE(tn_window_read, tn_status (const tn_host *, const tn_attr *const *, uint32_t, int, const tn_view *, const tn_view *, tn_window *));
TYPE(tn_cases_main, int (int, char **, const tn_case *, size_t));
TYPE(tn_disk_cache_open, tn_status (tn_disk_cache *, const tn_host *, const char *, const char *, uint64_t));
TYPE(tn_disk_cache_load, void *(const tn_disk_cache *, const tn_bytes *, size_t, size_t *));
TYPE(tn_disk_cache_store, tn_status (const tn_disk_cache *, const tn_bytes *, size_t, const void *, size_t));
TYPE(tn_node_is, int (const tn_node *, const char *));
TYPE(tn_node_input, int32_t (const tn_node *, uint32_t));
TYPE(tn_value_view, const tn_view *(const tn_graph_view *, int32_t));
TYPE(tn_value_producer, const tn_node *(const tn_graph_view *, int32_t));
TYPE(tn_value_is_constant, int (const tn_graph_view *, int32_t));
TYPE(tn_value_sole_user, int32_t (const tn_graph_view *, int32_t));
TYPE(tn_find_value, int32_t (const int32_t *, uint32_t, int32_t));
TYPE(tn_region_find_node, int32_t (const tn_region *, uint32_t));
TYPE(tn_match_node, int (const tn_graph_view *, uint32_t, const tn_pattern *, tn_match *));
TYPE(tn_match_region, int (const tn_region *, uint32_t, const tn_pattern *, tn_match *));
TYPE(tn_pool_init, void (tn_pool *, const tn_host *, const tn_pool_source *));
TYPE(tn_pool_block_size, uint64_t (const tn_pool *, uint64_t));
TYPE(tn_pool_trim, void (tn_pool *, uint64_t));
TYPE(tn_pool_take, tn_status (tn_pool *, uint64_t, void **));
TYPE(tn_pool_give, void (tn_pool *, void *, uint64_t));
TYPE(tn_pool_get_stats, tn_pool_stats (tn_pool *));
TYPE(tn_pool_destroy, void (tn_pool *));
MEMBER(tn_shape, rank, uint32_t);
MEMBER(tn_shape, sizes[0], int64_t);
MEMBER(tn_loop, rank, uint32_t);
MEMBER(tn_loop, operand_count, uint32_t);
MEMBER(tn_loop, shape[0], int64_t);
MEMBER(tn_loop, strides[0][0], int64_t);
MEMBER(tn_run, position, int64_t);
MEMBER(tn_run, count, int64_t);
MEMBER(tn_run, offsets[0], int64_t);
MEMBER(tn_run, steps[0], int64_t);
MEMBER(tn_run, end, int64_t);
MEMBER(tn_run, longest, int64_t);
MEMBER(tn_index_fault, index, int64_t);
MEMBER(tn_index_fault, size, int64_t);
MEMBER(tn_index_fault, is_raised, int32_t);
MEMBER(tn_index_fault, padding, int32_t);
MEMBER(tn_window, rank, uint32_t);
MEMBER(tn_window, input[0], int64_t);
MEMBER(tn_window, output[0], int64_t);
MEMBER(tn_window, kernel[0], int64_t);
MEMBER(tn_window, strides[0], int64_t);
MEMBER(tn_window, dilations[0], int64_t);
MEMBER(tn_window, pad_begin[0], int64_t);
MEMBER(tn_window, pad_end[0], int64_t);
MEMBER(tn_window, overhang[0], int64_t);
MEMBER(tn_case_tensor, dtype, tn_dtype);
MEMBER(tn_case_tensor, rank, uint32_t);
MEMBER(tn_case_tensor, shape[0], int64_t);
MEMBER(tn_case_tensor, data, const void *);
MEMBER(tn_case_tensor, bytes, size_t);
MEMBER(tn_case, name, const char *);
MEMBER(tn_case, op, const char *);
MEMBER(tn_case, attrs[0], tn_attr);
MEMBER(tn_case, inputs[0], tn_case_tensor);
MEMBER(tn_case, outputs[0], tn_case_tensor);
MEMBER(tn_case, written[0], tn_case_tensor);
MEMBER(tn_case, fails, int);
MEMBER(tn_bytes, data, const void *);
MEMBER(tn_bytes, size, size_t);
MEMBER(tn_pattern, op, const char *);
MEMBER(tn_pattern, flags, uint32_t);
MEMBER(tn_pattern, slot, uint32_t);
MEMBER(tn_pattern, accept, int (*)(const tn_graph_view *, int32_t));
MEMBER(tn_pattern, inputs[0], const struct tn_pattern *);
MEMBER(tn_match, node_count, uint32_t);
MEMBER(tn_match, nodes[0], uint32_t);
MEMBER(tn_match, values[0], int32_t);
MEMBER(tn_pool_source, allocate, tn_status (*)(void *, uint64_t, void **));
MEMBER(tn_pool_source, free, void (*)(void *, void *, uint64_t));
MEMBER(tn_pool_source, data, void *);
MEMBER(tn_pool_source, keep_bytes, uint64_t);
MEMBER(tn_pool_source, max_block, uint64_t);
MEMBER(tn_pool_stats, used_bytes, uint64_t);
MEMBER(tn_pool_stats, idle_bytes, uint64_t);
MEMBER(tn_pool_stats, allocations, uint64_t);
MEMBER(tn_pool_stats, reuses, uint64_t);
#ifndef TN_ADDITION
#error "TN_ADDITION is gone"
#endif
#ifndef TN_ADDITIONS
#error "TN_ADDITIONS is gone"
#endif
#ifndef TN_ANY
#error "TN_ANY is gone"
#endif
#ifndef TN_ATTR
#error "TN_ATTR is gone"
#endif
#ifndef TN_ATTRS
#error "TN_ATTRS is gone"
#endif
#ifndef TN_BACKEND
#error "TN_BACKEND is gone"
#endif
#ifndef TN_BACKENDS
#error "TN_BACKENDS is gone"
#endif
#ifndef TN_BUILD_ATTRS
#error "TN_BUILD_ATTRS is gone"
#endif
#ifndef TN_CASE_FLOATS
#error "TN_CASE_FLOATS is gone"
#endif
#ifndef TN_CASE_TENSOR
#error "TN_CASE_TENSOR is gone"
#endif
#ifndef TN_CHECKED_INDEX_OPENCL
#error "TN_CHECKED_INDEX_OPENCL is gone"
#endif
#ifndef TN_CONSTANT
#error "TN_CONSTANT is gone"
#endif
#ifndef TN_COUNT
#error "TN_COUNT is gone"
#endif
#ifndef TN_ENTRY
#error "TN_ENTRY is gone"
#endif
#ifndef TN_FLAG
#error "TN_FLAG is gone"
#endif
#ifndef TN_FLAGS
#error "TN_FLAGS is gone"
#endif
#ifndef TN_FROM
#error "TN_FROM is gone"
#endif
#ifndef TN_INPUTS
#error "TN_INPUTS is gone"
#endif
#ifndef TN_KERNEL
#error "TN_KERNEL is gone"
#endif
#ifndef TN_KERNELS
#error "TN_KERNELS is gone"
#endif
#ifndef TN_KERNEL_PLUGIN
#error "TN_KERNEL_PLUGIN is gone"
#endif
#ifndef TN_MATCH
#error "TN_MATCH is gone"
#endif
#ifndef TN_NEEDS_ABI
#error "TN_NEEDS_ABI is gone"
#endif
#ifndef TN_NEEDS_CPU
#error "TN_NEEDS_CPU is gone"
#endif
#ifndef TN_NOTE
#error "TN_NOTE is gone"
#endif
#ifndef TN_NO_SIZES
#error "TN_NO_SIZES is gone"
#endif
#ifndef TN_OP
#error "TN_OP is gone"
#endif
#ifndef TN_OPS
#error "TN_OPS is gone"
#endif
#ifndef TN_OUTPUTS
#error "TN_OUTPUTS is gone"
#endif
#ifndef TN_OVERRIDE_PRIORITY
#error "TN_OVERRIDE_PRIORITY is gone"
#endif
#ifndef TN_PART
#error "TN_PART is gone"
#endif
#ifndef TN_PLUGIN
#error "TN_PLUGIN is gone"
#endif
#ifndef TN_PORT
#error "TN_PORT is gone"
#endif
#ifndef TN_SIZES
#error "TN_SIZES is gone"
#endif
#ifndef TN_TYPES
#error "TN_TYPES is gone"
#endif
#ifndef TN_YIELDS
#error "TN_YIELDS is gone"
#endif
#ifndef tn_add_axis
#error "tn_add_axis is gone"
#endif
#ifndef tn_attr_float
#error "tn_attr_float is gone"
#endif
#ifndef tn_attr_int
#error "tn_attr_int is gone"
#endif
#ifndef tn_attr_is
#error "tn_attr_is is gone"
#endif
#ifndef tn_attr_of
#error "tn_attr_of is gone"
#endif
#ifndef tn_attr_string
#error "tn_attr_string is gone"
#endif
#ifndef tn_axes_mask
#error "tn_axes_mask is gone"
#endif
#ifndef tn_broadcast_with
#error "tn_broadcast_with is gone"
#endif
#ifndef tn_build
#error "tn_build is gone"
#endif
#ifndef tn_build_with
#error "tn_build_with is gone"
#endif
#ifndef tn_check_axis
#error "tn_check_axis is gone"
#endif
#ifndef tn_conv_transpose_window
#error "tn_conv_transpose_window is gone"
#endif
#ifndef tn_conv_window
#error "tn_conv_window is gone"
#endif
#ifndef tn_decline
#error "tn_decline is gone"
#endif
#ifndef tn_fail
#error "tn_fail is gone"
#endif
#ifndef tn_in
#error "tn_in is gone"
#endif
#ifndef tn_index_status
#error "tn_index_status is gone"
#endif
#ifndef tn_invalid
#error "tn_invalid is gone"
#endif
#ifndef tn_out
#error "tn_out is gone"
#endif
#ifndef tn_out_of_memory
#error "tn_out_of_memory is gone"
#endif
#ifndef tn_pooling_window
#error "tn_pooling_window is gone"
#endif
#ifndef tn_reduction_axes
#error "tn_reduction_axes is gone"
#endif
