// Where a model's time goes, as members of the report of `run`.
#ifndef CLI_PROFILE_H
#define CLI_PROFILE_H

#include "model.h"

#include <jansson.h>

// Profiles that many more runs of a model that has run, and gives their time in all. The model's
// outputs are gone afterwards. The caller releases the list.
tn_status profile_runs(cli_model *model, uint32_t runs, tn_list **out_entries, double *out_ms);

// Profiles one more run. Adds "profile", "profile_by_op", "profile_by_backend" and "run_ms".
tn_status add_profile(cli_model *model, json_t *report);
// Prints those.
void print_profile(const json_t *report);

#endif
