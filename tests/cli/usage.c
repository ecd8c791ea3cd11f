// Help, the version, and wrong usage.
#include "cli/command.h"

TestSuite(usage, .init = enter_scratch, .fini = leave_command);

Test(usage, help_and_version_go_to_standard_output) {
  tenon(0, "--help");
  for (const char *const *name = STRINGS("list", "inspect", "doctor", "call", "run", "bench");
       *name; name++) {
    assert_contains(out, *name);
  }
  tenon(0, "run --help");
  assert_contains(out, "--trace FILE");
  tenon(0, "help bench");
  assert_contains(out, "--runs N");
  tenon(0, "--version");
  assert_contains(out, tn_version());
}

Test(usage, wrong_usage_exits_with_2_and_names_the_mistake) {
  static const char *const cases[][2] = {
      {"", "Usage"},
      {"walk", "unknown command 'walk'"},
      {"run", "needs MODEL.onnx"},
      {"run a.onnx b.onnx", "did not expect 'b.onnx'"},
      {"run a.onnx --fast", "no option --fast"},
      {"run a.onnx --expl", "no option --expl: write --explain in full"},
      {"run a.onnx --back=onednn", "no option --back: write --backend in full"},
      {"run a.onnx -z", "no option -z"},
      {"run a.onnx -i", "-i needs a value"},
      {"run a.onnx --threads many", "--threads needs a number"},
      {"run a.onnx --threads 0", "--threads needs a number"},
      {"list --flag verbose", "needs NAME=VALUE"},
      {"call Relu -a alpha", "needs NAME=VALUE"},
  };
  for (size_t i = 0; i < TN_COUNT(cases); i++) {
    tenon(2, cases[i][0]);
    assert_contains(err, cases[i][1]);
    cr_assert_str_empty(out);
  }
}

Test(usage, results_that_cannot_be_written_are_a_failure) {
  tenon_fails("--version >&-", "cannot write the results");
}

Test(usage, log_shows_a_plugins_messages_from_that_level_up) {
#define LIST_ODD "list --plugin '" FIXTURE("cli_odd") "'"
  tenon(0, LIST_ODD);
  cr_assert_null(strstr(err, "the driver is there"));
  tenon(0, LIST_ODD " --log info");
  assert_contains(err, "the driver is there");
  cr_assert_null(strstr(err, "looking for a device"));
  tenon(0, LIST_ODD " --log debug");
  assert_contains(err, "looking for a device");
  tenon_fails("list --log loud", "--log takes debug, info, warning or error, not 'loud'");
}
