// tenon bench: times a model, an op or a folder of cases, alone or against another side.
#include "bench/cases.h"
#include "bench/decode.h"
#include "bench/measure.h"
#include "bench/tables.h"
#include "bench/timing.h"
#include "report.h"

#include <fail.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

static workload_kind kind_of(const cli_args *args) {
  const char *first = args->operands[0];
  struct stat about;
  const bool exists = stat(first, &about) == 0;
  const char *dot = strrchr(first, '.');
  const bool is_path = strchr(first, '/') || (dot && strcmp(dot, ".onnx") == 0);
  if (!is_path && (!exists || args->operand_count > 1)) {
    return WORKLOAD_OP;
  }
  return exists && S_ISDIR(about.st_mode) ? WORKLOAD_CASE : WORKLOAD_MODEL;
}

static tn_status check_usage(const cli_args *args) {
  const workload_kind kind = kind_of(args);
  if (kind != WORKLOAD_OP && args->operand_count > 1) {
    return invalid("bench did not expect '%s'", args->operands[1]);
  }
  if (kind != WORKLOAD_OP && (args_has(args, &attr_option) || args_has(args, &outputs_option))) {
    return invalid("--attr and --outputs are for an op");
  }
  if (asks_for_decoding(args) &&
      (kind == WORKLOAD_CASE || args->operand_count > 1 || args_has(args, &against_option))) {
    return invalid("--prompt and --decode are for one model, without --against");
  }
  const bool may_be_a_missing_model = kind == WORKLOAD_OP && args->operand_count == 1;
  if (kind != WORKLOAD_MODEL && !may_be_a_missing_model && args_has(args, &input_option)) {
    return invalid("--input is for a model");
  }
  return TN_OK;
}

static tn_status fill_report(const cli_session *session, bench_sides *sides, json_t *report) {
  const char *path = session->args->operands[0];
  const workload_kind kind =
      args_has(session->args, &input_option) ? WORKLOAD_MODEL : kind_of(session->args);
  TN_TRY(sides_open(session, sides));
  if (kind == WORKLOAD_CASE) {
    TN_TRY(measure_cases(sides, path, report));
  } else {
    TN_TRY(measure(sides, kind, path, report));
  }
  print_benchmark_warnings(report);
  return TN_OK;
}

static tn_status report_times(const cli_session *session) {
  bench_sides sides = {0};
  json_t *report = json_object();
  const tn_status status =
      asks_for_decoding(session->args)
          ? report_finish(session->args, measure_decoding(session, report), report, print_decoding)
          : report_finish(session->args, fill_report(session, &sides, report), report,
                          print_benchmark);
  if (status != TN_OK) {
    print_error();
  }
  sides_close(&sides);
  return status;
}

static tn_status run(const cli_args *args) {
  return session_run(args, report_times);
}

const cli_command bench_command = {
    .name = "bench",
    .operands = "MODEL.onnx",
    .other_operands = (const char *const[]){"OP IN...", "CASES", NULL},
    .summary = "times a model, an op or a folder of cases, or compares two backends or builds",
    .min_operands = 1,
    .max_operands = INT_MAX,
    .options = OPTIONS(&input_option, &attr_option, &outputs_option, &runs_option, &against_option,
                       &prompt_option, &decode_option, CALL_OPTIONS, &json_option),
    .check_usage = check_usage,
    .run = run};
