// Cases for an op that has no recipe, from its schema. Where a port or an attribute has no hint,
// this guesses at what is common, and the caller draws again until the op accepts the call.
#include "cases/hint.h"
#include "cases/recipes.h"
#include <math.h>
#include <string.h>

enum { MOST_NAMES = 16, MOST_ELEMENTS = 20000, LONGEST = 1025, MOST_VARIADIC = 3 };

// What the ports and attributes of one call agree on.
typedef struct sketch {
  test_case *c;
  shape batch;
  shape first;    // of the first input
  shape previous; // of the last one so far
  int64_t volume; // the product of the named sizes
  uint32_t name_count;
  char names[MOST_NAMES][HINT_NAME_SIZE];
  int64_t sizes[MOST_NAMES];
  uint32_t groups[MAX_PORTS];
  tn_dtype types[MAX_PORTS];
} sketch;

static const tn_port *port_at(const tn_port *ports, uint32_t index) {
  return TN_ARRAY_AT(tn_port, ports, index);
}

static int64_t size_named(sketch *k, const char *name) {
  for (uint32_t i = 0; i < k->name_count; i++) {
    if (strcmp(k->names[i], name) == 0) {
      return k->sizes[i];
    }
  }
  if (k->name_count == MOST_NAMES) {
    return 1;
  }
  test_case *c = k->c;
  int64_t size = draw_size(c);
  if (is_long(c) && k->name_count == c->stretch.way) {
    size = long_size(c, name);
  } else if (k->volume * size > MOST_ELEMENTS) {
    size = draw(c, 1, 3);
  }
  k->volume *= size;
  memcpy(k->names[k->name_count], name, HINT_NAME_SIZE);
  return k->sizes[k->name_count++] = size;
}

static double value_of(sketch *k, const hint_term *term) {
  return term->offset + (term->name[0] ? term->factor * (double)size_named(k, term->name) : 0);
}

static shape hinted_shape(sketch *k, const hint *h) {
  shape s = h->has_batch && k->batch.rank + h->rank <= TN_MAX_RANK ? k->batch : SCALAR;
  for (uint32_t i = 0; i < h->rank; i++) {
    s.sizes[s.rank++] = (int64_t)fmax(0, value_of(k, &h->sizes[i]));
  }
  return s;
}

static range hinted_range(sketch *k, const hint *h, bool is_whole) {
  const double low = value_of(k, &h->low);
  return (range){low, value_of(k, &h->high), is_whole ? 1 : 0};
}

// The shapes that a later input most often has, beside the first one's.
static shape guess_shape(const sketch *k) {
  test_case *c = k->c;
  const shape *x = &k->first;
  const int64_t last = x->rank > 0 ? x->sizes[x->rank - 1] : 1;
  const int64_t few = draw(c, 1, 9);
  shape rows = *x;
  rows.rank -= rows.rank > 0;
  const shape guesses[] = {*x,
                           *x,
                           k->previous,
                           k->previous,
                           SHAPE(last),
                           SHAPE(last),
                           SHAPE(x->rank > 1 ? x->sizes[1] : 1),
                           SHAPE(x->rank > 0 ? x->sizes[0] : 1),
                           SHAPE(last, few),
                           SHAPE(few, last),
                           SHAPE(k->previous.rank > 0 ? k->previous.sizes[0] : 1),
                           SHAPE(k->previous.rank > 1 ? k->previous.sizes[1] : few),
                           rows,
                           SCALAR,
                           SHAPE(1)};
  return guesses[draw(c, 0, COUNT(guesses) - 1)];
}

static shape choose_shape(sketch *k, const hint *h, bool is_first) {
  test_case *c = k->c;
  if (h->has_shape) {
    return hinted_shape(k, h);
  }
  if (!is_first) {
    return c->guesses_shapes ? guess_shape(k) : k->first;
  }
  shape s = draw_shape(c, 0, 4);
  if (s.rank > 1 && !is_long(c) && one_in(c, 4)) {
    s.sizes[s.rank - 2] = s.sizes[s.rank - 1] = s.sizes[s.rank - 1] % 34;
  }
  return s;
}

