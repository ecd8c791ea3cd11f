// Tells the steps that are worth a case of their own from those that only repeat one.
#ifndef CAPTURE_IDENTITY_H
#define CAPTURE_IDENTITY_H

#include <tenon/tenon.h>

// Never 0, and the same in every process. It covers the kernel, the ops and their attributes, and
// each input's type, shape, strides and constancy. Of values it covers only small constants, such
// as axes and bounds. `graph` is the step's own.
tn_status step_identity(const tn_observation *step, const tn_graph *graph, uint64_t *out_identity);

#endif
