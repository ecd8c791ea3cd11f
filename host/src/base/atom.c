// The table of a runtime's names.
#include "base/atom.h"

void atoms_init(tn_runtime *runtime) {
  lock_init(&runtime->atoms->lock);
  runtime->atoms->arena = arena_make(&runtime->platform);
}

void atoms_destroy(tn_runtime *runtime) {
  arena_free(&runtime->atoms->arena);
  DELETE(runtime, runtime->atoms->buckets);
}

static struct atom **bucket(struct atom **buckets, uint32_t count, uint64_t hash) {
  return &buckets[hash_mix(0, hash) & (count - 1)];
}

static struct atom *find(const struct atoms *atoms, const char *text, uint64_t hash) {
  struct atom *atom = atoms->buckets ? *bucket(atoms->buckets, atoms->bucket_count, hash) : NULL;
  while (atom && (atom->hash != hash || strcmp(atom->text, text) != 0)) {
    atom = atom->next;
  }
  return atom;
}

static bool grow(tn_runtime *runtime) {
  struct atoms *atoms = runtime->atoms;
  const uint32_t count = atoms->bucket_count ? atoms->bucket_count * 2 : 256;
  struct atom **buckets = memory_new(&runtime->platform, count, sizeof *buckets);
  if (!buckets) {
    return false;
  }
  for (uint32_t i = 0; i < atoms->bucket_count; i++) {
    for (struct atom *atom = atoms->buckets[i], *next = NULL; atom; atom = next) {
      struct atom **head = bucket(buckets, count, atom->hash);
      next = atom->next;
      atom->next = *head;
      *head = atom;
    }
  }
  DELETE(runtime, atoms->buckets);
  atoms->buckets = buckets;
  atoms->bucket_count = count;
  return true;
}

static struct atom *insert(tn_runtime *runtime, const char *text, uint64_t hash) {
  struct atoms *atoms = runtime->atoms;
  const size_t size = strlen(text) + 1;
  if (atoms->count == atoms->bucket_count && !grow(runtime)) {
    return NULL;
  }
  struct atom *atom = arena_new(&atoms->arena, 1, sizeof *atom + size);
  if (atom) {
    struct atom **head = bucket(atoms->buckets, atoms->bucket_count, hash);
    atom->next = *head;
    atom->hash = hash;
    atom->runtime = runtime;
    atom->index = atoms->count++;
    memcpy(atom->text, text, size);
    *head = atom;
  }
  return atom;
}

tn_status atom_intern(tn_runtime *runtime, const char *text, struct atom **out_atom) {
  const uint64_t hash = hash_string(text);
  lock(&runtime->atoms->lock);
  struct atom *atom = find(runtime->atoms, text, hash);
  atom = atom ? atom : insert(runtime, text, hash);
  unlock(&runtime->atoms->lock);
  if (!atom) {
    return out_of_memory();
  }
  *out_atom = atom;
  return TN_OK;
}

tn_status atom_intern_text(tn_runtime *runtime, const char *text, const char **out_text) {
  struct atom *atom = NULL;
  TN_TRY(atom_intern(runtime, text, &atom));
  *out_text = atom->text;
  return TN_OK;
}

uint32_t atom_count(tn_runtime *runtime) {
  lock(&runtime->atoms->lock);
  const uint32_t count = runtime->atoms->count;
  unlock(&runtime->atoms->lock);
  return count;
}
