// The outputs of `call` and `run`: saved to a folder, and summed up in the report.
#ifndef CLI_OUTPUTS_H
#define CLI_OUTPUTS_H

#include "command.h"

#include <jansson.h>

extern const cli_option output_option;

// Saves the tensor if there is an output folder, and appends its summary to the array.
tn_status deliver_output(const cli_args *args, const char *name, tn_tensor *tensor,
                         json_t *outputs);
void print_outputs(const json_t *outputs);

#endif
