// Times a decoder: a prompt, and then one token after another, with its cache as variables.
#ifndef CLI_BENCH_DECODE_H
#define CLI_BENCH_DECODE_H

#include "report.h"
#include "session.h"

extern const cli_option prompt_option;
extern const cli_option decode_option;

static inline bool asks_for_decoding(const cli_args *args) {
  return args_has(args, &prompt_option) || args_has(args, &decode_option);
}

tn_status measure_decoding(const cli_session *session, json_t *report);
void print_decoding(const json_t *report);

#endif
