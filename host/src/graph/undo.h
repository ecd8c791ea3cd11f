// Saves what a run overwrites in its variables, so that a failure can put it back.
#ifndef GRAPH_UNDO_H
#define GRAPH_UNDO_H

#include "graph/plan.h"

enum { MOST_FOOTPRINT_INPUTS = 16 };

// `count` runs of `length` elements, which begin `stride` apart.
struct runs {
  int64_t first, length, count, stride;
};

struct saved_part {
  tn_tensor *place;  // a view of the variable
  tn_tensor *values; // as they were
  struct space *space;
  uint32_t input; // the variable's
};

// It is empty between runs, and keeps its room, so that a warm run allocates nothing for it.
struct undo_log {
  VECTOR(struct saved_part) parts; // in the order of the writes
  VECTOR(struct runs) footprint;   // of the update in hand
};

// Finds which elements an update is going to write, and fails if the op is going to. `values` are
// the run's. TN_DECLINED if the op cannot tell, or if they are too scattered to be worth saving.
tn_status undo_find_footprint(tn_context *context, struct undo_log *log,
                              const struct update *update, tn_tensor *const *values);
// Saves the footprint that was found last.
tn_status undo_save(tn_context *context, struct undo_log *log, struct space *space,
                    tn_tensor *variable, uint32_t input);
// Puts one part back. Take the last one first.
tn_status undo_restore(tn_context *context, const struct saved_part *part);
void undo_clear(struct undo_log *log);
void undo_free(tn_runtime *runtime, struct undo_log *log);

#endif
