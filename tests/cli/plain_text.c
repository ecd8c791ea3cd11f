// Text from plugins, models and file names stays plain in all that the command writes.
#include "cli/command.h"
#include "cli/unruly.h"

#include <stdio.h>

// The shell passes on any byte between single quotes.
#define PLUGIN "'" UNRULY "/" UNRULY ".so'"
#define ON_UNRULY " --plugin " PLUGIN " --backend unruly"
#define RUN "run '" UNRULY "/model.onnx' -i x.npy" ON_UNRULY

// A name in Protocol Buffers' text form.
static const char *spelt(char last) {
  static char text[4 * sizeof UNRULY + 1];
  char *end = text;
  for (const char *c = UNRULY; *c; c++) {
    end += sprintf(end, "\\%03o", (unsigned char)*c);
  }
  sprintf(end, "%c", last);
  return text;
}

// The plugin runs Abs, and declines Sqrt.
static void make_files(void) {
  enter_scratch();
  add_input(spelt('x'), FLOAT, "2");
  add_text("node { op_type: 'Abs' output: 'a' input: '%s'", spelt('x'));
  add_text("name: '%s' } node { op_type: 'Sqrt' input: 'a'", spelt('n'));
  add_text("output: '%1$s' } output { name: '%1$s' }", spelt('y'));
  end_graph("");
  save_model(14);
  save_npy("x.npy", floats(SHAPE(2), VALUES(1, 2)));
  cr_assert_eq(shell("mkdir -m 755 '%1$s' && mv model.onnx '%1$s' && cp '%2$s' %3$s && "
                     "cp '%4$s' '%1$s/misnamed.so'",
                     UNRULY, FIXTURE("cli_unruly"), PLUGIN, FIXTURE("cli_misnamed")),
               0);
}

TestSuite(plain_text, .init = make_files, .fini = leave_command);

// The unruly text must have got there, and nothing harmful with it.
static void assert_plain(const char *text) {
  cr_assert_not_null(strstr(text, "[2J"), "the text did not get this far: %s", text);
  assert_contains(text, "%s%n");
  json_t *valid = json_string(text);
  cr_assert_not_null(valid, "this is not UTF-8: %s", text);
  json_decref(valid);
  for (const char *const *raw =
           STRINGS("\x1b", "\x7f", "\r", "\nforged", "\xc2\x9b", "\xe2\x80\xae", "\xe2\x80\x8f",
                   "\xef\xbf\xbe", "\xef\xbf\xbf");
       *raw; raw++) {
    cr_assert_null(strstr(text, *raw), "byte %#x gets through: %s", (unsigned char)**raw, text);
  }
}

// What a parser finds in a result: all but the broken bytes.
static void assert_kept(const char *text) {
  assert_contains(text, UNRULY_CHARACTERS "\xef\xbf\xbd");
  assert_contains(text, "\xef\xbf\xbd" UNRULY_PLAIN);
}

static const json_t *plain_both_ways(const char *arguments) {
  tenon(0, arguments);
  assert_plain(out);
  const json_t *report = tenon_json(arguments);
  assert_plain(out);
  return report;
}

Test(plain_text, in_list_doctor_and_inspect) {
  program = "TENON_PLUGIN_PATH=\"$PWD\"/'" UNRULY "' '" BUILD_DIR "/bin/tenon'";
  const json_t *report = plain_both_ways("list");
  assert_plain(err);
  assert_kept(text_of(item_with(report, "plugins", "name", "unruly"), "version"));
  assert_kept(text_of(item_with(report, "plugins", "state", "refused"), "reason"));
  assert_kept(text_of(item_with(report, "backends", "name", "unruly"), "description"));
  assert_kept(text_of(item_with(report, "ops", "name", "unruly.Copy"), "doc"));
  assert_kept(text_of(item_with(report, "flags", "name", "unruly.text"), "value"));
  report = plain_both_ways("doctor");
  assert_kept(
      text_of(item_with(report, "problems", "subject", "backend unruly_absent"), "problem"));
  assert_kept(text_of(plain_both_ways("inspect '" FIXTURE("cli_misnamed") "'"), "name"));
}

