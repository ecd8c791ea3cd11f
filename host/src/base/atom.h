// Names that a runtime keeps for all its life, so that they compare by address and outlive plugins.
#ifndef BASE_ATOM_H
#define BASE_ATOM_H

#include "base/platform.h"

// An interned name. A runtime has one atom for each text, and never frees or moves it, so two names
// are equal exactly if their addresses are. The handle of an op (tn_op) is the atom of its name.
struct atom {
  struct atom *next;
  uint64_t hash; // hash_string's
  tn_runtime *runtime;
  uint32_t index;          // dense from 0, for tables
  atomic_bool warned;      // of an op: its fallback has been reported
  uint32_t definitions[2]; // of an op and of a backend, that are published; see runtime/change.c
  char text[];
};

struct atoms {
  pthread_mutex_t lock;
  struct arena arena;
  struct atom **buckets;
  uint32_t count, bucket_count;
};

void atoms_init(tn_runtime *runtime);
void atoms_destroy(tn_runtime *runtime);

tn_status atom_intern(tn_runtime *runtime, const char *text, struct atom **out_atom);
// The same, for callers that only keep the text.
tn_status atom_intern_text(tn_runtime *runtime, const char *text, const char **out_text);
uint32_t atom_count(tn_runtime *runtime);

#endif
