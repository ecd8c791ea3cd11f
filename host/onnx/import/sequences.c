// Lowers sequences and optionals whose length is known while loading: each is a list of values, and
// its ops only pick from such lists.
//
// A tensor that is split into as many parts as a run decides is kept whole, with the bounds of its
// parts. That still serves SequenceAt and SequenceLength.
#include "import/passes.h"

#include <inttypes.h>

enum { MAX_ITEMS = 4096 };
// The items of a tensor that is kept whole.
enum { WHOLE, STARTS, ENDS, WHOLE_ITEMS };

// It never changes. An optional has no item or one, which may be a sequence.
typedef struct model_sequence {
  model_value **items;
  size_t count;
  bool is_optional;
  bool is_whole;
  bool drops_axis;
  int64_t axis;
  const struct model_sequence *whole; // of a split's list: for a position that a run decides
} model_sequence;

static tn_status define(model *m, model_node *node, model_sequence sequence) {
  node->outputs[0]->sequence = arena_copy(m->arena, &sequence, 1, sizeof sequence);
  node->is_dead = true;
  return model_status(m);
}

static tn_status give(model *m, model_node *node, model_value *value) {
  node->outputs[0]->same_as = value;
  node->is_dead = true;
  return model_status(m);
}

// The model is refused, and the passes go on only to name all else that it lacks.
static tn_status give_up(model *m, model_node *node, const char *why) {
  refuse(m, arena_format(m->arena, "%s %s", node->op, why), node->name);
  return TN_OK;
}

static tn_status construct(model *m, model_node *node) {
  for (uint32_t i = 0; i < node->input_count; i++) {
    if (!node->inputs[i]) {
      return invalid("its input %u is missing", i);
    }
    if (!node_is(node, "Optional")) {
      refuse_sequence(m, node->inputs[i], node->op, node->name);
    }
  }
  return define(
      m, node,
      (model_sequence){node->inputs, node->input_count, .is_optional = node_is(node, "Optional")});
}

// `room` is 1 where the position may be the one past the end. An absent one is the last.
static tn_status read_position(model *m, model_value *given, int64_t count, int64_t room,
                               int64_t *out) {
  *out = count + room - 1;
  if (given && !known_integer(m, given, out)) {
    return TN_DECLINED;
  }
  if (*out < -count || *out >= count + room) {
    return invalid("position %" PRId64 " is out of range for a sequence of %" PRId64, *out, count);
  }
  *out += *out < 0 ? count : 0;
  return TN_OK;
}

static tn_status insert_or_erase(model *m, model_node *node) {
  const model_sequence *old = node->inputs[0]->sequence;
  const bool inserts = node_is(node, "SequenceInsert");
  int64_t at = 0;
  if (inserts && !node_input(node, 1)) {
    return invalid("it has no tensor to insert");
  }
  TN_TRY(read_position(m, node_input(node, 1 + inserts), (int64_t)old->count, inserts, &at));
  const size_t count = inserts ? old->count + 1 : old->count - 1;
  if (count > MAX_ITEMS) {
    return fail(TN_UNSUPPORTED, "a sequence has more than %d tensors", MAX_ITEMS);
  }
  model_value **items = ARENA_NEW(m->arena, model_value *, count);
  TN_TRY(model_status(m));
  for (size_t i = 0, source = 0; i < count; i++) {
    source += !inserts && i == (size_t)at;
    items[i] = inserts && i == (size_t)at ? node->inputs[1] : old->items[source++];
  }
  return define(m, node, (model_sequence){.items = items, .count = count});
}

static tn_status part_at(model *m, model_node *node, const model_sequence *s) {
  model_value *position =
      model_add(m, node, "Reshape", OF(node->inputs[1], model_ints(m, INTS(1))));
  model_value *start = model_add(m, node, "Gather", OF(s->items[STARTS], position));
  model_value *end = model_add(m, node, "Gather", OF(s->items[ENDS], position));
  model_value *axis = model_ints(m, &s->axis, 1);
  model_value *part = model_add(m, node, "Slice", OF(s->items[WHOLE], start, end, axis));
  return give(m, node, s->drops_axis ? model_add(m, node, "Squeeze", OF(part, axis)) : part);
}

