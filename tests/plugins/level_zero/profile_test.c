// `tenon run --profile` on the GPU.
#include "cli/command.h"
#include "level_zero_driver/control.h"

#include <stdio.h>
#include <stdlib.h>

TestSuite(profile, .init = enter_scratch, .fini = leave_command, .timeout = 300);

#define RUN "run model.onnx -i x.npy --backend level_zero --no-fallback --profile"

// The driver's clock skips this much for each kernel: far more than the whole test may take.
#define KERNEL_NS "400000000000"
enum { KERNEL_MS = 400000 };

static const char *const ops[] = {"Elu", "Softmax", "Tanh"}; // which are not fused

static void save_chain(void) {
  add_input("x", FLOAT, "4");
  add_nodes("a = Elu x; b = Softmax a; y = Tanh b", "");
  save_model(14);
  save_npy("x.npy", floats(SHAPE(4), VALUES(1, 2, 3, 4)));
}

Test(profile, by_the_real_clock_all_work_has_timestamps) {
  save_chain();
  const json_t *entries = json_object_get(tenon_json(RUN), "profile");
  cr_assert_geq(json_array_size(entries), TN_COUNT(ops));
  for (size_t i = 0; i < json_array_size(entries); i++) {
    const json_t *entry = json_array_get(entries, i);
    cr_assert(json_is_true(json_object_get(entry, "timestamps")), "%s", out);
    cr_assert(strcmp(text_of(entry, "kind"), "kernel") != 0 || number_of(entry, "ms") > 0);
  }
}

static long launches_of_a_run(void) {
  static const char label[] = "level_zero_driver: launches ";
  setenv("ZE_TEST_REPORT", "1", 1);
  tenon(0, RUN);
  assert_contains(err, label);
  return strtol(strstr(err, label) + strlen(label), NULL, 10);
}

Test(profile, a_delay_in_queued_work_is_charged_to_its_node) {
  save_chain();
  const long before_the_profile = launches_of_a_run() - (long)TN_COUNT(ops);
  setenv("ZE_TEST_KERNEL_NS", KERNEL_NS, 1);
  setenv("ZE_TEST_CLOCK_BITS", "48", 1);
  for (long slow = 0; slow < (long)TN_COUNT(ops); slow++) {
    char launch[32];
    (void)snprintf(launch, sizeof launch, "%ld", before_the_profile + slow + 1);
    setenv("ZE_TEST_SLOW_AT", launch, 1);
    const json_t *report = tenon_json(RUN);
    for (long i = 0; i < (long)TN_COUNT(ops); i++) {
      const double planted = i == slow ? DRIVER_SLOWDOWN * KERNEL_MS : KERNEL_MS;
      const double ms = number_of(item_with(report, "profile", "op", ops[i]), "ms");
      cr_assert_geq(ms, planted - 1e-6, "%s", out); // readings are in whole nanoseconds
    }
  }
}