static tn_dtype choose_type(sketch *k, const tn_port *port, uint32_t slot) {
  uint32_t count = 0;
  bool takes_first = !port->types;
  for (; port->types && port->types[count]; count++) {
    takes_first |= port->types[count] == k->c->dtype;
  }
  tn_dtype dtype = takes_first || count == 0 ? k->c->dtype : port->types[draw(k->c, 0, count - 1)];
  for (uint32_t i = 0; i < slot; i++) {
    dtype = port->group && k->groups[i] == port->group ? k->types[i] : dtype;
  }
  k->groups[slot] = port->group;
  return k->types[slot] = dtype;
}

// An integer beside floats is most often an index, and beside integers it may be a divisor.
static range guess_range(const sketch *k, tn_dtype dtype) {
  if (is_float(dtype) || dtype == TN_BOOL) {
    return one_in(k->c, 3) ? POSITIVE : ANY;
  }
  if (dtype == k->c->dtype) {
    return (range){1, 9, 1};
  }
  int64_t shortest = 100;
  for (uint32_t axis = 0; axis < k->first.rank; axis++) {
    shortest = k->first.sizes[axis] < shortest ? k->first.sizes[axis] : shortest;
  }
  return (range){0, fmax(0, (double)shortest - 1), 1};
}

static int add_port(sketch *k, const tn_port *port, uint32_t slot) {
  test_case *c = k->c;
  hint h;
  hint_read(port->hint, &h);
  const tn_dtype dtype = choose_type(k, port, slot);
  k->previous = choose_shape(k, &h, slot == 0);
  k->first = slot == 0 ? k->previous : k->first;
  const range values = h.has_range ? hinted_range(k, &h, !is_float(dtype)) : guess_range(k, dtype);
  const int added = add_data(c, dtype, k->previous, values);
  case_value *value = &c->values[added];
  value->written = port->flags & TN_PORT_WRITE;
  value->fixed = port->flags & TN_PORT_VALUE;
  value->constant = slot > 0 && !value->written && one_in(c, 2);
  if (value->written && value->layout == REPEATED) {
    value->layout = GAPS;
  }
  return added;
}

static void add_call(sketch *k, const tn_op_def *op) {
  test_case *c = k->c;
  int inputs[MAX_PORTS] = {0};
  uint32_t count = 0;
  for (uint32_t i = 0; i < op->input_count; i++) {
    const tn_port *port = port_at(op->inputs, i);
    if (i > 0 && port->flags & TN_PORT_OPTIONAL && one_in(c, 3)) {
      inputs[count++] = ABSENT;
      continue;
    }
    const int64_t copies = port->flags & TN_PORT_VARIADIC ? draw(c, 1, MOST_VARIADIC) : 1;
    for (int64_t copy = 0; copy < copies && count < MAX_PORTS; copy++, count++) {
      inputs[count] = add_port(k, port, count);
    }
  }
  add_node(c, c->op, inputs, count);
  uint32_t least = op->output_count;
  while (least > 1 && port_at(op->outputs, least - 1)->flags & TN_PORT_OPTIONAL) {
    least--;
  }
  const bool has_more =
      least > 0 && port_at(op->outputs, op->output_count - 1)->flags & TN_PORT_VARIADIC;
  const uint32_t most = op->output_count + (has_more && op->output_count < MAX_PORTS);
  set_output_count(c, (uint32_t)draw(c, least, most));
}

static double draw_number(sketch *k, const tn_attr_def *def, const hint *h) {
  test_case *c = k->c;
  const bool is_whole = def->type == TN_ATTR_INT || def->type == TN_ATTR_INTS;
  if (h->has_range) {
    const range r = hinted_range(k, h, is_whole);
    return is_whole ? (double)draw(c, (int64_t)r.low, (int64_t)r.high)
                    : r.low + (r.high - r.low) * (double)draw(c, 0, 16) / 16;
  }
  if (!is_whole) {
    return PICK(c, double, 0.1, 0.5, 1.5, 2);
  }
  // It may be a size that nobody expects to be 0, unless its default is.
  const bool may_be_zero = def->type == TN_ATTR_INT && def->flags == 0 && def->i <= 0;
  return (double)draw(c, may_be_zero ? 0 : 1, 2);
}