static tn_status item_at(model *m, model_node *node) {
  const model_sequence *s = node->inputs[0]->sequence;
  int64_t at = 0;
  if (!node_input(node, 1)) {
    return invalid("it has no position");
  }
  if (s->is_whole || (s->whole && !known_integer(m, node->inputs[1], &at))) {
    return part_at(m, node, s->is_whole ? s : s->whole);
  }
  TN_TRY(read_position(m, node->inputs[1], (int64_t)s->count, 0, &at));
  return give(m, node, s->items[at]);
}

static tn_status length(model *m, model_node *node) {
  const model_sequence *s = node->inputs[0]->sequence;
  return give(m, node,
              s->is_whole ? model_add(m, node, "Size", OF(s->items[STARTS]))
                          : model_scalar(m, TN_INT64, &(int64_t){(int64_t)s->count}));
}

static tn_status concatenate(model *m, model_node *node) {
  const model_sequence *s = node->inputs[0]->sequence;
  const tn_attr *axis = node_attr(node, "axis", TN_ATTR_INT);
  if (!axis || s->count == 0) {
    return invalid("it needs an axis, and a sequence that is not empty");
  }
  model_value **parts = arena_copy(m->arena, s->items, s->count, sizeof *s->items);
  TN_TRY(model_status(m));
  if (node_int(node, "new_axis", 0)) {
    for (size_t i = 0; i < s->count; i++) {
      parts[i] = model_add(m, node, "Unsqueeze", OF(parts[i], model_ints(m, &axis->i, 1)));
    }
  }
  return give(m, node, model_along(m, node, "Concat", axis->i, parts, s->count));
}

static model_sequence kept_whole(model *m, model_node *node, model_sequence s) {
  model_value *split = node_input(node, 1);
  model_value *zero = model_scalar(m, TN_INT64, &(int64_t){0});
  model_value *sizes =
      split ? model_cast(m, node, split, TN_INT64) : model_scalar(m, TN_INT64, &(int64_t){1});
  model_value *starts = NULL;
  if (split && split->rank == 1) {
    starts = with_attr(m, model_add(m, node, "CumSum", OF(sizes, zero)),
                       (tn_attr)TN_INT_ATTR("exclusive", 1));
  } else {
    model_value *size = model_add(
        m, node, "Gather",
        OF(model_add(m, node, "Shape", OF(node->inputs[0])), model_scalar(m, TN_INT64, &s.axis)));
    starts = model_add(m, node, "Range", OF(zero, size, sizes));
  }
  s.items = arena_copy(m->arena,
                       OF(node->inputs[0], starts, model_add(m, node, "Add", OF(starts, sizes))),
                       sizeof starts);
  s.count = WHOLE_ITEMS;
  s.is_whole = true;
  return s;
}

// The list of sizes that Split takes, if its length is known. Else null.
static model_value *part_sizes(model *m, const model_node *node, int64_t axis, size_t *out_count) {
  model_value *split = node_input(node, 1);
  const int64_t size = known_size(node->inputs[0], axis);
  int64_t each = 1;
  if (split && split->rank == 1) {
    *out_count = (size_t)split->count;
    return split->count > 0 && split->count <= MAX_ITEMS ? model_cast(m, node, split, TN_INT64)
                                                         : NULL;
  }
  if (size < 1 || (split && !known_integer(m, split, &each)) || each < 1 ||
      (size - 1) / each >= MAX_ITEMS) {
    return NULL;
  }
  *out_count = (size_t)((size - 1) / each + 1);
  int64_t *sizes = ARENA_NEW(m->arena, int64_t, *out_count);
  if (!sizes) {
    return NULL;
  }
  for (size_t i = 0; i < *out_count; i++) {
    sizes[i] = i + 1 < *out_count ? each : size - each * (int64_t)i;
  }
  return model_ints(m, sizes, *out_count);
}

