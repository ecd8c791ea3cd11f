// Runs calls and graphs on the onednn backend, and holds them to the reference backend's results.
#ifndef TESTS_PLUGINS_ONEDNN_COMPARE_H
#define TESTS_PLUGINS_ONEDNN_COMPARE_H

#include "support/support.h"

#include <math.h>

// A suite's `.init` and `.fini`.
void start_onednn(void);
void start_onednn_with(const char *const *settings);
void stop_onednn(void);

// Of 24 bits. The tensors below draw from it too.
void seed_random(uint64_t seed);
uint32_t next_random(void);

// Seeded values between -1 and 1, or between the two bounds.
tn_tensor *noise(uint32_t rank, const int64_t *shape);
tn_tensor *noise_between(float low, float high, uint32_t rank, const int64_t *shape);
tn_tensor *random_bytes(tn_dtype dtype, uint32_t rank, const int64_t *shape);
// These return their tensor.
tn_tensor *with_value(tn_tensor *tensor, int64_t position, float value);
tn_tensor *frozen(tn_tensor *tensor);

// The largest difference, as a fraction of the largest finite value that is wanted. NaN and
// infinities must be in the same places, and integers must be equal.
double relative_error(tn_tensor *got, tn_tensor *wanted);

// The backend must serve the call itself, with the reference's result, on one thread and on three.
// `code` is part of the implementation's name, or ON_ONEDNN for any of oneDNN's.
#define ON_ONEDNN NULL
#define FIRST_ON_ONEDNN "^" // a region whose later steps may be the plugin's own
#define assert_call(code, ...) check_call(__FILE__, __LINE__, code, __VA_ARGS__)
void check_call(const char *file, int line, const char *code, const char *op,
                tn_tensor *const *inputs, uint32_t input_count, const tn_attr *attrs,
                uint32_t attr_count);

// The graph that is being built, and its inputs' tensors.
enum { MOST_PORTS = 8 };
extern tn_graph *graph;
extern tn_tensor *graph_inputs[MOST_PORTS];

#define IDS(...)                                                                                   \
  ((const tn_value_id[]){__VA_ARGS__}), TN_COUNT(((const tn_value_id[]){__VA_ARGS__}))
tn_value_id input(tn_tensor *tensor);
tn_value_id constant(tn_tensor *tensor);
tn_value_id scalar(float value);
tn_value_id integers(uint32_t count, const int64_t *values);
tn_value_id node(const char *op, const tn_value_id *inputs, uint32_t input_count,
                 const tn_attr *attrs, uint32_t attr_count);
void output(tn_value_id value);

void new_graph(void);

void run_graph_into(const char *backend, tn_tensor **outputs);
// Runs the graph on a backend, and gives one of its outputs.
tn_tensor *run_graph(const char *backend, uint32_t index);
// As assert_call, for all the outputs, and then starts a new graph. Exactly `fused` nodes must be
// in regions that have that code.
#define assert_graph(code, fused) check_graph(__FILE__, __LINE__, code, fused)
void check_graph(const char *file, int line, const char *code, uint32_t fused);
uint32_t count_fused(const char *code);
uint32_t count_fused_pieces(const char *code);

#endif
