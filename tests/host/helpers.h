// What the host's tests share: plugins made in place, graphs, figures, and a log to look at.
#ifndef TESTS_HOST_HELPERS_H
#define TESTS_HOST_HELPERS_H

#include "host/sandbox.h"
#include "support/support.h"

#include <device/toy.h>
#include <stdatomic.h>
#include <unistd.h>

#define TOY BUILD_DIR "/examples/plugins/toy.so"
#define IDS(...)                                                                                   \
  ((const tn_value_id[]){__VA_ARGS__}), TN_COUNT(((const tn_value_id[]){__VA_ARGS__}))

// Loads a plugin whose manifest has these fields.
#define LOAD_INLINE(plugin_name, ...)                                                              \
  load_manifest(&(tn_manifest){.size = sizeof(tn_manifest), .name = (plugin_name), __VA_ARGS__})
tn_status load_manifest(const tn_manifest *manifest);

// Like start_with, but the log goes to `logged`, and allocations are counted.
void start_observed(const char *const *plugins, const char *const *settings);
// The reference plugin and the toy device, with the device chosen.
void start_on_toy(const char *const *settings);
// Like stop, and then nothing may be left allocated, and no error may have been logged.
void stop_clean(void);

extern char logged[1 << 14];
extern atomic_long allocations, live_allocations;
// Fails the allocation that brings `allocations` to this, if it is positive.
extern atomic_long failing_allocation;
extern atomic_bool keeps_failing; // and then all that follow it
extern const tn_platform observed_platform;
size_t times_logged(const char *text);

tn_space_info space(const char *name);
tn_tensor_state state_of(tn_tensor *tensor);
// The plugin's entry in that state, with its strings, or one whose `size` is 0.
tn_plugin_info plugin_in(uint32_t state, const char *name_or_file);
const toy_table *toy_driver(void);
float first_float(tn_tensor *tensor);
tn_tensor *frozen(tn_tensor *tensor);
// What the op of a build of fixtures/hot.c adds.
float version_of(const char *op);
// The sums of the rows of tn_list_holdings that have this holder, and `what` among their words.
tn_holding_info held_by(const char *holder, const char *what);
// Polls a condition until it holds, and fails the test if that takes very long.
#define WAIT_UNTIL(condition)                                                                      \
  for (int waited = 0; !(condition); waited++) {                                                   \
    cr_assert_lt(waited, 30000, "it never came true: %s", #condition);                             \
    (void)usleep(1000);                                                                            \
  }
// A float32 vector, all of one value.
tn_tensor *filled(int64_t count, float value);

// Returns once another thread of this process is blocked in poll(), as Tenon is while it waits for
// a descriptor. False if that does not come.
bool wait_until_a_thread_polls(void);

// A kernel that fills its first output with the float that its `data` points to.
tn_status fill_with_data(const tn_call *call);
uint64_t register_fill(const char *op, const char *backend, const float *value);

// A call of Abs on a thread of its own, which stays in its kernel from the first of these to the
// second.
void begin_hung_call(void);
void end_hung_call(void);

tn_graph *new_graph(void);
tn_value_id add_input(tn_graph *graph, const char *name);
tn_value_id add_constant(tn_graph *graph, tn_tensor *tensor);
tn_value_id add_node(tn_graph *graph, const char *op, const tn_value_id *inputs, uint32_t count);
void add_output(tn_graph *graph, tn_value_id value);
tn_value_id add_node_with(tn_graph *graph, const char *op, const tn_value_id *inputs,
                          uint32_t count, const tn_attr *attrs, uint32_t attr_count);
tn_value_id add_cast(tn_graph *graph, tn_value_id value, tn_dtype dtype);
// The ops that run in place of the graph's nodes, as "op@backend" between spaces. Views and what is
// folded are left out.
const char *pieces_of(tn_graph *graph, tn_tensor *const *inputs, uint32_t count);
tn_tensor *scalar(int64_t value);
tn_tensor *truth(bool value);
tn_tensor *cast(tn_tensor *tensor, tn_dtype dtype);
// Runs a graph of one output.
tn_tensor *run_graph(tn_graph *graph, tn_tensor *const *inputs, uint32_t count);
// "kernel@backend" and so on for each node, between spaces.
const char *placements(tn_graph *graph, tn_tensor *const *inputs, uint32_t count);

// A new, empty folder that goes when the test does, and files in it.
const char *scratch_folder(void);
const char *scratch_path(const char *name);
// Overwrites in place. A negative size copies all.
const char *copy_file(const char *source, const char *name, long size);
const char *read_file(const char *path);

#endif
