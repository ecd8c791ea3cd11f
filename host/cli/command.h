// What a subcommand declares, and how it reads its arguments.
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include "allocate.h"

#include <macros.h>
#include <stdbool.h>
#include <stdio.h>
#include <tenon/tenon.h>

typedef enum option_kind {
  OPTION_SWITCH,
  OPTION_TEXT,
  OPTION_COUNT,  // a whole number from 1 up
  OPTION_NUMBER, // above 0
  OPTION_CHOICE, // one of the words in `value`, which '|' separates
  OPTION_PAIR    // NAME=VALUE
} option_kind;

typedef struct cli_option {
  const char *name;
  char letter; // or 0
  option_kind kind;
  const char *value; // its name in the help
  const char *help;
} cli_option;

typedef struct cli_args cli_args;

typedef struct cli_command {
  const char *name;
  const char *operands; // as in the help
  const char *summary;
  int min_operands;
  int max_operands;
  const cli_option *const *options; // ended by null
  // On a failure, main prints tn_last_error() unless that is empty, and exits with 1.
  tn_status (*run)(const cli_args *args);
  // Optional, for a command of several forms: the operands of the others, ended by null, and what
  // refuses arguments that fit none as wrong usage.
  const char *const *other_operands;
  tn_status (*check_usage)(const cli_args *args);
} cli_command;

#define OPTIONS(...) ((const cli_option *const[]){__VA_ARGS__, NULL})

enum { MAX_OPTIONS = 32 };

struct cli_args {
  const cli_command *command;
  const char **operands; // ended by null
  int operand_count;
  const char **values[MAX_OPTIONS]; // for each of the command's options
  bool wants_help;
};

// `argv` starts with the command's name. A failure is wrong usage. Release `args` in either case.
tn_status args_parse(const cli_command *command, int argc, char **argv, cli_args *args);
void args_release(cli_args *args);
void print_command_help(const cli_command *command);

// An option that the command does not take counts as not given.
const char *const *args_all(const cli_args *args, const cli_option *option); // ended by null
const char *args_last(const cli_args *args, const cli_option *option);       // or null
bool args_has(const cli_args *args, const cli_option *option);
uint32_t args_count(const cli_args *args, const cli_option *option, uint32_t otherwise);
double args_number(const cli_args *args, const cli_option *option); // or 0
// Of a list that ends with null.
size_t args_length(const char *const *list);

#endif
