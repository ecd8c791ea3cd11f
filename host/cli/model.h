// The model that a command works on, with its inputs bound from the command line.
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

// The steps of that, for a command that needs them apart. Close the model after a failure too.
tn_status model_open(cli_model *model, const cli_session *session, const char *path,
                     uint32_t onnx_flags);
// With its key-value cache as variables, for that many tokens.
tn_status model_open_decoder(cli_model *model, const cli_session *session, const char *path,
                             uint32_t capacity);
tn_status model_bind_inputs(cli_model *model);
void model_close(cli_model *model);

// For one of several models: binds only the inputs whose name, type and shape it takes. `is_taken`
// is by argument of -i, and is set for those.
tn_status model_bind_fitting_inputs(cli_model *model, bool *is_taken);

// Gives zeros to the inputs that are not given, and says so.
tn_status model_make_up_inputs(cli_model *model);

// Fails if an input without a preset is not given, and says what the model takes.
tn_status model_require_inputs(const cli_model *model);

// Runs it into new `outputs`, which belong to the open scope. A device may still be computing them.
tn_status model_run(cli_model *model);

// The same, but waits until they are there, and says how long all that took.
tn_status model_time(cli_model *model, double *out_ms);

#endif
