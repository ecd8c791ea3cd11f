// The state behind the random ops, which is all the state that the plugin has.
#ifndef REFERENCE_RANDOM_H
#define REFERENCE_RANDOM_H

#include "reference.h"

tn_status ref_start_random(tn_plugin_call *call);
void ref_stop_random(const tn_plugin_call *call);

#endif
