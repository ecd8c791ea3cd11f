// Chooses the axis to divide, and describes each part.
#include "library/parts.h"

#include "library/slices.h"
#include "sizes.h"

// oneDNN's kernels work on up to four vectors of columns or channels at a time.
enum {
  VECTOR = 16,
  PANEL = 4 * VECTOR,
  MANY_ROWS = 64,
  FEW_LINES = 3,
  MOST_CANDIDATES = DNNL_MAX_NDIMS + 2
};

// A convolution's primitive has tables of some 500 bytes for each place in a line. So a long signal
// is taken in tiles, whose primitives are small, and the same for nearly every length.
enum { SMALLEST_TILE = 512, LARGEST_TILE = 2048, LONG_LINE = 4 * SMALLEST_TILE, MANY_TILES = 8 };

// In grains of work: about 50 ms.
enum { LARGEST_PART = 16 << 10, MOST_ROUNDS = 255 };

// In the order of preference.
typedef struct candidates {
  dnn_division items[MOST_CANDIDATES];
  int count;
  int64_t threads;
} candidates;

static dnn_division whole(int64_t items) {
  return (dnn_division){items, 1, 1, {-1, -1, -1, -1, -1, -1, -1, -1}, -1, 0};
}

dnn_division dnn_undivided(void) {
  return whole(1);
}

static dnn_division *offer(candidates *all, int64_t items, int64_t unit, int y_axis, int x_axis) {
  dnn_division *division = &all->items[all->count++];
  *division = whole(items);
  division->unit = unit;
  division->parts = tn_min(all->threads, tn_max(items / unit, 1));
  division->axes[DNN_Y] = y_axis;
  division->axes[DNN_X] = x_axis;
  return division;
}

static int64_t vector_unit(const candidates *all, int64_t items) {
  return items % (PANEL * all->threads) == 0 || items >= 8L * PANEL * all->threads ? PANEL : VECTOR;
}

static void offer_columns(candidates *all, const dnn_spec *spec) {
  const dnn_layout *y = &spec->operands[DNN_Y].layout;
  const int last = y->rank - 1;
  dnn_division *columns = offer(all, y->sizes[last], vector_unit(all, y->sizes[last]), last, -1);
  columns->axes[DNN_W] = columns->axes[DNN_BIAS] = last;
  columns->axes[DNN_SCALES] = 0;
}

// Parts of a few rows would each read all the weights, for little work.
static void offer_product(candidates *all, const dnn_spec *spec) {
  const dnn_layout *y = &spec->operands[DNN_Y].layout;
  const int rows = y->rank - 2;
  for (int axis = 0; axis < rows; axis++) {
    const int x_axis = spec->operands[DNN_X].layout.sizes[axis] > 1 ? axis : -1;
    offer(all, y->sizes[axis], 1, axis, x_axis)->axes[DNN_W] =
        spec->operands[DNN_W].layout.sizes[axis] > 1 ? axis : -1;
  }
  const int prefers_rows = y->sizes[rows] >= tn_min(y->sizes[rows + 1], MANY_ROWS * all->threads);
  if (!prefers_rows) {
    offer_columns(all, spec);
  }
  offer(all, y->sizes[rows], y->sizes[rows] >= 4 * all->threads ? 2 : 1, rows, rows);
  if (prefers_rows) {
    offer_columns(all, spec);
  }
}

static void offer_filters(candidates *all, const dnn_spec *spec) {
  const dnn_layout *w = &spec->operands[DNN_W].layout;
  const int has_groups = w->rank > spec->operands[DNN_Y].layout.rank;
  const int64_t unit = !has_groups || w->sizes[1] < VECTOR ? vector_unit(all, w->sizes[0]) : 1;
  dnn_division *filters = offer(all, w->sizes[0], unit, 1, has_groups ? 1 : -1);
  filters->axes[DNN_W] = filters->axes[DNN_BIAS] = filters->axes[DNN_SCALES] = 0;
}

// The choice does not follow the number of images, so that plans for several share their weights.
static void offer_convolution(candidates *all, const dnn_spec *spec) {
  const dnn_layout *x = &spec->operands[DNN_X].layout;
  const dnn_layout *y = &spec->operands[DNN_Y].layout;
  const int prefers_filters =
      dnn_count_of(&spec->operands[DNN_W].layout) > 2 * dnn_count_of(x) / x->sizes[0];
  if (prefers_filters) {
    offer_filters(all, spec);
  }
  offer(all, y->sizes[0], 1, 0, 0);
  dnn_division *lines = offer(all, y->sizes[2], 1, 2, 2);
  lines->window_axis = 0;
  lines->parts = tn_max(tn_min(lines->parts, lines->items / FEW_LINES), 1);
  if (!prefers_filters) {
    offer_filters(all, spec);
  }
}

// All other kinds treat each place on an axis by itself, unless they reduce it or slide along it.
static void offer_axes(candidates *all, const dnn_spec *spec) {
  const dnn_layout *y = &spec->operands[DNN_Y].layout;
  const int rank = spec->window ? 2 : y->rank;
  for (int axis = 0; axis < rank; axis++) {
    const int64_t unit = y->rank == 1 ? VECTOR : 1;
    dnn_division *division = offer(all, y->sizes[axis], unit, axis, axis);
    for (int i = DNN_W; i < DNN_OPERANDS; i++) {
      if (spec->kind == DNN_KIND_BINARY || (spec->kind == DNN_KIND_BATCH_NORM && axis == 1)) {
        division->axes[i] = 0;
      }
    }
  }
}

