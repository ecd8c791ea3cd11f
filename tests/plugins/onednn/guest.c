// The backend in a process that is limited, or has threads of its own.
#include "host/sandbox.h"
#include "plugins/onednn/compare.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

TestSuite(guest, .init = start_onednn, .fini = stop_onednn);

static void assert_layers_are_right(const char *product_code, const char *conv_code) {
  assert_call(product_code, "MatMul", TENSORS(noise(SHAPE(200, 130)), noise(SHAPE(130, 70))),
              NO_ATTRS);
  assert_call(conv_code, "Conv", TENSORS(noise(SHAPE(1, 16, 30, 30)), noise(SHAPE(32, 16, 3, 3))),
              NO_ATTRS);
}

// Both systemd's MemoryDenyWriteExecute and SELinux make this call fail.
Test(guest, it_runs_on_its_own_code_where_none_may_be_generated) {
  fail_system_call_with(SYS_mprotect, 2, PROT_EXEC, EACCES);
  assert_layers_are_right("gemm", "im2col");
  assert_call("binary", "Add", TENSORS(noise(SHAPE(1 << 18)), noise(SHAPE(1 << 18))), NO_ATTRS);
  const tn_value_id x = input(noise(SHAPE(1, 16, 12, 12)));
  const tn_value_id y =
      node("Conv", IDS(x, constant(noise(SHAPE(16, 1, 3, 3)))), ATTRS(TN_INT_ATTR("group", 16)));
  output(node("Tanh", IDS(node("MaxPool", IDS(y), ATTRS(TN_INTS_ATTR("kernel_shape", 2, 2)))),
              NO_ATTRS));
  cr_assert_lt(relative_error(run_graph("onednn", 0), run_graph("reference", 0)), 1e-5);
}

Test(guest, it_computes_where_no_thread_can_be_created) {
  fail_system_call(SYS_clone3, EAGAIN);
  fail_system_call_with(SYS_clone, 0, CLONE_THREAD, EAGAIN);
  assert_layers_are_right(ON_ONEDNN, ON_ONEDNN);
}

static int loops;

static void run_in_turn(void *data, uint32_t workers, void (*task)(void *, uint32_t),
                        void *task_data) {
  (void)data;
  loops++;
  for (uint32_t worker = 0; worker < workers; worker++) {
    task(task_data, worker);
  }
}

static void restart_on(const tn_platform *platform) {
  const tn_runtime_options options = {.size = sizeof options,
                                      .flags = TN_RUNTIME_NO_DISCOVERY,
                                      .platform = platform,
                                      .plugins = STRINGS(BUNDLED("reference"), BUNDLED("onednn"))};
  stop();
  assert_ok(tn_runtime_create(&options, &runtime));
  assert_ok(tn_context_create(runtime, &context));
  assert_ok(tn_scope_begin(context));
}

Test(guest, no_pool_runs_beside_the_applications_own_parallel_for) {
  restart_on(&(tn_platform){.size = sizeof(tn_platform), .parallel_for = run_in_turn});
  const size_t threads = count_threads();
  assert_layers_are_right(ON_ONEDNN, ON_ONEDNN);
  cr_assert(loops > 0 && count_threads() <= threads);
}

static rlim_t address_space(void) {
  char line[256] = "";
  FILE *file = fopen("/proc/self/statm", "r");
  cr_assert(file && fgets(line, sizeof line, file) && fclose(file) == 0);
  return strtoul(line, NULL, 10) * (rlim_t)sysconf(_SC_PAGESIZE);
}

// Makes a convolution and a product, while the address space can grow by `room`.
static tn_status run_layers_within(rlim_t room) {
  static tn_tensor *image[2];
  static tn_tensor *matrices[2];
  if (!*image) {
    image[0] = noise(SHAPE(1, 32, 60, 60));
    image[1] = noise(SHAPE(32, 32, 3, 3));
    matrices[0] = noise(SHAPE(32, 1536));
    matrices[1] = noise(SHAPE(1536, 384));
  }
  cr_assert_eq(setrlimit(RLIMIT_AS, &(struct rlimit){address_space() + room, RLIM_INFINITY}), 0);
  tn_status status = tn_call_by_name(context, "Conv", image, 2, NO_ATTRS, TENSORS(NULL));
  if (status == TN_OK) {
    status = tn_call_by_name(context, "MatMul", matrices, 2, NO_ATTRS, TENSORS(NULL));
  }
  cr_assert_eq(setrlimit(RLIMIT_AS, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY}), 0);
  return status;
}

static void assert_memory_runs_out_cleanly(void) {
  int failures = 0;
  tn_status status = TN_OUT_OF_MEMORY;
  for (rlim_t room = 0; status == TN_OUT_OF_MEMORY; room += 128 << 10, failures++) {
    status = run_layers_within(room);
  }
  assert_ok(status);
  cr_assert_gt(failures, 1);
}

