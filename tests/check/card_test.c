// Each mistake of the card is caught by a default run, with a message that names it.
#include "checking.h"

#include <stdio.h>

TestSuite(card, .init = enter_scratch, .fini = leave_command);

#define CATCHES(mistake, only, text)                                                               \
  Test(card, mistake) {                                                                            \
    tenon(1, PLUGIN(#mistake) " --fail-fast --case " only);                                        \
    assert_says(text);                                                                             \
  }

Test(card, the_sound_one_passes_with_all_its_ops_tested) {
  static const char *const groups[] = {"card/device/offsets", "card/device/copies",
                                       "card/device/sharing", "card/card.Scale",
                                       "card/card.Square",    "card/card.Accumulate",
                                       "card/card.Lookup",    "reference/pieces/card.Scale"};
  const json_t *report = tenon_json(PLUGIN("sound_card"));
  for (size_t i = 0; i < TN_COUNT(groups); i++) {
    const json_t *row = item_with(report, "coverage", "group", groups[i]);
    cr_assert_gt(number_of(row, "passed"), 3 * number_of(row, "skipped"), "%s", groups[i]);
  }
}

CATCHES(upload_ignores_the_offset, "device", "`upload` mishandles its offset")
CATCHES(download_ignores_the_offset, "device", "`download` mishandles its offset")
CATCHES(download_rounds_up, "device", "it wrote beyond them")
CATCHES(copy_ignores_the_source_offset, "device", "`copy` mishandles the source's offset")
CATCHES(copy_ignores_the_target_offset, "device", "`copy` mishandles the target's offset")
CATCHES(copy_ignores_the_source_strides, "device", "`copy` mishandles the source's strides")
CATCHES(copy_ignores_the_target_strides, "device", "`copy` mishandles the target's strides")
CATCHES(import_adds_the_offset, "device", "`import_memory` mishandles the offset")
CATCHES(export_replaces_the_offset, "device", "`export_memory` mishandles the offset")
CATCHES(export_forgets_its_own_offset, "device", "mishandles the allocation's own offset")

static void fails_with_any_seed(const char *plugin, const char *text) {
  for (int seed = 1; seed <= 4; seed++) {
    char arguments[1024];
    (void)snprintf(arguments, sizeof arguments, "%s --fail-fast --case MatMul --seed %d", plugin,
                   seed);
    tenon(1, arguments);
    assert_says(text);
  }
}

#define FINDS_THE_LIMIT(mistake, dimension)                                                        \
  Test(card, mistake) {                                                                            \
    fails_with_any_seed(PLUGIN(#mistake),                                                          \
                        "right where " dimension " is 129, and wrong where it is 130");            \
  }

FINDS_THE_LIMIT(wrong_beyond_m, "M")
FINDS_THE_LIMIT(wrong_beyond_k, "K")
FINDS_THE_LIMIT(wrong_beyond_n, "N")
FINDS_THE_LIMIT(wrong_beyond_batch, "the batch")

Test(card, wrong_when_all_are_large) {
  fails_with_any_seed(PLUGIN("wrong_when_all_are_large"), "large in several dimensions at once");
}

CATCHES(clamps_indices, "Gather", "does not check its indices")
CATCHES(narrows_indices, "Gather", "it accepts the index 4294967296")

// What it reads is in its allocation or beyond it, so it may return or crash. That is for the kit
// to report, so a sanitizer's report of the planted fault goes elsewhere.
Test(card, trusts_indices) {
  program = "ASAN_OPTIONS=$ASAN_OPTIONS:handle_segv=0:log_path=planted '" BUILD_DIR "/bin/tenon'";
  tenon(1, PLUGIN("trusts_indices") " --case Gather");
  cr_assert(strstr(out, "does not check its indices") || strstr(out, "running with the index"),
            "%.2000s", out);
}

Test(card, caches_by_a_prefix) {
  tenon(1, PLUGIN("caches_by_a_prefix") " --case MatMul --case-count 64 -v");
  assert_says("as if a cache's key left that out");
}

CATCHES(changes_an_operand, "Sub", "changed byte 3 of input 1")

CATCHES(kernel_ignores_the_factor, "card/card.Scale", "ignores its attribute 'factor'")
CATCHES(kernel_differs_from_pieces, "card.Square", "disagrees with the op's decomposition")
CATCHES(pieces_differ_from_kernel, "pieces/card.Scale",
        "the decomposition disagrees with the op's host kernel on 'reference'")
CATCHES(writes_the_wrong_sum, "card.Accumulate",
        "disagrees with the op's host kernel on 'reference': input 0, after the write")
CATCHES(misreads_hinted_indices, "card.Lookup", "disagrees with the op's host kernel")
CATCHES(has_a_bad_hint, "card.Lookup", "cannot read the hint \"[V, 23\" of 'table'")

Test(card, an_op_that_nothing_tested_fails_the_run_unless_cases_are_chosen) {
  tenon(1, PLUGIN("has_an_untested_op") " --case-count 8");
  assert_contains(err, "card.Untested on 'card'");
  assert_says(" 0 failed");
  tenon(0, PLUGIN("has_an_untested_op") " --case-count 8 --case card");
}

Test(card, a_kernel_that_declines_every_case_is_untested) {
  tenon(1, PLUGIN("has_a_kernel_that_always_declines") " --case-count 8");
  assert_contains(err, "Sub on 'card'");
}