static tn_status split(model *m, model_node *node) {
  model_value *given = node_input(node, 1);
  // ONNX Runtime drops the axis for a `split` of 1 too, and exporters write `unbind` so.
  int64_t each = 0;
  const bool is_by_ones =
      !given || (given->rank == 0 && known_integer(m, given, &each) && each == 1);
  model_sequence s = {.axis = node_int(node, "axis", 0),
                      .drops_axis = is_by_ones && !node_int(node, "keepdims", 1)};
  if (!node_input(node, 0)) {
    return invalid("it has no input");
  }
  refuse_sequence(m, node->inputs[0], node->op, node->name);
  if (given && given->rank == UNKNOWN) {
    return give_up(m, node, "with a 'split' of unknown rank");
  }
  model_value *sizes = part_sizes(m, node, s.axis, &s.count);
  const model_sequence whole = kept_whole(m, node, s);
  if (!sizes) {
    return define(m, node, whole);
  }
  s.whole = arena_copy(m->arena, &whole, 1, sizeof whole);
  model_value **parts =
      model_outputs(m, model_along(m, node, "Split", s.axis, OF(node->inputs[0], sizes)), s.count);
  TN_TRY(model_status(m));
  s.items = arena_copy(m->arena, parts, s.count, sizeof *parts);
  TN_TRY(model_status(m));
  if (s.drops_axis) {
    for (size_t i = 0; i < s.count; i++) {
      s.items[i] = model_add(m, node, "Squeeze", OF(parts[i], model_ints(m, &s.axis, 1)));
    }
  }
  return define(m, node, s);
}

// The optional that the first input is. A tensor or a sequence counts as one that holds it.
static model_sequence optional_of(const model_node *node) {
  const model_value *x = node_input(node, 0);
  return x && x->sequence && x->sequence->is_optional
             ? *x->sequence
             : (model_sequence){.items = node->inputs, .count = x != NULL};
}

static tn_status has_element(model *m, model_node *node) {
  return give(m, node, model_scalar(m, TN_BOOL, &(bool){optional_of(node).count > 0}));
}

// An empty one is read only in a branch that is never taken. Were it taken, the Gather would fail.
static tn_status get_element(model *m, model_node *node) {
  const model_sequence optional = optional_of(node);
  return give(m, node,
              optional.count > 0 ? optional.items[0]
                                 : model_add(m, node, "Gather",
                                             OF(model_ints(m, NULL, 0), model_ints(m, INTS(0)))));
}

static tn_status pass_on(model *m, model_node *node) {
  return give(m, node, node->inputs[0]);
}

typedef enum operand { ANYTHING, SEQUENCE, LIST } operand;

static const struct lowering {
  const char *ops;
  operand first;
  tn_status (*lower)(model *m, model_node *node);
} lowerings[] = {
    {" SequenceConstruct SequenceEmpty Optional ", ANYTHING, construct},
    {" SequenceInsert SequenceErase ", LIST, insert_or_erase},
    {" SequenceAt ", SEQUENCE, item_at},
    {" SequenceLength ", SEQUENCE, length},
    {" ConcatFromSequence ", LIST, concatenate},
    {" SplitToSequence ", ANYTHING, split},
    {" OptionalHasElement ", ANYTHING, has_element},
    {" OptionalGetElement ", ANYTHING, get_element},
};

// A plugin may have an op of such a name for itself.
static const struct lowering *lowering_of(const model *m, const model_node *node) {
  static const struct lowering identity = {"", ANYTHING, pass_on};
  if (node_is(node, "Identity") && node_input(node, 0) && node->inputs[0]->sequence) {
    return &identity;
  }
  for (size_t i = 0; i < COUNT(lowerings); i++) {
    if (node_is_any(node, lowerings[i].ops) && !map_get(&m->schemas, node->op)) {
      return &lowerings[i];
    }
  }
  return NULL;
}

bool is_sequence_op(const model *m, const model_node *node) {
  return lowering_of(m, node) != NULL;
}

tn_status lower_sequence_op(model *m, model_node *node) {
  const struct lowering *how = lowering_of(m, node);
  const model_sequence *first = node_input(node, 0) ? node->inputs[0]->sequence : NULL;
  if (node->output_count != 1) {
    return invalid("it must have one output");
  }
  if (how->first != ANYTHING &&
      (!first || first->is_optional || (how->first == LIST && first->is_whole))) {
    return give_up(m, node, "of a sequence whose length only a run knows");
  }
  for (uint32_t i = 1; i < node->input_count; i++) {
    refuse_sequence(m, node->inputs[i], node->op, node->name);
  }
  const tn_status status = how->lower(m, node);
  return status == TN_DECLINED ? give_up(m, node, "at a position that only a run knows") : status;
}

