// Spoils a valid case with an index that is out of range, or with a divisor of zero.
#include "cases/spoil.h"

#include <string.h>

enum { JUST_ABOVE, JUST_BELOW, FAR_ABOVE, FAR_BELOW, DISTANCES, SPOILED_CASES = 2 * DISTANCES };

static int64_t axis_of(const test_case *c, uint32_t rank) {
  for (uint32_t i = 0; i < c->nodes->attr_count; i++) {
    if (strcmp(c->nodes->attrs[i].name, "axis") == 0) {
      return (c->nodes->attrs[i].ints[0] + rank) % rank;
    }
  }
  return 0;
}

static case_array *input_of(test_case *c, uint32_t port) {
  return port < c->nodes->input_count ? &c->values[c->nodes->inputs[port]].array : NULL;
}

// The first element or the last. With other strides, the kernel might never see it.
static int64_t place_in(test_case *c, uint32_t port, uint32_t turn) {
  c->values[c->nodes->inputs[port]].layout = DENSE;
  return turn < DISTANCES ? shape_count(&input_of(c, port)->shape) - 1 : 0;
}

static void widen(case_array *indices) {
  case_array wide = array_create(TN_INT64, indices->shape);
  for (int64_t i = 0; i < shape_count(&wide.shape); i++) {
    array_set(&wide, i, array_get(indices, i));
  }
  array_free(indices);
  *indices = wide;
}

// Cut to 32 bits, the one that is far above is 0.
static void set_index(case_array *indices, int64_t place, int64_t least, int64_t most,
                      uint32_t turn, check_message *out_what) {
  const int64_t bad[] = {[JUST_ABOVE] = most + 1,
                         [JUST_BELOW] = least - 1,
                         [FAR_ABOVE] = (int64_t)1 << 32,
                         [FAR_BELOW] = INT32_MIN};
  if (turn % DISTANCES == FAR_ABOVE) {
    widen(indices);
  }
  array_set_bits(indices, place, (uint64_t)bad[turn % DISTANCES]);
  message_add(out_what, "the index %lld, outside %lld to %lld", (long long)bad[turn % DISTANCES],
              (long long)least, (long long)most);
}

static bool spoil_gather(test_case *c, uint32_t turn, check_message *out_what) {
  const shape *data = &input_of(c, 0)->shape;
  const int64_t size = data->sizes[axis_of(c, data->rank)];
  set_index(input_of(c, 1), place_in(c, 1, turn), -size, size - 1, turn, out_what);
  return true;
}

static bool spoil_scatter(test_case *c, uint32_t turn, check_message *out_what) {
  const int64_t place = place_in(c, 1, turn);
  const int64_t size = input_of(c, 0)->shape.sizes[place % input_of(c, 1)->shape.sizes[1]];
  set_index(input_of(c, 1), place, -size, size - 1, turn, out_what);
  return true;
}

static bool spoil_cache(test_case *c, uint32_t turn, check_message *out_what) {
  if (!input_of(c, 2)) {
    return false;
  }
  const shape *cache = &input_of(c, 0)->shape;
  const int64_t axis = axis_of(c, cache->rank);
  const int64_t most = cache->sizes[axis] - input_of(c, 1)->shape.sizes[axis];
  set_index(input_of(c, 2), place_in(c, 2, turn), 0, most, turn, out_what);
  return true;
}

static bool spoil_divisor(test_case *c, uint32_t turn, check_message *out_what) {
  array_set(input_of(c, 1), place_in(c, 1, turn), 0);
  message_add(out_what, "an integer divisor of zero");
  return true;
}

typedef struct spoiler {
  const char *op;
  bool (*spoil)(test_case *c, uint32_t turn, check_message *out_what);
  bool needs_integers;
} spoiler;

static const spoiler *spoiler_of(const char *op) {
  static const spoiler spoilers[] = {
      {"Gather", spoil_gather, false},     {"GatherElements", spoil_gather, false},
      {"ScatterND", spoil_scatter, false}, {"TensorScatter", spoil_cache, false},
      {"Div", spoil_divisor, true},        {"Mod", spoil_divisor, true}};
  for (uint32_t i = 0; i < COUNT(spoilers); i++) {
    if (strcmp(spoilers[i].op, op) == 0) {
      return &spoilers[i];
    }
  }
  return NULL;
}

tn_dtype spoiled_type(const char *op, const tn_dtype *types, uint32_t turn) {
  if (!spoiler_of(op)->needs_integers) {
    return 0;
  }
  tn_dtype integers[SPOILED_CASES];
  uint32_t count = 0;
  for (; *types && count < SPOILED_CASES; types++) {
    if (!is_float(*types)) {
      integers[count++] = *types;
    }
  }
  return count > 0 ? integers[turn % count] : 0;
}

uint32_t spoiled_count(const char *op, const tn_dtype *types) {
  const spoiler *s = spoiler_of(op);
  return s && (!s->needs_integers || spoiled_type(op, types, 0)) ? SPOILED_CASES : 0;
}

bool spoil(test_case *c, uint32_t turn, check_message *out_what) {
  return spoiler_of(c->op)->spoil(c, turn, out_what);
}
