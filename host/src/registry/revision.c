// Judges whether a plugin's new schemas may take over from its old ones.
#include "registry/catalog.h"

// What a port or an attribute took, it must take still, and for kernels of the same revision.
static bool takes_all(const tn_port *wider, const tn_dtype *types, uint32_t revision) {
  for (; *types; types++) {
    uint32_t needed = 0;
    if (!port_takes(wider, *types, &needed) || needed > revision) {
      return false;
    }
  }
  return true;
}

static bool keeps_types(const tn_port *old, const tn_port *new) {
  bool keeps = old->types ? takes_all(new, old->types, 0) : !new->types;
  for (uint32_t i = 0; i < old->addition_count; i++) {
    const tn_addition *addition = &old->additions[i];
    keeps = keeps && (!addition->types || takes_all(new, addition->types, addition->revision));
  }
  return keeps;
}

static tn_status compare_ports(const tn_port *old, uint32_t old_count, const tn_port *new,
                               uint32_t new_count, uint32_t old_revision) {
  for (uint32_t i = 0; i < old_count; i++) {
    if (i >= new_count || new[i].flags != old[i].flags || new[i].group != old[i].group ||
        !keeps_types(&old[i], &new[i])) {
      return invalid("its port '%s' is gone, or has other flags or fewer types", old[i].name);
    }
  }
  for (uint32_t i = old_count; i < new_count; i++) {
    if (!(new[i].flags &TN_PORT_OPTIONAL) || new[i].revision <= old_revision) {
      return invalid("its new port '%s' must be optional, and of a newer revision", new[i].name);
    }
  }
  return TN_OK;
}

static bool offers_all(const tn_attr_def *wider, const char *choices, uint32_t revision) {
  for (const char *at = choices;; at++) {
    const size_t length = strcspn(at, "|");
    uint32_t needed = 0;
    if (!attr_offers(wider, at, length, &needed) || needed > revision) {
      return false;
    }
    at += length;
    if (!*at) {
      return true;
    }
  }
}

static bool keeps_choices(const tn_attr_def *old, const tn_attr_def *new) {
  bool keeps = old->choices ? offers_all(new, old->choices, 0) : !new->choices;
  for (uint32_t i = 0; i < old->addition_count; i++) {
    const tn_addition *addition = &old->additions[i];
    keeps = keeps && (!addition->choices || offers_all(new, addition->choices, addition->revision));
  }
  return keeps;
}

static bool same_attr(const tn_attr_def *a, const tn_attr_def *b) {
  return strcmp(a->name, b->name) == 0 && a->type == b->type && a->flags == b->flags &&
         a->i == b->i && same_bytes(&a->f, &b->f, sizeof a->f) &&
         strcmp(or_empty(a->s), or_empty(b->s)) == 0 && !a->ints == !b->ints &&
         (!a->ints || (a->count == b->count &&
                       same_bytes(a->ints, b->ints, (size_t)a->count * sizeof(int64_t))));
}

static tn_status compare(const tn_op_def *old, const tn_op_def *new) {
  if (new->flags != old->flags || new->revision < old->revision ||
      new->first_revision != old->first_revision) {
    return invalid("it has other flags, an older revision, or another first one");
  }
  TN_TRY(
      compare_ports(old->inputs, old->input_count, new->inputs, new->input_count, old->revision));
  TN_TRY(compare_ports(old->outputs, old->output_count, new->outputs, new->output_count,
                       old->revision));
  for (uint32_t i = 0; i < old->attr_count; i++) {
    if (i >= new->attr_count || !same_attr(&old->attrs[i], &new->attrs[i]) ||
        !keeps_choices(&old->attrs[i], &new->attrs[i])) {
      return invalid("its attribute '%s' is gone, or has another type or default, or fewer choices",
                     old->attrs[i].name);
    }
  }
  for (uint32_t i = old->attr_count; i < new->attr_count; i++) {
    if ((new->attrs[i].flags &TN_ATTR_REQUIRED) || new->attrs[i].revision <= old->revision) {
      return invalid("its new attribute '%s' must be optional, and of a newer revision",
                     new->attrs[i].name);
    }
  }
  return TN_OK;
}

static struct schema *find(const struct catalog *catalog, const struct atom *name) {
  for (size_t i = 0; i < catalog->schema_count; i++) {
    if (catalog->schemas[i].name == name) {
      return &catalog->schemas[i];
    }
  }
  return NULL;
}

tn_status catalog_inherit_schemas(struct catalog *next, const struct catalog *previous,
                                  bool going_back,
                                  bool (*in_use)(const struct schema *schema, void *data),
                                  void *data) {
  for (size_t i = 0; i < previous->schema_count; i++) {
    const struct schema *old = &previous->schemas[i];
    struct schema *new = find(next, old->name);
    const tn_status status = new ? compare(&old->def, &new->def) : invalid("it is gone");
    if (status == TN_OK) {
      new->compatibility_id = old->compatibility_id;
      atomic_store(&new->used, atomic_load(&old->used));
    } else if (!going_back && in_use(old, data)) {
      return fail_within(TN_CONFLICT, "op '%s' is in use, and its new schema is incompatible",
                         old->name->text);
    }
  }
  (void)tn_last_error(); // what did not matter is no failure
  return TN_OK;
}
