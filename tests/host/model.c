// A seeded random walk of the tensor API, checked against a simple model of the tracker.
#include "host/helpers.h"

#include <stdlib.h>

enum { STEPS = 4000, MOST = 3 * STEPS, WIDTH = 4, SPACES = 3, DEEPEST = 6 };

static const char *const backends[SPACES] = {"reference", "toy", "toy:1"};
static const char *const spaces[SPACES] = {"host", "toy:0", "toy:1"};

struct modelled_storage {
  float values[WIDTH];
  int views;
  bool valid[SPACES];
};

struct modelled_tensor {
  tn_tensor *real;
  struct modelled_storage *storage;
  bool reversed;
  int depth; // of its scope, or 0
};

static struct modelled_storage storages[MOST];
static struct modelled_tensor tensors[MOST];
static int storage_count, tensor_count, depth, chosen;
static uint64_t uploads[SPACES], downloads;
static unsigned seed;

static float *element(const struct modelled_tensor *tensor, int i) {
  return &tensor->storage->values[tensor->reversed ? WIDTH - 1 - i : i];
}

static struct modelled_tensor *track(tn_tensor *real, struct modelled_storage *storage,
                                     bool reversed) {
  storage = storage ? storage : &storages[storage_count++];
  storage->views++;
  tensors[tensor_count] = (struct modelled_tensor){real, storage, reversed, depth};
  return &tensors[tensor_count++];
}

static void untrack(int index) {
  tensors[index].storage->views--;
  tensors[index] = tensors[--tensor_count];
}

static struct modelled_tensor *any(void) {
  return &tensors[rand_r(&seed) % tensor_count];
}

static void need(struct modelled_storage *storage, int where) {
  if (!storage->valid[where]) {
    downloads += !storage->valid[0];
    uploads[where]++;
    storage->valid[0] = storage->valid[where] = true;
  }
}

static void keep_only(struct modelled_storage *storage, int where) {
  for (int i = 0; i < SPACES; i++) {
    storage->valid[i] = i == where;
  }
}

static void create(void) {
  struct modelled_tensor *made = track(floats(SHAPE(WIDTH), NULL), NULL, false);
  keep_only(made->storage, 0);
}

static void view(void) {
  const struct modelled_tensor *source = any();
  tn_tensor *real = NULL;
  assert_ok(tn_tensor_view(context, source->real, SHAPE(WIDTH),
                           (int64_t[]){source->reversed ? 1 : -1},
                           source->reversed ? 1 - WIDTH : WIDTH - 1, &real));
  track(real, source->storage, !source->reversed);
}

static void call(void) {
  const struct modelled_tensor *a = any();
  const struct modelled_tensor *b = any();
  struct modelled_tensor *sum =
      track(call_op("Add", TENSORS(a->real, b->real), NO_ATTRS), NULL, false);
  need(a->storage, chosen);
  need(b->storage, chosen);
  keep_only(sum->storage, chosen);
  for (int i = 0; i < WIDTH; i++) {
    *element(sum, i) = *element(a, i) + *element(b, i);
  }
}

static void switch_backend(void) {
  chosen = rand_r(&seed) % SPACES;
  assert_ok(tn_context_set_backend(context, backends[chosen]));
}

static void write_values(void) {
  const struct modelled_tensor *target = any();
  float values[WIDTH];
  if (target->reversed) { // a strided write keeps what lies between, and so needs the old values
    need(target->storage, 0);
  }
  for (int i = 0; i < WIDTH; i++) {
    values[i] = *element(target, i) = (float)(rand_r(&seed) % 9);
  }
  assert_ok(tn_tensor_write(target->real, values, sizeof values));
  keep_only(target->storage, 0);
}

static void read_values(void) {
  const struct modelled_tensor *source = any();
  assert_floats(source->real, *element(source, 0), *element(source, 1), *element(source, 2),
                *element(source, 3));
  need(source->storage, 0);
}

static void begin_scope(void) {
  if (depth < DEEPEST) {
    assert_ok(tn_scope_begin(context));
    depth++;
  }
}

static void end_scope(void) {
  if (depth == 0) {
    return;
  }
  for (int i = tensor_count; i-- > 0;) {
    if (tensors[i].depth == depth && rand_r(&seed) % 4 == 0) {
      assert_ok(tn_scope_keep(context, tensors[i].real));
      tensors[i].depth--;
    } else if (tensors[i].depth == depth) {
      untrack(i);
    }
  }
  assert_ok(tn_scope_end(context));
  depth--;
}

static void release(void) {
  const struct modelled_tensor *tensor = any();
  if (tensor->depth == 0) {
    tn_tensor_release(tensor->real);
    untrack((int)(tensor - tensors));
  }
}

static void compare(void) {
  uint64_t resident[SPACES] = {0};
  for (int i = 0; i < storage_count; i++) {
    for (int where = 0; where < SPACES; where++) {
      resident[where] += storages[i].views != 0 && storages[i].valid[where];
    }
  }
  cr_assert_eq(counters().tensors, (uint64_t)tensor_count);
  cr_assert_eq(space("host").transfers_in, downloads);
  for (int where = 1; where < SPACES; where++) {
    const tn_space_info info = space(spaces[where]);
    cr_assert(info.storages == resident[where] &&
              info.bytes == resident[where] * WIDTH * sizeof(float));
    cr_assert_eq(info.transfers_in, uploads[where]);
  }
}

Test(model, a_random_walk_agrees_with_a_simple_tracker, .fini = stop_clean) {
  static void (*const actions[])(void) = {create,         view,         call,        call,
                                          switch_backend, write_values, read_values, begin_scope,
                                          end_scope,      end_scope,    release,     release};
  seed = 20261225;
  start_on_toy(NULL);
  assert_ok(tn_scope_end(context));
  assert_ok(tn_backend_start(runtime, "toy:1"));
  chosen = 1;
  for (int step = 0; step < STEPS; step++) {
    (tensor_count ? actions[(size_t)rand_r(&seed) % TN_COUNT(actions)] : create)();
    compare();
  }
  while (depth != 0) {
    end_scope();
  }
  while (tensor_count != 0) {
    release();
  }
  compare();
}
