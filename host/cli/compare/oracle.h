// What the reference makes of a graph.
#ifndef CLI_COMPARE_ORACLE_H
#define CLI_COMPARE_ORACLE_H

#include "session.h"

#include <capture/cut.h>

// Two contexts on `reference`. The first is of a runtime that has that plugin alone, so nothing
// under test can override it. The second is of the session's, which knows the plugins' own ops.
typedef struct oracle {
  tn_context *apart, *beside;
} oracle;

// It lasts as long as the process.
tn_status oracle_open(oracle *o, const cli_session *session);

// The context that can judge a graph of the session's runtime.
tn_context *oracle_for(const oracle *o, const tn_graph *graph);

// Computes a source's values into an excerpt that it opens, and has the source borrow them: all, or
// those that depend on its inputs.
tn_status oracle_evaluate(const oracle *o, struct source_graph *source, bool with_constants,
                          struct excerpt *excerpt);

bool is_view_op(tn_runtime *runtime, const char *op);

#endif