void refuse_sequence(model *m, const model_value *value, const char *user, const char *where) {
  if (value && value->sequence) {
    refuse(m,
           arena_format(m->arena, "%s in %.200s",
                        value->sequence->is_optional ? "optional values" : "sequences", user),
           where);
  }
}

// The same sequence, of values that the body captures.
static model_sequence *captured(model *m, model_graph *body, const model_sequence *outer) {
  model_sequence *inner = arena_copy(m->arena, outer, 1, sizeof *outer);
  model_value **items = ARENA_NEW(m->arena, model_value *, outer->count);
  if (!inner || !items) {
    return NULL;
  }
  for (size_t i = 0; i < outer->count; i++) {
    items[i] = model_capture(m, body, outer->items[i]);
  }
  inner->items = items;
  inner->whole = outer->whole ? captured(m, body, outer->whole) : NULL;
  return inner;
}

// An optional's sequence becomes a further capture, and so has its turn too.
tn_status capture_sequences(model *m, model_node *node) {
  for (uint32_t i = 0; i < node_own_count(node); i++) {
    refuse_sequence(m, node->inputs[i], node->op, node->name);
  }
  for (uint32_t i = 0; i < node->control->def.capture_count; i++) {
    const model_value *outer = node->inputs[node_own_count(node) + i];
    model_value *inner = node->control->captures[i];
    if (outer->sequence) {
      inner->sequence = captured(m, inner->graph, outer->sequence);
      TN_TRY(model_status(m));
    }
  }
  return TN_OK;
}

static bool is_list_of_tensors(const model_sequence *s) {
  return s && !s->is_whole && !(s->count > 0 && s->items[0]->sequence);
}

static bool are_alike(const model_sequence *a, const model_sequence *b) {
  return is_list_of_tensors(a) && is_list_of_tensors(b) && a->count == b->count &&
         a->is_optional == b->is_optional;
}

// Has each branch give the items after its other outputs. Something harmless keeps the old place.
static tn_status return_items(model *m, model_node *node, uint32_t index) {
  model_graph *const *bodies = node->control->bodies;
  model_sequence result = *bodies[0]->outputs[index].value->sequence;
  const size_t count = node->output_count + result.count;
  model_graph *outer = m->graph;
  for (int which = 0; which < 2; which++) {
    model_graph *body = m->graph = bodies[which];
    const model_sequence *own = body->outputs[index].value->sequence;
    body->outputs = arena_grow(m->arena, body->outputs, sizeof *body->outputs, body->output_count,
                               count, &(size_t){0});
    model_value *nothing = model_ints(m, NULL, 0);
    m->graph = outer;
    TN_TRY(model_status(m));
    body->outputs[index].value = nothing;
    for (size_t i = 0; i < own->count; i++) {
      body->outputs[body->output_count++] =
          (model_port){.port = body->outputs[index].port, .value = own->items[i]};
    }
  }
  node->outputs = arena_grow(m->arena, node->outputs, sizeof *node->outputs, node->output_count,
                             count, &(size_t){0});
  TN_TRY(model_status(m));
  result.items = node->outputs + node->output_count;
  result.whole = NULL;
  while (node->output_count < count) {
    model_value *item = node->outputs[node->output_count++] = model_new_value(m, "");
    TN_TRY(model_status(m));
    item->producer = node;
  }
  node->outputs[index]->sequence = arena_copy(m->arena, &result, 1, sizeof result);
  return model_status(m);
}

tn_status return_sequences(model *m, model_node *node) {
  const uint32_t count = node->control->def.kind == TN_CONTROL_IF ? node->output_count : 0;
  for (uint32_t i = 0; i < count; i++) {
    const model_sequence *yes = node->control->bodies[0]->outputs[i].value->sequence;
    const model_sequence *no = node->control->bodies[1]->outputs[i].value->sequence;
    if (are_alike(yes, no)) {
      TN_TRY(return_items(m, node, i));
    } else if (yes || no) {
      refuse(m, "sequences whose length depends on a branch", node->name);
    }
  }
  return TN_OK;
}
