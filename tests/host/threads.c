// Many threads at once, also while plugins are replaced beneath them.
#include "host/helpers.h"

#include <dirent.h>
#include <pthread.h>
#include <stdio.h>

struct worker {
  pthread_t thread;
  int number;
  tn_context *context;
  long rounds;
  char failure[512];
};

static atomic_bool finished;
static tn_graph *graph;
static tn_prepared *prepared;
static tn_tensor *shared;

static void finish(void) {
  tn_graph_release(graph);
  tn_prepared_release(prepared);
  stop_clean();
}

TestSuite(threads, .fini = finish);

// The framework's assertions are not for other threads.
#define EXPECT(condition)                                                                          \
  do {                                                                                             \
    if (!(condition)) {                                                                            \
      (void)snprintf(worker->failure, sizeof worker->failure, "%s: %s", #condition,                \
                     tn_last_error());                                                             \
      return NULL;                                                                                 \
    }                                                                                              \
  } while (0)

static void start_workers(struct worker *workers, int count, void *(*work)(void *)) {
  finished = false;
  for (int i = 0; i < count; i++) {
    workers[i] = (struct worker){.number = i};
    assert_ok(tn_context_create(runtime, &workers[i].context));
    cr_assert_eq(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
  }
}

static void join_workers(struct worker *workers, int count) {
  finished = true;
  for (int i = 0; i < count; i++) {
    pthread_join(workers[i].thread, NULL);
    tn_context_release(workers[i].context);
    cr_assert_str_empty(workers[i].failure);
    cr_assert_gt(workers[i].rounds, 0);
  }
}

// The value that all its elements have, or -1. It releases the tensor.
static float uniform(tn_tensor *tensor) {
  float values[4];
  const bool read = tn_tensor_read(tensor, values, sizeof values) == TN_OK;
  tn_tensor_release(tensor);
  return read && values[0] == values[1] && values[0] == values[2] && values[0] == values[3]
             ? values[0]
             : -1;
}

static void *call_with_shared_weights(void *data) {
  struct worker *worker = data;
  const float own = (float)worker->number;
  tn_tensor *x = NULL;
  EXPECT(tn_tensor_create(worker->context, TN_FLOAT32, SHAPE(4), VALUES(own, own, own, own), &x) ==
         TN_OK);
  for (; worker->rounds < 125000; worker->rounds++) {
    tn_tensor *y = NULL;
    const long turn = worker->rounds % 100;
    if (turn <= 2) {
      static const char *const backends[] = {"toy", "toy:1", "reference"};
      EXPECT(tn_context_set_backend(worker->context, backends[turn]) == TN_OK);
    }
    EXPECT((turn == 3 ? tn_prepared_run(worker->context, prepared, (tn_tensor *[]){x, shared}, &y)
                      : tn_call_by_name(worker->context, "Add", TENSORS(x, shared), NO_ATTRS, &y,
                                        1)) == TN_OK);
    EXPECT(uniform(y) == own + 10);
  }
  tn_tensor_release(x);
  return NULL;
}

Test(threads, eight_share_weights_backends_and_a_prepared_call_for_a_million_calls) {
  start_on_toy(NULL);
  shared = filled(4, 10);
  const tn_op *add = NULL;
  assert_ok(tn_op_find(runtime, "Add", &add));
  assert_ok(tn_prepared_create(context, add, TENSORS(shared, shared), NO_ATTRS, 1, &prepared));
  struct worker workers[8];
  start_workers(workers, 8, call_with_shared_weights);
  join_workers(workers, 8);
  cr_assert(space("toy:0").transfers_in == 9 && counters().backend_starts == 3 &&
            counters().tensors == 1);
}

// Odd while a replacement is under way. Otherwise half of it is the number of those that are done.
static atomic_int progress;
// Its value when a worker last made a whole round of calls with no replacement under way.
static atomic_int checked_progress;
static atomic_int working;

static void *call_while_replaced(void *data) {
  struct worker *worker = data;
  do {
    const int before = progress;
    tn_tensor *outputs[3] = {NULL};
    EXPECT(tn_call_by_name(worker->context, "hot.AddVersion", &shared, 1, NO_ATTRS, &outputs[0],
                           1) == TN_OK);
    EXPECT(tn_prepared_run(worker->context, prepared, &shared, &outputs[1]) == TN_OK);
    EXPECT(tn_graph_run(worker->context, graph, &shared, 1, &outputs[2], 1) == TN_OK);
    const float versions[] = {uniform(outputs[0]), uniform(outputs[1]), uniform(outputs[2]) / 5};
    const bool settled = before % 2 == 0 && progress == before;
    for (size_t i = 0; i < 3; i++) {
      EXPECT(settled ? versions[i] == (float)(1 + before / 2 % 2)
                     : versions[i] == 1 || versions[i] == 2);
    }
    if (settled) {
      checked_progress = before;
    }
    worker->rounds++;
    sched_yield();
  } while (!finished);
  return NULL;
}

static void *call_until_done(void *worker) {
  call_while_replaced(worker);
  working--;
  return NULL;
}

static size_t count_descriptors(void) {
  size_t count = 0;
  DIR *folder = opendir("/proc/self/fd");
  while (folder && readdir(folder)) {
    count++;
  }
  cr_assert(folder && closedir(folder) == 0);
  return count;
}

static size_t count_copies_mapped(void) {
  size_t count = 0;
  char line[512];
  FILE *maps = fopen("/proc/self/maps", "r");
  while (maps && fgets(line, sizeof line, maps)) {
    count += strstr(line, "memfd:") != NULL;
  }
  cr_assert(maps && fclose(maps) == 0);
  return count;
}

// Four steps and a folded constant each add the version, so a mixed run gives neither 5 nor 10.
static void build_five_additions(void) {
  graph = new_graph();
  tn_value_id value = add_node(graph, "hot.AddVersion", IDS(add_constant(graph, filled(4, 0))));
  value = add_node(graph, "Add", IDS(value, add_input(graph, "x")));
  for (int i = 0; i < 4; i++) {
    value = add_node(graph, "hot.AddVersion", IDS(value));
  }
  add_output(graph, value);
}

static void replace_beneath_four_workers(void) {
  struct worker workers[4];
  working = 4;
  start_workers(workers, 4, call_until_done);
  for (int round = 1; round <= 500; round++) {
    progress++;
    assert_ok(tn_plugin_replace(runtime, round % 2 ? FIXTURE("hot_2") : FIXTURE("hot_1")));
    progress++;
    while (checked_progress != progress && working == 4) { // so each version is really called
      sched_yield();
    }
  }
  join_workers(workers, 4);
}

// The context that prepares and plans keeps a few blocks in its pool. Which one did so last is up
// to the scheduler, so a new context does it all again, and goes.
static long settled_allocations(void) {
  tn_context *last = NULL;
  tn_tensor *y = NULL;
  assert_ok(tn_plugin_replace(runtime, FIXTURE("hot_1")));
  assert_ok(tn_context_create(runtime, &last));
  assert_ok(tn_prepared_run(last, prepared, &shared, &y));
  assert_ok(tn_graph_run(last, graph, &shared, 1, &y, 1));
  tn_tensor_release(y);
  tn_context_release(last);
  return live_allocations;
}

Test(threads, four_never_fail_or_mix_versions_through_a_thousand_replacements) {
  start_observed(STRINGS(BUNDLED("reference"), FIXTURE("hot_1")), NULL);
  shared = filled(4, 0);
  const tn_op *op = NULL;
  assert_ok(tn_op_find(runtime, "hot.AddVersion", &op));
  assert_ok(tn_prepared_create(context, op, &shared, 1, NO_ATTRS, 1, &prepared));
  build_five_additions();
  // This context has used the first generation, and lies idle from here on.
  assert_floats(call_op("hot.AddVersion", &shared, 1, NO_ATTRS), 1, 1, 1, 1);
  const size_t descriptors = count_descriptors();
  const size_t mappings = count_copies_mapped();
  long live[2];
  for (int half = 0; half < 2; half++) {
    replace_beneath_four_workers();
    live[half] = settled_allocations();
  }
  cr_assert_eq(live[1], live[0]);
  cr_assert_eq(count_descriptors(), descriptors + 1, "only the copy for rollback may be added");
  cr_assert_eq(count_copies_mapped(), mappings);
}

// Each keeps a counter that lives on the device, and leaves work queued on it.
static void *count_on_the_device(void *data) {
  struct worker *worker = data;
  tn_tensor *counter = NULL;
  EXPECT(tn_context_set_backend(worker->context, "toy") == TN_OK);
  EXPECT(tn_tensor_create(worker->context, TN_FLOAT32, SHAPE(4), NULL, &counter) == TN_OK);
  do {
    tn_tensor *next = NULL;
    EXPECT(tn_call_by_name(worker->context, "Add", TENSORS(counter, shared), NO_ATTRS, &counter,
                           1) == TN_OK);
    EXPECT(tn_graph_run(worker->context, graph, &counter, 1, &next, 1) == TN_OK);
    tn_tensor_release(counter);
    counter = next;
    if (++worker->rounds % 4 == 0) {
      tn_tensor_retain(counter);
      EXPECT(uniform(counter) == 3 * (float)worker->rounds);
    }
  } while (!finished);
  EXPECT(uniform(counter) == 3 * (float)worker->rounds);
  return NULL;
}

Test(threads, a_busy_device_is_replaced_a_thousand_times_and_every_tensor_keeps_its_value) {
  start_on_toy(STRINGS("toy.delay_us=20"));
  shared = filled(4, 1);
  graph = new_graph();
  const tn_value_id one = add_constant(graph, filled(4, 1));
  add_output(graph, add_node(graph, "Add",
                             IDS(add_node(graph, "Add", IDS(add_input(graph, "x"), one)), one)));
  tn_tensor *resting = call_op("Add", TENSORS(shared, shared), NO_ATTRS);
  const size_t mappings = count_copies_mapped();
  struct worker workers[4];
  start_workers(workers, 4, count_on_the_device);
  for (int round = 0; round < 1000; round++) {
    assert_ok(tn_plugin_replace(runtime, TOY));
  }
  join_workers(workers, 4);
  assert_floats(resting, 2, 2, 2, 2);
  cr_assert(plugin_in(TN_PLUGIN_STATE_RETIRING, "toy").size == 0 &&
            count_copies_mapped() == mappings);
}

static int inside, overlaps;

static tn_status notice_overlap(const tn_call *call) {
  overlaps += inside++;
  sched_yield();
  inside--;
  return fill_with_data(call);
}

static void *call_neg(void *data) {
  struct worker *worker = data;
  for (; worker->rounds < 500; worker->rounds++) {
    tn_tensor *y = NULL;
    EXPECT(tn_call_by_name(worker->context, "Neg", &shared, 1, NO_ATTRS, &y, 1) == TN_OK &&
           uniform(y) == 4);
  }
  return NULL;
}

Test(threads, a_serial_backend_gets_one_callback_at_a_time) {
  static float four = 4;
  static const tn_backend_def backends[] = {TN_BACKEND(.name = "shy", .flags = TN_BACKEND_SERIAL)};
  static const tn_kernel_def kernels[] = {
      TN_KERNEL(.op = "Neg", .backend = "shy", .run = notice_overlap, .data = &four)};
  start_observed(STRINGS(BUNDLED("reference")), NULL);
  assert_ok(LOAD_INLINE("shy", TN_BACKENDS(backends), TN_KERNELS(kernels)));
  shared = filled(4, 0);
  struct worker workers[4];
  start_workers(workers, 4, call_neg);
  join_workers(workers, 4);
  cr_assert_eq(overlaps, 0);
}
