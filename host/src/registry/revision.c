// Judges whether a plugin's new schemas may take over from its old ones.
#include "registry/catalog.h"

static bool takes_all(const tn_dtype *wider, const tn_dtype *types) {
  if (!wider || !types) {
    return !wider;
  }
  for (; *types; types++) {
    if (!types_include(wider, *types)) {
      return false;
    }
  }
  return true;
}

static tn_status compare_ports(const tn_port *old, uint32_t old_count, const tn_port *new,
                               uint32_t new_count, uint32_t old_revision) {
  for (uint32_t i = 0; i < old_count; i++) {
    if (i >= new_count || new[i].flags != old[i].flags || new[i].group != old[i].group ||
        !takes_all(new[i].types, old[i].types)) {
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

static bool offers_all(const char *wider, const char *choices) {
  if (!choices) {
    return !wider;
  }
  for (const char *at = choices;; at++) {
    const size_t length = strcspn(at, "|");
    if (!choices_include(wider, at, length)) {
      return false;
    }
    at += length;
    if (!*at) {
      return true;
    }
  }
}

static bool same_attr(const tn_attr_def *a, const tn_attr_def *b) {
  return strcmp(a->name, b->name) == 0 && a->type == b->type && a->flags == b->flags &&
         a->i == b->i && same_bytes(&a->f, &b->f, sizeof a->f) &&
         strcmp(or_empty(a->s), or_empty(b->s)) == 0 && !a->ints == !b->ints &&
         (!a->ints || (a->count == b->count &&
                       same_bytes(a->ints, b->ints, (size_t)a->count * sizeof(int64_t))));
}

static tn_status compare(const tn_op_def *old, const tn_op_def *new) {
  if (new->flags != old->flags || new->revision < old->revision) {
    return invalid("it has other flags, or an older revision");
  }
  TN_TRY(
      compare_ports(old->inputs, old->input_count, new->inputs, new->input_count, old->revision));
  TN_TRY(compare_ports(old->outputs, old->output_count, new->outputs, new->output_count,
                       old->revision));
  for (uint32_t i = 0; i < old->attr_count; i++) {
    if (i >= new->attr_count || !same_attr(&old->attrs[i], &new->attrs[i]) ||
        !offers_all(new->attrs[i].choices, old->attrs[i].choices)) {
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
