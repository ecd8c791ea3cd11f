// The private layout: panels of eight columns, each with its scales, zero points and weights.
#include "program.h"

enum { LANES = 8 };

typedef struct panel {
  float scales[LANES];
  int8_t zero_points[LANES];
  int8_t weights[][LANES]; // `depth` rows, still one byte for each weight
} panel;

struct program {
  int64_t depth;
  int64_t columns;
  // The panels follow.
};

static size_t panel_offset(int64_t depth, int64_t index) {
  return sizeof(program) + (size_t)index * (sizeof(panel) + (size_t)depth * LANES);
}

size_t program_size(const layer *source) {
  return panel_offset(source->depth, (source->columns + LANES - 1) / LANES);
}

void program_compile(const layer *source, program *target) {
  *target = (program){source->depth, source->columns};
  for (int64_t column = 0; column < source->columns; column++) {
    panel *to = (panel *)((char *)target + panel_offset(source->depth, column / LANES));
    const int64_t lane = column % LANES;
    const int64_t channel = source->scale_count > 1 ? column : 0;
    to->scales[lane] = source->scales[channel];
    if (source->zero_points) {
      to->zero_points[lane] = source->zero_points[channel];
    }
    for (int64_t k = 0; k < source->depth; k++) {
      to->weights[k][lane] = source->weights[k * source->columns + column];
    }
  }
}

static void run_panel(const panel *from, int64_t depth, const float *x, float *y, int64_t lanes) {
  float sums[LANES] = {0};
  for (int64_t k = 0; k < depth; k++) {
    for (int lane = 0; lane < LANES; lane++) {
      sums[lane] += x[k] * (float)(from->weights[k][lane] - from->zero_points[lane]);
    }
  }
  for (int64_t lane = 0; lane < lanes && lane < LANES; lane++) {
    y[lane] = sums[lane] * from->scales[lane];
  }
}

void program_run(const program *p, const float *x, float *y, int64_t begin, int64_t end) {
  for (int64_t column = 0; column < p->columns; column += LANES) {
    const panel *from = (const panel *)((const char *)p + panel_offset(p->depth, column / LANES));
    for (int64_t row = begin; row < end; row++) {
      run_panel(from, p->depth, x + row * p->depth, y + row * p->columns + column,
                p->columns - column);
    }
  }
}
