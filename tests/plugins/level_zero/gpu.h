// What the level_zero tests share. `context` runs on the GPU, and never falls back.
#ifndef TESTS_LEVEL_ZERO_GPU_H
#define TESTS_LEVEL_ZERO_GPU_H

#include "level_zero_driver/application.h"
#include "support/support.h"

#include <tenon/level_zero.h>

#define PLUGINS STRINGS(BUNDLED("reference"), BUNDLED("level_zero"))
#define COUNTED (driver()->counted)

// `settings` may be null.
void start_gpu_with(const char *backend, const char *const *settings);
void start_gpu(void);
// Also checks that the driver has no object left.
void stop_gpu(void);
// Sends the context's calls to the GPU, after start_with.
void use_gpu(const char *backend);

tn_level_zero_stats gpu_stats(const char *backend);

// Repeatable values in [low, high).
tn_tensor *ranged(tn_dtype dtype, double low, double high, uint32_t rank, const int64_t *shape);
#define noise(dtype, ...) ranged(dtype, -2, 2, SHAPE(__VA_ARGS__))
#define int64s(...)                                                                                \
  tensor_of(TN_INT64, SHAPE(TN_COUNT(((int64_t[]){__VA_ARGS__}))), (int64_t[]){__VA_ARGS__})

// Integers must be equal. Reals may differ by `tolerance` of the largest wanted value; 0 stands for
// a few roundings of their type.
void assert_close(const char *what, tn_tensor *got, tn_tensor *wanted, double tolerance);

// The last kernel that the call would launch has that name.
void assert_implemented_by(const char *kernel, const char *op, tn_tensor *const *inputs,
                           uint32_t input_count, const tn_attr *attrs, uint32_t attr_count);
// The GPU and the reference give the same outputs.
void assert_agrees_on(uint32_t output_count, const char *op, tn_tensor *const *inputs,
                      uint32_t input_count, const tn_attr *attrs, uint32_t attr_count);
#define assert_agrees(...) assert_agrees_on(1, __VA_ARGS__)
// The same for a graph's first output.
void assert_graph_agrees(tn_graph *graph, tn_tensor *const *inputs, uint32_t input_count,
                         double tolerance);

#endif
