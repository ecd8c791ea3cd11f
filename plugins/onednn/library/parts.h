// Divides a primitive's results into parts, which the host's threads compute side by side. oneDNN
// runs each part on one thread, so it has no pool of its own to run against the host's.
#ifndef ONEDNN_LIBRARY_PARTS_H
#define ONEDNN_LIBRARY_PARTS_H

#include "library/spec.h"

// One way to divide a spec: into runs of items, such as rows, images or channels.
typedef struct dnn_division {
  int64_t items;
  int64_t unit; // every part but the last has a multiple of this many
  int64_t parts;
  int axes[DNN_OPERANDS]; // that the items lie along; -1 for an operand that every part has whole
  int window_axis;        // if they are places of a convolution's output; or -1
  int64_t tile;           // if not 0, every part has just so many, and the last overlaps
} dnn_division;

typedef struct dnn_part {
  dnn_spec spec;
  tn_window window;              // the spec's
  int64_t offsets[DNN_OPERANDS]; // in bytes
  int64_t skipped;               // of its first items, which the part before it stores
} dnn_part;

dnn_division dnn_divide(const dnn_spec *spec, int64_t threads);
dnn_division dnn_undivided(void);
void dnn_part_of(const dnn_spec *spec, const dnn_division *division, int64_t index,
                 dnn_part *out_part);

#endif