Test(guest, running_out_of_memory_at_any_point_gives_an_error) {
  assert_memory_runs_out_cleanly();
}

// glibc reserves this much for a thread that calls malloc, whenever it happens to fit.
static void run_beside_an_arena(void *data, uint32_t workers, void (*task)(void *, uint32_t),
                                void *task_data) {
  enum { ARENA = 64 << 20 };
  void *arena = mmap(NULL, ARENA, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  run_in_turn(data, workers, task, task_data);
  (void)munmap(arena, ARENA);
}

Test(guest, a_threads_arena_never_takes_the_memory_that_onednn_needs) {
  restart_on(&(tn_platform){.size = sizeof(tn_platform), .parallel_for = run_beside_an_arena});
  assert_ok(tn_context_set_threads(context, 2));
  assert_memory_runs_out_cleanly();
  loops = 0;
  assert_ok(run_layers_within(1 << 30));
  cr_assert_geq(loops, 2);
}

Test(guest, a_long_signal_is_right_in_tiles) {
  for (int64_t length = 2040; length < 30000; length = length * 3 + 1) {
    assert_call(
        ON_ONEDNN, "Conv",
        TENSORS(noise(SHAPE(2, 4, length)), frozen(noise(SHAPE(6, 2, 5))), noise(SHAPE(6))),
        ATTRS(TN_INTS_ATTR("pads", 3, 7), TN_INTS_ATTR("dilations", 2), TN_INT_ATTR("group", 2)));
    assert_call(ON_ONEDNN, "Conv", TENSORS(noise(SHAPE(1, 3, length)), noise(SHAPE(5, 3, 4))),
                ATTRS(TN_INTS_ATTR("strides", 3)));
  }
}

static int64_t count_of_primitives(void) {
  tn_list *list = NULL;
  int64_t count = 0;
  assert_ok(tn_list_holdings(runtime, NULL, &list));
  for (size_t i = 0; i < tn_list_count(list); i++) {
    const tn_holding_info *row = tn_list_at(list, i);
    count += strcmp(row->holder, "onednn") == 0 && strstr(row->what, "primitives") ? row->count : 0;
  }
  tn_list_release(list);
  return count;
}

Test(guest, many_lengths_of_a_long_signal_take_little_memory_and_are_counted) {
  tn_tensor *weights = frozen(noise(SHAPE(16, 16, 3)));
  size_t before = 0;
  for (int64_t i = 0; i <= 48; i++) {
    assert_ok(tn_scope_begin(context));
    (void)call_op("Conv", TENSORS(floats(SHAPE(1, 16, 20000 + 7 * i), NULL), weights), NO_ATTRS);
    assert_ok(tn_scope_end(context));
    before = i == 0 ? resident_mib() : before;
  }
  cr_assert_leq(resident_mib(), before + 24);
  cr_assert_geq(count_of_primitives(), 49);
  tn_context_release(context);
  context = NULL;
  cr_assert_eq(count_of_primitives(), 0);
}

static int32_t interrupt(void *data) {
  (void)data;
  return 1;
}

Test(guest, its_products_can_be_interrupted) {
  tn_tensor *matrices[] = {noise(SHAPE(200, 200)), noise(SHAPE(200, 200))};
  assert_ok(tn_context_set_interrupt(context, interrupt, NULL));
  assert_fails(tn_call_by_name(context, "MatMul", matrices, 2, NO_ATTRS, TENSORS(NULL)),
               TN_CANCELLED, "onednn");
}

static int32_t count_asking(void *asked) {
  ++*(int *)asked;
  return 0;
}

Test(guest, a_very_large_product_asks_several_times_and_is_right) {
  enum { ROWS = 3000, DEPTH = 1000, COLUMNS = 3000 };
  static float a[ROWS][DEPTH];
  static float b[DEPTH][COLUMNS];
  static float y[ROWS][COLUMNS];
  for (int i = 0; i < ROWS; i++) {
    a[i][i % DEPTH] = (float)i;
    b[i % DEPTH][i] = 1;
  }
  int asked = 0;
  tn_tensor *inputs[] = {floats(SHAPE(ROWS, DEPTH), *a), floats(SHAPE(DEPTH, COLUMNS), *b)};
  assert_ok(tn_context_set_threads(context, 1));
  assert_ok(tn_context_set_interrupt(context, count_asking, &asked));
  assert_ok(tn_tensor_read(call_op("MatMul", inputs, 2, NO_ATTRS), y, sizeof y));
  cr_assert_geq(asked, 3);
  long wrong = 0;
  for (int row = 0; row < ROWS; row++) {
    for (int column = 0; column < COLUMNS; column++) {
      wrong += y[row][column] != (row % DEPTH == column % DEPTH ? (float)row : 0);
    }
  }
  cr_assert_eq(wrong, 0);
}
