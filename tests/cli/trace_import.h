// Reads a Chrome trace by the rules of the JSON importer in Perfetto 58.2, and fails the test on
// what that would drop, move to another track or count as an error.
#ifndef TESTS_CLI_TRACE_IMPORT_H
#define TESTS_CLI_TRACE_IMPORT_H

#include <jansson.h>
#include <stdint.h>

// Its strings belong to the trace.
struct slice {
  int64_t thread;
  const char *thread_name; // null if it has none
  int64_t start_ns, end_ns;
  int depth;
  const char *category, *name;
  const char *node; // null outside a graph, and for a node with no name
  const char *place, *detail;
};

// The slices are in order of thread, and then of time.
struct imported_trace {
  json_t *root;
  struct slice *slices;
  size_t count;
};

struct imported_trace trace_import(const char *path);
void trace_free(struct imported_trace *trace);

#endif