// One for each thread that is worth using. A primitive cannot be interrupted, so a very large one
// gets several for each.
static int64_t parts_wanted(const dnn_spec *spec, int64_t threads) {
  const dnn_layout *w = &spec->operands[DNN_W].layout;
  const dnn_layout *y = &spec->operands[DNN_Y].layout;
  double work = (double)dnn_count_of(&spec->operands[DNN_X].layout) / DNN_ELEMENT_GRAIN;
  if (spec->kind == DNN_KIND_MATMUL || spec->kind == DNN_KIND_CONV) {
    const int64_t terms =
        spec->kind == DNN_KIND_CONV ? dnn_count_of(w) / y->sizes[1] : w->sizes[w->rank - 2];
    const double products = (double)dnn_count_of(y) * (double)terms / DNN_PRODUCT_GRAIN;
    const double moves = (double)(dnn_count_of(w) + dnn_count_of(y)) / (2 * DNN_ELEMENT_GRAIN);
    work = (work / 2 + products + moves) * (double)dnn_slice_count(spec);
  }
  if (work < (double)threads) {
    return tn_max((int64_t)work, 1);
  }
  const double rounds = work / (double)(dnn_slice_count(spec) * threads * LARGEST_PART);
  return threads * (1 + (rounds < MOST_ROUNDS ? (int64_t)rounds : MOST_ROUNDS));
}

// How many times as fast as one thread it is, at best.
static double speed_up(const dnn_division *division) {
  const int64_t units = tn_divide_up(division->items, division->unit);
  const int64_t largest = tn_divide_up(units, division->parts) * division->unit;
  return (double)division->items / (double)tn_min(largest, division->items);
}

static dnn_division into_tiles(int64_t places) {
  dnn_division tiles = whole(places);
  tiles.axes[DNN_Y] = tiles.axes[DNN_X] = 2;
  tiles.window_axis = 0;
  tiles.tile = SMALLEST_TILE;
  while (tiles.tile < LARGEST_TILE && places >= 2 * tiles.tile * MANY_TILES) {
    tiles.tile *= 2;
  }
  tiles.parts = tn_divide_up(places, tiles.tile);
  return tiles;
}

dnn_division dnn_divide(const dnn_spec *spec, int64_t threads) {
  if (spec->kind == DNN_KIND_CONV && spec->window->rank == 1 &&
      spec->window->output[0] > LONG_LINE) {
    return into_tiles(spec->window->output[0]);
  }
  candidates all = {.threads = parts_wanted(spec, threads)};
  if (spec->kind == DNN_KIND_MATMUL) {
    offer_product(&all, spec);
  } else if (spec->kind == DNN_KIND_CONV) {
    offer_convolution(&all, spec);
  } else {
    offer_axes(&all, spec);
  }
  dnn_division best = dnn_undivided();
  for (int i = 0; i < all.count; i++) {
    best = speed_up(&all.items[i]) > 1.15 * speed_up(&best) ? all.items[i] : best;
  }
  return best;
}

static void narrow(dnn_part *part, int operand, int axis, int64_t first, int64_t size) {
  dnn_layout *layout = &part->spec.operands[operand].layout;
  part->offsets[operand] =
      first * layout->strides[axis] * (int64_t)dnnl_data_type_size(layout->type);
  layout->sizes[axis] = size;
}

// The part's windows reach this much of the input, and the rest of what they cover is its pads.
static void narrow_input(dnn_part *part, int axis, int64_t first, int64_t count) {
  tn_window *window = &part->window;
  const int64_t begin = first * window->strides[axis] - window->pad_begin[axis];
  const int64_t end = begin + (count - 1) * window->strides[axis] + tn_window_extent(window, axis);
  window->pad_begin[axis] = tn_max(-begin, 0);
  window->pad_end[axis] = tn_max(end - window->input[axis], 0);
  window->overhang[axis] = 0;
  window->input[axis] = tn_min(end, window->input[axis]) - tn_max(begin, 0);
  window->output[axis] = count;
  narrow(part, DNN_X, axis + 2, tn_max(begin, 0), window->input[axis]);
}

static void narrow_operand(dnn_part *part, const dnn_division *division, int operand, int64_t first,
                           int64_t count) {
  const dnn_operand *given = &part->spec.operands[operand];
  const int axis = division->axes[operand == DNN_ADDEND ? DNN_Y : operand];
  if (axis < 0 || given->layout.rank == 0) {
    return;
  }
  if (operand == DNN_X && division->window_axis >= 0) {
    narrow_input(part, division->window_axis, first, count);
    return;
  }
  // A group has several channels, of which the layout may have only a slice.
  const int64_t each = given->layout.sizes[axis] / division->items;
  const int64_t apart = given->is_sliced && given->depth_axis == axis ? part->spec.depth : each;
  narrow(part, operand, axis, first * apart, count * each);
}

void dnn_part_of(const dnn_spec *spec, const dnn_division *division, int64_t index,
                 dnn_part *out_part) {
  const int64_t units = tn_divide_up(division->items, division->unit);
  int64_t first = units * index / division->parts * division->unit;
  int64_t end = tn_min(units * (index + 1) / division->parts * division->unit, division->items);
  *out_part = (dnn_part){.spec = *spec};
  if (division->tile != 0) {
    end = tn_min((index + 1) * division->tile, division->items);
    first = end - division->tile;
    out_part->skipped = index * division->tile - first;
    out_part->spec.shares_results = out_part->skipped != 0;
  }
  if (spec->window) {
    out_part->window = *spec->window;
    out_part->spec.window = &out_part->window;
  }
  for (int i = 0; i < DNN_OPERANDS; i++) {
    narrow_operand(out_part, division, i, first, end - first);
  }
  if (spec->scales) {
    out_part->spec.scales += out_part->offsets[DNN_SCALES] / (int64_t)sizeof(float);
  }
  dnn_settle_strides(&out_part->spec);
}
