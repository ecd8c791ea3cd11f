// The child that takes a failing case down to the fewest nodes that still fail.
#ifndef CLI_COMPARE_NARROW_H
#define CLI_COMPARE_NARROW_H

#include "compare/child.h"

typedef struct narrowing_request {
  const json_t *culprit; // as the walk describes it
  const char *backend;   // that was chosen
  const char *case_folder;
  const char *spare_folder; // for the cases that it tries
  bool has_case;            // or else it starts from the whole model
  double timeout;
} narrowing_request;

// The result says whether the case "fails" under the kit, and if so on which "backend", and whether
// "with_plugins". Its "nodes" each have "node", "op" and "is_view", and "strided" says that it
// needs an input's strides or offset. There is a "device_problem" if the device fails by itself.
tn_status narrow_case(const cli_session *session, const void *request);

#endif
