// Lets a decoder's mask and positions follow from its cache, where a run does not give them.
//
// Their presets are -1, which stands for "not given". A mask that is given describes the last
// positions, so it may cover all the tokens so far, or only the new ones.
#include "import/cache/cache.h"

static model_value *int64_of(cache *c, int64_t number) {
  return model_scalar(c->m, TN_INT64, &number);
}

static model_value *counting_to(cache *c, model_value *count) {
  return CACHE_OP("Range", int64_of(c, 0), count, int64_of(c, 1));
}

// Null unless it is a required input of integers, of that rank.
static model_port *find_integers(const model *m, const char *name, int32_t rank) {
  model_port *input = find_input(m, name);
  const bool fits = input && input->port.rank == rank && !value_has_data(input->value) &&
                    (input->port.dtype == TN_INT64 || input->port.dtype == TN_INT32);
  return fits ? input : NULL;
}

// Beside an encoder, a plain "attention_mask" may be for its tokens.
static model_port *find_mask(const model *m) {
  model_port *own = find_integers(m, "decoder_attention_mask", 2);
  model_port *plain = find_integers(m, "attention_mask", 2);
  const bool is_ambiguous =
      find_input(m, "encoder_hidden_states") && !find_input(m, "encoder_attention_mask");
  if (own || !plain || plain->port.shape[1] >= 0 || is_ambiguous) {
    return own;
  }
  return plain;
}

// Gives 0, or fails the run with the node's name.
static model_value *zero_unless(cache *c, model_value *is_wrong, const char *fault) {
  const model_node label = {.name = fault};
  return model_add(c->m, &label, "Gather",
                   OF(CACHE_INTS(0), model_cast(c->m, &label, is_wrong, TN_INT64)));
}

// `given` is padded in front to the capacity. This moves its end to the total.
static model_value *in_cache_order(cache *c, model_value *given, model_value *places) {
  model_value *unused = CACHE_OP("Sub", CACHE_INTS(c->capacity), c->sizes.total);
  model_value *excess = CACHE_OP(
      "ReduceMax", CACHE_OP("Where", CACHE_OP("Less", places, unused), given, int64_of(c, -1)));
  model_value *checked =
      zero_unless(c, CACHE_OP("Less", int64_of(c, -1), CACHE_OP("Reshape", excess, CACHE_INTS(1))),
                  "the mask is longer than all the tokens so far");
  model_value *sources = CACHE_OP("Clip", CACHE_OP("Add", places, CACHE_OP("Add", unused, checked)),
                                  int64_of(c, 0), int64_of(c, c->capacity - 1));
  return model_along(c->m, &c->label, "Gather", 1, OF(given, sources));
}

// The TensorScatter also finds a cache that is full, where nothing else has a capacity.
static model_value *next_mask(cache *c, model_value *kept, model_value *given) {
  const cache_sizes *s = &c->sizes;
  model_value *places = counting_to(c, int64_of(c, c->capacity));
  model_value *each = CACHE_OP("Expand", kept, CACHE_LIST(s->batch, CACHE_INTS(1)));
  model_value *ones = CACHE_OP("Expand", int64_of(c, 1), CACHE_LIST(s->batch, s->steps));
  model_value *grown = model_along(c->m, &c->label, "TensorScatter", 1,
                                   OF(each, ones, CACHE_OP("Expand", s->length, s->batch)));
  model_value *stated = in_cache_order(c, given, places);
  model_value *is_stated = CACHE_OP("And", CACHE_OP("Less", places, s->total),
                                    CACHE_OP("Less", int64_of(c, -1), stated));
  return CACHE_OP("Where", is_stated, stated, grown);
}

static tn_status derive_mask(cache *c, model_port *input, size_t count) {
  model *m = c->m;
  model_value *given = input->value;
  const tn_dtype dtype = input->port.dtype;
  input->port.flags = TN_GRAPH_PORT_PADDED;
  TN_TRY(set_preset(m, input, 2, (const int64_t[]){1, c->capacity}, -1));
  const tn_graph_port port = {
      .dtype = TN_INT64, .rank = 2, .shape = (const int64_t[]){-1, c->capacity}};
  model_value *kept = NULL;
  TN_TRY(add_variable(c, "mask", port, 0, &kept));
  model_value *next = next_mask(c, kept, model_cast(m, &c->label, given, TN_INT64));
  m->main.outputs[m->main.output_count - 1].value = next;
  c->sizes.padded_mask = model_cast(m, &c->label, next, dtype);
  model_value *start = zero_unless(c, CACHE_OP("Less", CACHE_INTS(c->capacity), c->sizes.total),
                                   "the cache is full");
  c->sizes.mask = CACHE_OP("Slice", c->sizes.padded_mask, start, c->sizes.total, CACHE_INTS(1));
  replace_uses(m, count, given, c->sizes.mask);
  TN_TRY(model_status(m));
  c->sizes.mask->dtype = dtype;
  return TN_OK;
}

// `places` are those of this run's tokens in the cache. A token that is masked takes no position.
static model_value *positions_of(cache *c, model_value *places) {
  if (!c->sizes.padded_mask) {
    return CACHE_OP("Expand", places, CACHE_LIST(c->sizes.batch, CACHE_INTS(1)));
  }
  model_value *counts = CACHE_OP(
      "CumSum", model_cast(c->m, &c->label, c->sizes.padded_mask, TN_INT64), int64_of(c, 1));
  model_value *so_far = model_along(c->m, &c->label, "Gather", 1, OF(counts, places));
  return CACHE_OP("Max", CACHE_OP("Sub", so_far, int64_of(c, 1)), int64_of(c, 0));
}

static tn_status stand_in(cache *c, model_port *input, model_value *derived, size_t count) {
  model_value *given = input->value;
  TN_TRY(set_preset(c->m, input, (size_t)input->port.rank, (const int64_t[]){1, 1}, -1));
  model_value *is_missing =
      CACHE_OP("Less", model_cast(c->m, &c->label, given, TN_INT64), int64_of(c, 0));
  replace_uses(c->m, count, given,
               CACHE_OP("Where", is_missing,
                        model_cast(c->m, &c->label, derived, input->port.dtype), given));
  return model_status(c->m);
}

tn_status derive_inputs(cache *c, size_t count) {
  model_port *mask = find_mask(c->m);
  if (mask && is_in_force(c->m, "TensorScatter")) {
    TN_TRY(derive_mask(c, mask, count));
  }
  model_value *places = CACHE_OP("Add", counting_to(c, c->sizes.steps), c->sizes.length);
  model_port *positions = find_integers(c->m, "position_ids", 2);
  if (positions) {
    TN_TRY(stand_in(c, positions, positions_of(c, places), count));
  }
  model_port *cache_positions = find_integers(c->m, "cache_position", 1);
  return cache_positions ? stand_in(c, cache_positions, places, count) : TN_OK;
}
