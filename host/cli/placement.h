// Where a model's nodes run, as members of the report of `run`.
#ifndef CLI_PLACEMENT_H
#define CLI_PLACEMENT_H

#include "model.h"

#include <jansson.h>

// Plans the model. Adds "placement", and if asked to, "nodes".
tn_status add_placement(const cli_model *model, bool with_nodes, json_t *report);
// Prints those two.
void print_placement(const json_t *report);

#endif
