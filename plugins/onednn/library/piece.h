// One of oneDNN's primitives with its reorders, which computes a part on one thread. Parts of the
// same shape share one.
#ifndef ONEDNN_LIBRARY_PIECE_H
#define ONEDNN_LIBRARY_PIECE_H

#include "library/operand.h"
#include "library/parts.h"

// Immutable once it is made. Its scratch has the operands' copies, then the slices' totals, and
// then oneDNN's scratchpad, with which the stages take turns.
typedef struct dnn_piece {
  struct dnn_piece *next; // of its primitive
  dnn_spec spec;
  tn_window window; // the spec's
  dnn_stage main;
  const char *name;
  dnn_binding bindings[DNN_OPERANDS];
  uint64_t totals_offset;
  uint64_t scratchpad_offset;
  uint64_t scratchpad_size;
} dnn_piece;

// For `prepare`, between dnn_begin_alone and its end. Destroy it even after a failure.
tn_status dnn_piece_init(const tn_call *call, const dnn_part *part, dnn_piece *piece);
void dnn_piece_deinit(const dnn_piece *piece);
int dnn_piece_fits(const dnn_piece *piece, const dnn_part *part);

// On any thread, between the same two. `data` has the part's DNN_OPERANDS addresses. `handles` is
// optional.
dnnl_status_t dnn_piece_run(const tn_call *call, const dnn_piece *piece, const void *const *data,
                            int64_t skipped, void *scratch, dnn_handles *handles);

#endif
