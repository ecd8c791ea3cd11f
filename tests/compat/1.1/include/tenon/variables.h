// Variables: state that a graph carries from one run to the next, such as a decoder's cache. They
// stay on the device that wrote them. All of this is since 1.1.
#ifndef TENON_VARIABLES_H
#define TENON_VARIABLES_H

#include <tenon/graph.h>

// Makes an input a variable, which takes the value of that output after each run with variables.
// That may have another shape, at the price of a new plan. For tn_graph_run the two stay an
// ordinary input and output. Ownership: keeps nothing. Threads: the one that builds the graph.
TN_API tn_status tn_graph_tie(tn_graph *graph, uint32_t input, uint32_t output);

// The index of the output that an input is tied to, or -1.
// Ownership: keeps nothing. Threads: any, while none changes the graph.
TN_API int32_t tn_graph_tied_output(const tn_graph *graph, uint32_t input);

// A value for each of a graph's variables. A graph serves any number of such sets at once.
typedef struct tn_variables tn_variables;

// Makes a set, and finishes the graph. A variable starts as its preset, or else as zeros if its
// port has a type and a whole shape. Any other must be set before the first run. Ownership: the
// caller releases the set, which keeps the graph. Threads: the context's.
TN_API tn_status tn_variables_create(tn_context *context, tn_graph *graph,
                                     tn_variables **out_variables);

// Frees a set, before or after its runtime. Accepts null.
// Ownership: ends the caller's. Threads: any, once no run of it is in progress.
TN_API void tn_variables_release(tn_variables *variables);

// Gives the variable of that input a copy of a tensor's values.
// Ownership: keeps nothing of `value`. Threads: the context's, and one at a time for a set.
TN_API tn_status tn_variables_set(tn_context *context, tn_variables *variables, uint32_t input,
                                  tn_tensor *value);

// A copy of a variable's present value.
// Ownership: the tensor is the open scope's, or else the caller's.
// Threads: the context's, and one at a time for a set.
TN_API tn_status tn_variables_get(tn_context *context, tn_variables *variables, uint32_t input,
                                  tn_tensor **out_value);

// As tn_graph_run. The slots of tied inputs and outputs must be null, and stay so. After a failure
// the variables are as they were, whichever node failed, and when it is cancelled too. Two things
// are not undone: what an op wrote through TN_PORT_WRITE, and work that a device fails after it was
// queued, which spoils variables as it does any output. A full cache is found before that.
// Ownership: as in call.h. Threads: the context's, and one at a time for a set.
TN_API tn_status tn_variables_run(tn_context *context, tn_variables *variables,
                                  tn_tensor *const *inputs, uint32_t input_count,
                                  tn_tensor **outputs, uint32_t output_count);

#endif
