// The attributes of a call: copied, compared, and resolved against a schema.
#ifndef CALL_ATTRS_H
#define CALL_ATTRS_H

#include "registry/catalog.h"

// As the caller gave them, in any version of the struct.
struct attrs {
  const tn_attr *items;
  uint32_t count;
};

// Checks their form, and copies them deeply into this host's version of the struct.
tn_status attrs_copy(struct arena *arena, struct attrs given, struct attrs *copy);

// Malformed attributes hash to anything, and equal nothing.
uint64_t attrs_hash(uint64_t hash, struct attrs given);
bool attrs_equal(struct attrs copy, struct attrs given);

// Gives each of the schema's attributes its slot. The slots point into `copy` and `arena` alone.
// Raises `revision` to the newest that the call needs.
tn_status attrs_resolve(struct arena *arena, const struct schema *schema, struct attrs copy,
                        const tn_attr *const **out_slots, uint32_t *revision);

#endif