Test(plain_text, in_the_results_of_call_and_run) {
  assert_kept(text_of(plain_both_ways("call unruly.Copy x.npy" ON_UNRULY), "implementation"));
  const json_t *report = plain_both_ways(RUN " --explain -o '" UNRULY "'");
  assert_kept(text_of(item_with(report, "nodes", "op", "Abs"), "name"));
  assert_kept(text_of(item_with(report, "nodes", "op", "Sqrt"), "reason"));
  assert_kept(text_of(item_with(report, "outputs", "dtype", "float32"), "name"));
  // No name of the model's becomes a file's.
  load_npy(UNRULY "/output_0.npy");
}

Test(plain_text, in_errors_and_notices) {
  static const struct {
    int status;
    const char *arguments;
  } cases[] = {{1, "call Exp x.npy --flag loader.probe=false" ON_UNRULY},
               {1, "call Sqrt x.npy --no-fallback" ON_UNRULY},
               {1, "call Abs '" UNRULY "'"},
               {1, "list --plugin '" FIXTURE("cli_misnamed") "'"},
               {1, "run '" UNRULY "/model.onnx'"},
               {0, "bench '" UNRULY "/model.onnx' --runs 1"},
               {1, "new '" UNRULY "'"},
               {2, "run a.onnx '" UNRULY "'"},
               {2, "'" UNRULY "'"}};
  for (size_t i = 0; i < TN_COUNT(cases); i++) {
    tenon(cases[i].status, cases[i].arguments);
    assert_plain(err);
  }
}

Test(plain_text, in_a_trace) {
  tenon(0, RUN " --trace trace.json");
  assert_plain(read_file("trace.json", NULL));
  json_t *trace = json_load_file("trace.json", 0, NULL);
  cr_assert_not_null(trace);
  const json_t *fallback = item_with(trace, "traceEvents", "cat", "fallback");
  assert_contains(text_of(json_object_get(fallback, "args"), "detail"),
                  "\\x82" UNRULY_PLAIN "\"\\x0d");
  json_decref(trace);
}

// Python's XML parser, which refuses all that the standard does.
static const char *text_of_xml(const char *path) {
  cr_assert_eq(
      shell("python3 -X utf8 -c 'import sys, xml.etree.ElementTree as xml\n"
            "for each in xml.parse(sys.argv[1]).iter(): print(each.text, *each.attrib.values())' "
            "%s >parsed",
            path),
      0);
  return read_file("parsed", NULL);
}

Test(plain_text, in_a_picture) {
  tenon(0, RUN " --draw plan.dot");
  assert_plain(read_file("plan.dot", NULL));
  if (shell("command -v dot >/dev/null") != 0) {
    cr_skip_test("Graphviz is not installed");
  }
  cr_assert_eq(shell("dot -Tsvg -o plan.svg plan.dot 2>complaints"), 0);
  cr_assert_str_empty(read_file("complaints", NULL));
  const char *shown = text_of_xml("plan.svg");
  assert_plain(shown);
  assert_contains(shown, UNRULY_PLAIN "\"\\x0d\\x0aforged\\y");
}

// It logs with libtenon's default logger.
Test(plain_text, in_a_check_and_its_junit) {
  tenon(1, "check -v --case 0 --junit r.xml" ON_UNRULY);
  assert_plain(out);
  assert_plain(err);
  assert_plain(text_of_xml("r.xml"));
  assert_contains(text_of_xml("r.xml"), UNRULY_PLAIN "\"\\x0d\\x0aforged\\");
  tenon(1, "check --json --case Exp/0" ON_UNRULY);
  assert_plain(out);
  json_t *report = json_loads(out, 0, NULL);
  assert_kept(text_of(item_with(report, "cases", "outcome", "failed"), "message"));
  json_decref(report);
}

Test(plain_text, in_the_name_of_a_case) {
  tenon(1, "check --backend reference --junit r.xml --onnx '" UNRULY "'");
  assert_plain(out);
  assert_plain(text_of_xml("r.xml"));
}
