// The outputs of `call` and `run`: saved to a folder, and summed up in the report.
#ifndef CLI_OUTPUTS_H
#define CLI_OUTPUTS_H

#include "session.h"

#include <jansson.h>

extern const cli_option output_option;

// Before the work: fails if saving would cost a file that the session uses.
tn_status check_output_folder(const cli_session *session);
// Appends the tensor's summary to the array.
tn_status describe_output(const char *name, tn_tensor *tensor, json_t *outputs);
// If there is an output folder, saves the tensors that the array describes, and names their files.
tn_status save_outputs(const cli_session *session, tn_tensor *const *tensors, json_t *outputs);
void print_outputs(const json_t *outputs);

#endif
