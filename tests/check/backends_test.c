// The reference under `tenon check`: on the generated cases, and on ONNX's published ones.
#include "checking.h"
#include <unistd.h>

#define NODE_CASES "/usr/share/libonnx-testdata/data/node"

static long mentions(const char *phrase) {
  long count = 0;
  for (const char *rest = out; (rest = strstr(rest, phrase)); rest++) {
    count++;
  }
  return count;
}

TestSuite(reference, .init = enter_scratch, .fini = leave_command);

Test(reference, passes_every_generated_case) {
  const json_t *report = tenon_json("check --backend reference --case-count 32");
  cr_assert_eq(number_of(report, "passed"), 90 * 32);
  cr_assert_eq(number_of(report, "skipped"), 0);
}

Test(reference, passes_onnxs_node_cases_but_those_that_contradict_the_text) {
  if (access(NODE_CASES, R_OK) != 0) {
    cr_skip_test("install libonnx-testdata");
  }
  tenon(1, "check --backend reference --json --onnx " NODE_CASES);
  cr_assert_geq(count_of("passed"), 613);
  cr_assert_eq(count_of("failed"), mentions("The case is at fault: its data divides"));
  cr_assert_leq(count_of("failed"), 2 + mentions("which ONNX 1.18 corrected"));
}
