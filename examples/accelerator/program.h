// The accelerator's compiler and engine. A program is a dense layer's int8 weights in the engine's
// own layout. It holds no pointer, so it can be saved as it is.
#ifndef PROGRAM_H
#define PROGRAM_H

#include <stddef.h>
#include <stdint.h>

// Change it with the layout, so that programs cached by an older release are not used.
#define PROGRAM_FORMAT "panels of 8, version 1"

// Weights [depth, columns] that stand for (weight - zero point) * scale.
typedef struct layer {
  int64_t depth;
  int64_t columns;
  int64_t scale_count; // 1, or one for each column
  const int8_t *weights;
  const float *scales;
  const int8_t *zero_points; // as many as the scales, or null
} layer;

typedef struct program program;

size_t program_size(const layer *source);
// Writes into zeroed memory of that size.
void program_compile(const layer *source, program *target);
// Multiplies the rows from `begin` up to `end` of x [rows, depth] by the layer's weights.
void program_run(const program *p, const float *x, float *y, int64_t begin, int64_t end);

#endif
