// The ops of a model that its backend lacks or only decomposes, and what each costs.
#ifndef CLI_GAPS_H
#define CLI_GAPS_H

#include "model.h"

#include <jansson.h>

// Adds to `gaps`, an object with a member for each op, and fills in the model's own `summary`. A
// model that cannot run for want of a kernel is no failure.
tn_status find_gaps(cli_model *model, json_t *gaps, json_t *summary);

#endif
