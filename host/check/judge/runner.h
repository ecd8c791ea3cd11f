// Runs a generated case in one runtime, as a prepared call or as a graph.
#ifndef CHECK_RUNNER_H
#define CHECK_RUNNER_H

#include "judge/compare.h"
#include "judge/guarded.h"
#include "judge/judge.h"

// The outputs, and then the inputs that the op writes.
typedef struct results {
  uint32_t count;
  uint32_t output_count;
  case_array arrays[2 * MAX_PORTS];
  uint32_t ports[2 * MAX_PORTS];
} results;

void results_free(results *r);
bool results_agree(const results *got, const results *wanted, tolerance allowed, int poison,
                   check_message *why);

// A case's tensors in one runtime, each between guard bytes. The backend under test and the oracle
// each get a runner of their own, and share no memory.
typedef struct runner {
  // Set these, and then call runner_open.
  const test_case *c;
  tn_runtime *runtime;
  const char *backend;
  uint32_t threads;
  bool as_graph;
  bool as_pieces;                // a case of one node runs as the graph of its op's decomposition
  const struct runner *original; // optional: share its constants, and its prepared call or graph

  tn_context *context;
  guarded_tensor values[MAX_VALUES];
  guarded_tensor outputs[MAX_PORTS];
  tn_tensor *inputs[MAX_VALUES]; // of the call or the graph
  uint32_t input_count;
  tn_prepared *prepared;
  tn_graph *graph;
} runner;

// Makes the context and the tensors. Close the runner even if this fails.
tn_status runner_open(runner *r);
void runner_close(runner *r);

// Lists the call's candidates, or the graph's nodes.
tn_status runner_explain(runner *r, tn_list **out_list);

// Writes the case's values again, into the inputs that are not constant.
tn_status runner_refill(runner *r);

// From now on, runs write into guarded outputs like these, filled with `poison` here.
tn_status runner_poison_outputs(runner *r, const results *like, uint8_t poison);

// Prepares if need be, runs, and reads the outputs.
tn_status runner_run(runner *r, results *out);
// The same, with the first input's memory as the output.
tn_status runner_run_in_place(runner *r, results *out);

// Opens a copy of the runner, runs it, and closes it.
tn_status runner_run_once(runner r, results *out);

// Runs the case in two threads at once, on different data, and compares with runs on their own.
bool agrees_across_threads(session *s, const runner *setup, test_case *c, tolerance allowed);

#endif
