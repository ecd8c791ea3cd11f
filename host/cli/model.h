// The model that `run` and `bench` work on, with its inputs bound from the command line.
#ifndef CLI_MODEL_H
#define CLI_MODEL_H

#include "session.h"

extern const cli_option input_option;

typedef struct cli_model {
  const cli_session *session;
  tn_graph *graph;
  tn_tensor **inputs; // null where none is given
  tn_tensor **outputs;
  uint32_t input_count;
  uint32_t output_count;
  double load_ms;
} cli_model;

// Loads the model that the first operand names, reads its inputs, and runs `work`.
tn_status model_use(const cli_session *session, tn_status (*work)(cli_model *model));

// Fails if an input without a preset is not given, and says what the model takes.
tn_status model_require_inputs(const cli_model *model);

// Runs it into new `outputs`, which belong to the open scope. A device may still be computing them.
tn_status model_run(cli_model *model);

// The same, but waits until they are there, and says how long all that took.
tn_status model_time(cli_model *model, double *out_ms);

#endif
