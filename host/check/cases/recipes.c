// Finds an op's recipe, and gives each case its type, its style and its own random sequence.
#include "cases/recipes.h"
#include "cases/spoil.h"
#include <string.h>

const recipe *find_op_recipe(const char *op) {
  static const recipe *const lists[] = {elementwise_recipes, reduction_recipes, layer_recipes,
                                        movement_recipes, formula_recipes};
  for (uint32_t i = 0; i < COUNT(lists); i++) {
    for (const recipe *r = lists[i]; r->name; r++) {
      if (strcmp(r->name, op) == 0) {
        return r;
      }
    }
  }
  return NULL;
}

// Every other round of styles is float32 where that is allowed, since a kernel that lists no types
// often declines the rest.
static tn_dtype type_for(const tn_dtype *types, uint32_t index) {
  const uint32_t round = index / STYLES;
  uint32_t count = 0;
  if (!types) {
    return TN_FLOAT32;
  }
  for (; types[count]; count++) {
    if (types[count] == TN_FLOAT32 && round % 2 == 0) {
      return TN_FLOAT32;
    }
  }
  const uint32_t turn = round / 2 * STYLES + index % STYLES;
  if (count == 0) {
    return TN_FLOAT32;
  }
  // With 2, 4 or 8 types, a plain cycle would give each style the same type in every round.
  const uint32_t shift = STYLES % count == 0 ? round / 2 : 0;
  return types[(turn + shift) % count];
}

case_sort sort_of(case_mix mix, uint32_t index, uint32_t *out_turn) {
  const uint32_t place = index % mix_total(mix);
  if (place < mix.ordinary) {
    *out_turn = index / mix_total(mix) * mix.ordinary + place;
    return ORDINARY;
  }
  const bool is_stretched = place < mix.ordinary + mix.stretched;
  *out_turn = place - mix.ordinary - (is_stretched ? 0 : mix.stretched);
  return is_stretched ? STRETCHED : SPOILED;
}

static tn_dtype draw_type(test_case *c, const tn_dtype *types) {
  uint32_t count = 0;
  if (!types) {
    return TN_FLOAT32;
  }
  while (types[count]) {
    count++;
  }
  return types[draw(c, 0, (int64_t)count - 1)];
}

static void choose_type_and_style(test_case *c, const case_request *request) {
  uint32_t turn = 0;
  const case_sort sort = sort_of(request->mix, request->index, &turn);
  c->dtype = type_for(request->types, sort == ORDINARY ? turn : 0);
  if (sort == ORDINARY) {
    c->style = (style)(turn % STYLES);
  } else if (sort == SPOILED) {
    const tn_dtype needed = spoiled_type(c->op, request->types, turn);
    c->dtype = needed ? needed : c->dtype;
    c->style = STYLE_ODD;
  } else if (stretch_begin(c, request->recipe->ways, turn, request->attempt % STRETCH_ATTEMPTS)) {
    c->dtype = draw_type(c, request->types);
  }
  c->stretch.size = request->length ? request->length : c->stretch.size;
}

test_case *draw_case(const case_request *request) {
  test_case *c = worker_alloc(sizeof *c);
  c->random = request->seed;
  c->random = draw_bits(c) + request->index + ((uint64_t)request->attempt << 32);
  for (const char *letter = request->recipe->name; *letter; letter++) {
    c->random = draw_bits(c) + (uint8_t)*letter;
  }
  c->op = request->types ? request->recipe->name : NULL;
  c->schema = request->schema;
  c->guesses_shapes = request->guesses_shapes;
  choose_type_and_style(c, request);
  c->specials = request->recipe->specials;
  c->strided = request->strides && (c->style == STYLE_STRIDED || c->style == STYLE_MIXED);
  request->recipe->draw(c);
  const case_node *last = &c->nodes[c->node_count - 1];
  for (uint32_t i = 0; i < last->output_count; i++) {
    add_output(c, last->first_output + (int)i);
  }
  return c;
}