static const char *draw_choice(test_case *c, const char *choices, char *room, size_t size) {
  int64_t count = 1;
  for (const char *letter = choices; *letter; letter++) {
    count += *letter == '|';
  }
  for (int64_t skipped = draw(c, 0, count - 1); skipped > 0; skipped--) {
    choices = strchr(choices, '|') + 1;
  }
  const size_t length = strcspn(choices, "|");
  return memcpy(room, choices, length < size ? length : size - 1);
}

static void add_list_attr(sketch *k, const tn_attr_def *def, const hint *h) {
  const shape length = hinted_shape(k, h);
  int64_t count = def->count > 0 ? def->count : draw(k->c, 1, k->first.rank);
  count = length.rank > 0 ? length.sizes[0] : count;
  case_attr attr = {.name = def->name, .type = def->type};
  for (; attr.count < count && attr.count < MAX_LIST; attr.count++) {
    attr.floats[attr.count] = draw_number(k, def, h);
    attr.ints[attr.count] = (int64_t)attr.floats[attr.count];
  }
  set_attr(k->c, attr);
}

static void add_attr(sketch *k, const tn_attr_def *def, uint32_t index) {
  test_case *c = k->c;
  hint h;
  hint_read(def->hint, &h);
  const bool is_tied = h.has_range && h.low.name[0]; // so its default may not suit the shapes
  if (!(def->flags & TN_ATTR_REQUIRED) && !is_tied && one_in(c, 3)) {
    return;
  }
  if (def->type == TN_ATTR_INT) {
    set_int(c, def->name, (int64_t)draw_number(k, def, &h));
  } else if (def->type == TN_ATTR_FLOAT) {
    set_float(c, def->name, draw_number(k, def, &h));
  } else if (def->type == TN_ATTR_STRING && def->choices) {
    set_string(c, def->name,
               draw_choice(c, def->choices, c->choices[index], sizeof c->choices[index]));
  } else if ((def->type == TN_ATTR_INTS || def->type == TN_ATTR_FLOATS) &&
             (def->hint || def->flags & TN_ATTR_REQUIRED)) {
    add_list_attr(k, def, &h);
  }
}

static void from_schema(test_case *c) {
  const tn_op_def *op = c->schema;
  sketch k = {.c = c, .volume = 1};
  limit_length(c, LONGEST); // nobody knows how its work grows
  k.batch.rank = c->style == STYLE_SCALAR ? 0 : (uint32_t)draw(c, 0, 2);
  for (uint32_t axis = 0; axis < k.batch.rank; axis++) {
    k.batch.sizes[axis] = c->style == STYLE_EMPTY ? 0 : draw(c, 1, 3);
  }
  c->dynamic = op->flags & TN_OP_DYNAMIC;
  add_call(&k, op);
  for (uint32_t i = 0; i < op->attr_count; i++) {
    add_attr(&k, TN_ARRAY_AT(tn_attr_def, op->attrs, i), i);
  }
}

recipe schema_recipe(const tn_op_def *op) {
  return (recipe){op->name, from_schema, OWN_OP, 0, ALONG_AND_ACROSS};
}

const char *schema_obstacle(const tn_op_def *op) {
  if (op->flags & TN_OP_IMPURE) {
    return "it is impure";
  }
  if (op->input_count > MAX_PORTS || op->output_count > MAX_PORTS || op->attr_count > MAX_ATTRS) {
    return "it has too many ports or attributes for generated cases";
  }
  return NULL;
}

static bool is_readable(const char *owner, const char *text, check_message *out_problem) {
  hint h;
  if (hint_read(text, &h)) {
    return true;
  }
  message_add(out_problem, "cannot read the hint \"%s\" of '%s': write it as \"[..., N] 0 to N-1\"",
              text, owner);
  return false;
}

bool schema_hints_are_readable(const tn_op_def *op, check_message *out_problem) {
  for (uint32_t i = 0; i < op->input_count; i++) {
    if (!is_readable(port_at(op->inputs, i)->name, port_at(op->inputs, i)->hint, out_problem)) {
      return false;
    }
  }
  for (uint32_t i = 0; i < op->attr_count; i++) {
    const tn_attr_def *attr = TN_ARRAY_AT(tn_attr_def, op->attrs, i);
    if (!is_readable(attr->name, attr->hint, out_problem)) {
      return false;
    }
  }
  return true;
}
