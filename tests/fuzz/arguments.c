// Fuzzes the command line of `tenon call`: options, generated inputs and attributes. Each line of
// the input is an argument. No file is read.
#include "fuzz.h"

#include <generated.h>
#include <op_call.h>
#include <unistd.h>

enum { MOST_ARGUMENTS = 32 };

static const cli_option speedup_option = {"speedup", 0, OPTION_NUMBER, "X", ""};
static const cli_option kind_option = {"kind", 'k', OPTION_CHOICE, "kernel|ops", ""};
static const cli_option verbose_option = {"verbose", 'v', OPTION_SWITCH, NULL, ""};
static const cli_command command = {
    .name = "call",
    .operands = "OP IN...",
    .min_operands = 1,
    .max_operands = MOST_ARGUMENTS,
    .options =
        OPTIONS(&attr_option, &outputs_option, &speedup_option, &kind_option, &verbose_option)};

tn_status session_read_tensor(const cli_session *session, const char *path,
                              tn_tensor **out_tensor) {
  if (!is_generated(path)) {
    return tn_set_error(TN_NOT_FOUND, "it is no type and shape");
  }
  return generate_tensor(session->context, path, out_tensor);
}

static void call_op(const cli_args *args) {
  cli_session session = {.args = args};
  session.context = begin_input(&session.runtime);
  op_call call;
  generated_restart();
  if (SUCCEEDS(op_call_open(&session, &call))) {
    (void)SUCCEEDS(op_call_run(&call));
  }
  op_call_close(&call);
  end_input();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  char *text = strndup((const char *)data, size);
  char *arguments[MOST_ARGUMENTS + 1] = {"call"};
  int count = 1;
  for (char *rest = text; rest && count < MOST_ARGUMENTS;) {
    arguments[count++] = strsep(&rest, "\n");
  }
  // The command parses one line in its life. This makes getopt forget the last.
  optind = 0;
  (void)getopt(1, arguments, "-");
  cli_args args;
  if (SUCCEEDS(args_parse(&command, count, arguments, &args)) && !args.wants_help) {
    CHECK(args_count(&args, &outputs_option, 1) >= 1);
    CHECK(!args_has(&args, &speedup_option) || args_number(&args, &speedup_option) > 0);
    call_op(&args);
  }
  args_release(&args);
  free(text);
  return 0;
}
