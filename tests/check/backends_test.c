// The reference under `tenon check`: on the generated cases, and on ONNX's published ones.
#include "checking.h"
#include <stdio.h>
#include <unistd.h>

#define NODE_CASES "/usr/share/libonnx-testdata/data/node"

// Published cases whose data contradicts the operator's text, and how the difference shows. Any
// other failure of theirs is ours. docs/check.md says what is wrong with each.
static const struct {
  const char *name, *symptom;
} faulty_cases[] = {
    {"test_resize_downsample_scales_linear_align_corners", "is 4,"},
    {"test_resize_downsample_scales_cubic_align_corners", "is 2.5,"},
    {"test_averagepool_3d_dilations_large", "should be 0.084661596"},
    {"test_bernoulli", "but should be"},
    {"test_maxunpool_export_with_output_shape", "is 5,"},
};

static bool is_at_fault_itself(const json_t *failure) {
  for (size_t i = 0; i < TN_COUNT(faulty_cases); i++) {
    const char *name = strstr(text_of(failure, "name"), faulty_cases[i].name);
    if (name && strstr(text_of(failure, "message"), faulty_cases[i].symptom)) {
      return true;
    }
  }
  return false;
}

TestSuite(reference, .init = enter_scratch, .fini = leave_command);

// A sanitizer gets one case of each style here, since the next test takes it through all 32 of each
// decomposition, and through the kernels as their pieces and their oracle.
#if defined(SANITIZED)
#define CASE_COUNT 8
#else
#define CASE_COUNT 32
#endif

// It is its own oracle here, so this judges its decompositions' values but not its kernels'. The
// published cases judge those.
Test(reference, keeps_the_kernel_contract_on_every_generated_case) {
  char arguments[64];
  (void)snprintf(arguments, sizeof arguments, "check --backend reference --case-count %d",
                 CASE_COUNT);
  const json_t *report = tenon_json(arguments);
  cr_assert_eq(number_of(report, "passed"), (108 + 79) * CASE_COUNT); // kernels and decompositions
  cr_assert_eq(number_of(report, "skipped"), 15); // the new host-only ops have no second judge
}

// A decomposition may work in slices, and must refuse what its op does.
Test(reference, its_decompositions_pass_the_long_cases_and_refuse_bad_indices) {
  const json_t *report = tenon_json("check --backend reference --case pieces");
  const json_t *last = item_with(report, "cases", "name", "reference/pieces/GatherElements/48");
  assert_contains(text_of(last, "description"), "with the index");
  cr_assert_eq(number_of(report, "skipped"), 0);
}

Test(reference, every_decomposition_ends_in_the_core_ops) {
  const json_t *report =
      tenon_json("check --case pieces --case-count 8 --plugin '" FIXTURE("core") "'");
  const json_t *groups = json_object_get(report, "coverage");
  // Those of Constant, ConstantOfShape, Dropout, Range, Shape, Size and Tile need no kernel. Of the
  // formulas, only those with a recipe are here.
  cr_assert_eq(json_array_size(groups), 82);
}

Test(reference, passes_onnxs_node_cases_but_those_that_contradict_the_text) {
  if (access(NODE_CASES, R_OK) != 0) {
    cr_skip_test("install libonnx-testdata");
  }
  tenon(1, "check --backend reference --json --onnx " NODE_CASES);
  json_t *report = json_loads(out, 0, NULL);
  const json_t *cases = json_object_get(report, "cases");
  long excused = 0;
  for (size_t i = 0; i < json_array_size(cases); i++) {
    const json_t *each = json_array_get(cases, i);
    if (strcmp(text_of(each, "outcome"), "failed") == 0) {
      cr_assert(is_at_fault_itself(each), "%s: %s", text_of(each, "name"),
                text_of(each, "message"));
      excused++;
    }
  }
  cr_assert_geq(number_of(report, "passed"), 621);
  cr_assert_eq(number_of(report, "failed"), excused);
  json_decref(report);
}
