// Chooses the sizes of long cases. Kernels work in tiles and blocks, and go wrong where one ends,
// so each dimension meets each side of the common tile sizes whatever the seed.
#include "cases/stretch.h"

#include <stdio.h>

// In the order in which they run. A brief run has the first two.
enum { PAST_A_TILE, PAST_4096, WHOLE_TILES, BELOW_256, OTHER_TYPE, TIERS };
enum { BRIEF_TIERS = 2, VAST = 66001 }; // a vocabulary, past the reach of 16 bits

uint32_t stretch_count(uint32_t ways, bool is_brief) {
  if (ways == 0) {
    return 0;
  }
  return is_brief ? 1 + BRIEF_TIERS * ways : 3 + TIERS * ways;
}

static int64_t draw_tier(test_case *c, uint32_t tier) {
  switch (tier) {
  case PAST_A_TILE:
    return PICK(c, int64_t, 257, 385, 513, 769, 1025);
  case PAST_4096:
    return PICK(c, int64_t, 4099, 4223, 4351, 4607);
  case WHOLE_TILES:
    return PICK(c, int64_t, 256, 512, 768, 1024, 2048, 3072);
  case BELOW_256:
    return PICK(c, int64_t, 130, 160, 191, 192, 193, 197, 224, 255);
  default:
    return PICK(c, int64_t, 255, 257, 384, 511, 513);
  }
}

// Each way has a turn in each tier. A broad case ends a brief run, and another and a vast one come
// last.
bool stretch_begin(test_case *c, uint32_t ways, uint32_t turn, uint32_t attempt) {
  const uint32_t first_broad = BRIEF_TIERS * ways;
  const uint32_t second_broad = TIERS * ways + 1;
  stretch *s = &c->stretch;
  c->style = STYLE_LONG;
  s->is_plain = attempt % 2 == 1;
  if (turn == first_broad || turn == second_broad) {
    s->is_broad = true;
    s->tier = turn == second_broad;
    s->size = PICK(c, int64_t, 130, 144, 161, 197);
  } else if (turn > second_broad) {
    s->size = VAST;
  } else {
    const uint32_t tiered = turn - (turn > first_broad);
    s->way = tiered % ways;
    s->tier = tiered / ways;
    s->size = draw_tier(c, s->tier);
  }
  if (attempt >= STRETCH_ATTEMPTS / 2) { // it may take nothing but whole tiles
    s->size = (s->size + 31) / 32 * 32;
  }
  return s->tier == OTHER_TYPE;
}

bool is_vast(const test_case *c) {
  return c->stretch.size >= VAST;
}

void limit_length(test_case *c, int64_t most) {
  c->stretch.size = c->stretch.size < most ? c->stretch.size : most;
}

int64_t long_size(test_case *c, const char *name) {
  (void)snprintf(c->stretch.name, sizeof c->stretch.name, "%s", name);
  return c->stretch.size;
}

int64_t broad_size(test_case *c) {
  return c->stretch.is_plain ? 160 : PICK(c, int64_t, 131, 160, 192, 193);
}

shape draw_long_shape(test_case *c, uint32_t rank, uint32_t axis) {
  enum { ROOM = 20 }; // for the product of the other sizes
  shape s = {.rank = rank};
  int64_t room = is_vast(c) || c->stretch.is_broad ? 2 : ROOM;
  for (uint32_t i = rank; i-- > 0;) {
    const int64_t wanted = i == axis ? 1 : draw_size(c);
    s.sizes[i] = wanted <= room ? wanted : (room > 1) + 1;
    room /= s.sizes[i];
  }
  (void)snprintf(c->stretch.name, sizeof c->stretch.name, "the size of axis %u", axis);
  c->stretch.axis = axis;
  s.sizes[axis] = c->stretch.size;
  if (c->stretch.is_broad && rank > 1) {
    s.sizes[axis > 0 ? axis - 1 : 1] = broad_size(c);
  }
  return s;
}

int64_t draw_axis(test_case *c, uint32_t rank) {
  if (!is_long(c) || c->stretch.way >= ALONG_AND_ACROSS) {
    return draw(c, 0, (int64_t)rank - 1);
  }
  if (c->stretch.way < EITHER_END) {
    return c->stretch.axis;
  }
  return (c->stretch.axis + draw(c, 1, (int64_t)rank - 1)) % rank;
}
