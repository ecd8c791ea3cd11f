// The sides of a benchmark: what the options choose, and what --against compares that with.
#ifndef CLI_BENCH_SIDES_H
#define CLI_BENCH_SIDES_H

#include "session.h"

#include <jansson.h>

enum { MAX_SIDES = 2 };

extern const cli_option against_option;

// Each side has a runtime of its own, since one holds only one build of a plugin. So no tensor or
// graph passes between them.
typedef struct bench_sides {
  const cli_session *sessions[MAX_SIDES];
  json_t *builds[MAX_SIDES]; // for each plugin's name, a fingerprint of its file
  size_t count;
  // What the second side is made of.
  cli_session other;
  cli_args other_args;
  const char **other_plugins, **other_isolated;
  const char *other_backend[2];
} bench_sides;

// Starts the backends. Close them in either case.
tn_status sides_open(const cli_session *session, bench_sides *sides);
void sides_close(bench_sides *sides);

// Says of a failure of the second side that it is that one's.
tn_status side_blame(size_t side, tn_status status);

#endif
