// Results do not depend on the process around the backend: its OpenMP settings, its oneDNN
// settings, its floating-point mode and its signals.
#include "plugins/onednn/exact.h"

#include <fenv.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/time.h>

extern void GOMP_parallel(void (*)(void *), void *, unsigned, unsigned);
extern int omp_get_dynamic(void);
extern void omp_set_dynamic(int allowed);
extern void omp_set_max_active_levels(int levels);

TestSuite(environment, .init = start_onednn, .fini = stop_onednn);

static void assert_products_are_exact(void) {
  assert_exact(
      PROBLEM("MatMul", TENSORS(noise(SHAPE(256, 128)), noise(SHAPE(128, 256))), NO_ATTRS));
  assert_exact(PROBLEM(
      "MatMulInteger",
      TENSORS(random_bytes(TN_UINT8, SHAPE(256, 128)), random_bytes(TN_INT8, SHAPE(128, 256))),
      NO_ATTRS));
  assert_exact(
      PROBLEM("Conv", TENSORS(noise(SHAPE(2, 16, 20, 20)), noise(SHAPE(32, 16, 2, 2))), NO_ATTRS));
}

// CMakeLists.txt also runs this one under the variables of OpenMP and of oneDNN.
Test(environment, products_are_exact) {
  assert_products_are_exact();
}

Test(environment, a_team_that_openmp_may_shrink_is_not_shrunk) {
  omp_set_dynamic(1);
  assert_products_are_exact();
  cr_assert(omp_get_dynamic());
}

Test(environment, a_product_that_was_prepared_for_two_threads_runs_on_one) {
  const problem *product =
      PROBLEM("MatMul", TENSORS(noise(SHAPE(256, 128)), frozen(noise(SHAPE(128, 256)))), NO_ATTRS);
  tn_tensor *exact = exact_result(product);
  assert_ok(tn_context_set_threads(context, 2));
  call_op("MatMul", product->inputs, 2, NO_ATTRS);
  omp_set_max_active_levels(0);
  cr_assert_leq(excess("MatMul", call_op("MatMul", product->inputs, 2, NO_ATTRS), exact), 1);
}

enum { TRAPS = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW };

static void set_odd_mode(void *data) {
  (void)data;
  feenableexcept(TRAPS);
  fesetround(FE_UPWARD);
}

static void count_odd_mode(void *count) {
  const volatile float tiny = 1e-20F;
  const volatile float sum = 1 + tiny;
  atomic_fetch_add((atomic_int *)count, sum > 1 && (fegetexcept() & TRAPS) == TRAPS);
}

Test(environment, traps_and_rounding_of_the_applications_threads_do_not_reach_kernels) {
  tn_tensor *small = noise_between(1, 9, SHAPE(3, 5));
  tn_tensor *large = noise_between(1, 9, SHAPE(521, 521));
  tn_tensor *const inputs[] = {small, large};
  static const struct {
    const char *name;
    uint32_t inputs;
  } ops[] = {{"Softmax", 1}, {"LogSoftmax", 1}, {"Div", 2},  {"Round", 1},
             {"Sqrt", 1},    {"Gelu", 1},       {"Tanh", 1}, {"Sigmoid", 1}};
  assert_ok(tn_context_set_threads(context, 2));
  tn_tensor *results[2][TN_COUNT(inputs)][TN_COUNT(ops)];
  for (int is_odd = 0; is_odd < 2; is_odd++) {
    if (is_odd) {
      GOMP_parallel(set_odd_mode, NULL, 2, 0);
    }
    for (uint32_t i = 0; i < TN_COUNT(inputs); i++) {
      for (uint32_t op = 0; op < TN_COUNT(ops); op++) {
        results[is_odd][i][op] =
            call_op(ops[op].name, (tn_tensor *[]){inputs[i], inputs[i]}, ops[op].inputs, NO_ATTRS);
      }
    }
  }
  atomic_int kept = 0;
  GOMP_parallel(count_odd_mode, &kept, 2, 0);
  fesetenv(FE_DFL_ENV);
  cr_assert_eq(kept, 2, "the threads have lost their mode");
  for (uint32_t i = 0; i < TN_COUNT(inputs); i++) {
    for (uint32_t op = 0; op < TN_COUNT(ops); op++) {
      cr_assert_eq(relative_error(results[1][i][op], results[0][i][op]), 0, "%s", ops[op].name);
    }
  }
}

static atomic_int signals, signals_off_the_stack;
static _Thread_local uintptr_t stack_start, stack_size;

static void find_stack(void) {
  pthread_attr_t attributes;
  pthread_getattr_np(pthread_self(), &attributes);
  pthread_attr_getstack(&attributes, (void **)&stack_start, &stack_size);
  pthread_attr_destroy(&attributes);
}

// A helper's stack lies just below its thread's own record, and this little of it is ever used.
static void take_sample(int number) {
  enum { DEEPEST = 1 << 20 };
  (void)number;
  const uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
  signals++;
  signals_off_the_stack += stack_size != 0 ? frame - stack_start >= stack_size
                                           : (uintptr_t)pthread_self() - frame >= DEEPEST;
}

static void sample_while_running(const problem *given) {
  tn_tensor *exact = exact_result(given);
  tn_tensor *y = call_op(given->op, given->inputs, 2, given->attrs, given->attr_count);
  for (const int enough = signals + 25; signals < enough;) {
    assert_ok(tn_call_by_name(context, given->op, given->inputs, 2, given->attrs, given->attr_count,
                              &y, 1));
  }
  cr_assert_eq(signals_off_the_stack, 0);
  cr_assert_leq(excess(given->op, y, exact), 1);
}

Test(environment, a_profilers_signal_is_handled_on_the_stack) {
  find_stack();
  sigaction(SIGPROF, &(struct sigaction){.sa_handler = take_sample, .sa_flags = SA_RESTART}, NULL);
  setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
  for (uint32_t threads = 2; threads > 0; threads--) {
    assert_ok(tn_context_set_threads(context, threads));
    sample_while_running(
        PROBLEM("MatMul", TENSORS(noise(SHAPE(32, 1536)), noise(SHAPE(1536, 384))), NO_ATTRS));
    sample_while_running(
        PROBLEM("Conv", TENSORS(noise(SHAPE(1, 2L * 61, 14, 14)), noise(SHAPE(58, 61, 3, 3))),
                ATTRS(TN_INT_ATTR("group", 2))));
  }
  setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
  sigset_t mask;
  pthread_sigmask(SIG_BLOCK, NULL, &mask);
  cr_assert_not(sigismember(&mask, SIGPROF));
}
