// Parses a subcommand's arguments, and prints its help, from its table of options.
#include "command.h"

#include <getopt.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

// What getopt_long returns for the things that have no letter.
enum { OPERAND = 1, FIRST_OPTION = 256, MAX_COUNT = 1000000000 };

static const cli_option help_option = {"help", 'h', OPTION_SWITCH, NULL, "shows this help"};

size_t args_length(const char *const *list) {
  size_t length = 0;
  while (list[length]) {
    length++;
  }
  return length;
}

static bool is_among(const char *value, const char *choices) {
  while (*choices) {
    const size_t length = strcspn(choices, "|");
    if (strlen(value) == length && strncmp(value, choices, length) == 0) {
      return true;
    }
    choices += length + (choices[length] == '|');
  }
  return false;
}

static tn_status check_value(const cli_option *option, const char *value) {
  if ((option->kind == OPTION_PAIR && (!strchr(value, '=') || value[0] == '=')) ||
      (option->kind == OPTION_CHOICE && !is_among(value, option->value))) {
    return tn_set_error(TN_INVALID_ARGUMENT, "--%s needs %s, not '%s'", option->name, option->value,
                        value);
  }
  char *end = NULL;
  if (option->kind == OPTION_NUMBER &&
      !(isnormal(strtod(value, &end)) && *value != '-' && *end == '\0')) {
    return tn_set_error(TN_INVALID_ARGUMENT, "--%s needs a number above 0, not '%s'", option->name,
                        value);
  }
  if (option->kind == OPTION_COUNT) {
    const unsigned long long count = strtoull(value, NULL, 10);
    if (value[strspn(value, "0123456789")] || count < 1 || count > MAX_COUNT) {
      return tn_set_error(TN_INVALID_ARGUMENT, "--%s needs a number from 1 to %d, not '%s'",
                          option->name, MAX_COUNT, value);
    }
  }
  return TN_OK;
}

// getopt_long takes any unique prefix, which a later release's new option could make ambiguous.
// `name` is null for a word that is no long option.
static tn_status check_spelling(const cli_args *args, const char *word, const char *name) {
  const size_t length = strcspn(word, "=");
  if (!name || length == strlen("--") + strlen(name)) {
    return TN_OK;
  }
  return tn_set_error(TN_INVALID_ARGUMENT, "%s has no option %.*s: write --%s in full",
                      args->command->name, (int)length, word, name);
}

static tn_status take(cli_args *args, int code, char **argv) {
  if (code == OPERAND) {
    args->operands[args->operand_count++] = optarg;
    return TN_OK;
  }
  if (code == help_option.letter) {
    args->wants_help = true;
    return TN_OK;
  }
  for (int i = 0; args->command->options[i]; i++) {
    const cli_option *option = args->command->options[i];
    if (code == FIRST_OPTION + i || code == option->letter) {
      // There is room for a value from each word, but one word can repeat a switch, as -vvv does.
      args->values[i][optarg ? args_length(args->values[i]) : 0] = optarg ? optarg : "";
      return check_value(option, optarg ? optarg : "");
    }
  }
  if (code == ':') {
    return tn_set_error(TN_INVALID_ARGUMENT, "%s needs a value", argv[optind - 1]);
  }
  const bool is_letter = optopt > 0 && optopt < FIRST_OPTION;
  return tn_set_error(TN_INVALID_ARGUMENT, "%s has no option %s", args->command->name,
                      is_letter ? (char[]){'-', (char)optopt, 0} : argv[optind - 1]);
}

static tn_status check_operands(const cli_args *args) {
  const cli_command *command = args->command;
  if (args->operand_count < command->min_operands) {
    return tn_set_error(TN_INVALID_ARGUMENT, "%s needs %s", command->name, command->operands);
  }
  if (args->operand_count > command->max_operands) {
    return tn_set_error(TN_INVALID_ARGUMENT, "%s did not expect '%s'", command->name,
                        args->operands[command->max_operands]);
  }
  return command->check_usage ? command->check_usage(args) : TN_OK;
}

tn_status args_parse(const cli_command *command, int argc, char **argv, cli_args *args) {
  *args = (cli_args){.command = command, .operands = allocate(argc, sizeof(char *))};
  struct option names[MAX_OPTIONS + 2] = {{help_option.name, 0, NULL, help_option.letter}};
  char letters[2 * MAX_OPTIONS + 4] = "-:h"; // operands come in order, and getopt prints nothing
  for (int i = 0; command->options[i]; i++) {
    const cli_option *option = command->options[i];
    const bool has_value = option->kind != OPTION_SWITCH;
    names[i + 1] = (struct option){option->name, has_value, NULL, FIRST_OPTION + i};
    if (option->letter) {
      sprintf(letters + strlen(letters), "%c%s", option->letter, has_value ? ":" : "");
    }
    args->values[i] = allocate(argc, sizeof(char *));
  }
  for (;;) {
    const char *word = argv[optind];
    int found = -1;
    const int code = getopt_long(argc, argv, letters, names, &found);
    if (code == -1) {
      break;
    }
    const char *match = found < 0 ? NULL : names[found].name;
    TN_TRY(check_spelling(args, word, match));
    TN_TRY(take(args, code, argv));
  }
  while (optind < argc) {
    args->operands[args->operand_count++] = argv[optind++];
  }
  return args->wants_help ? TN_OK : check_operands(args);
}

void args_release(cli_args *args) {
  free(args->operands);
  for (size_t i = 0; i < MAX_OPTIONS; i++) {
    free(args->values[i]);
  }
}

const char *const *args_all(const cli_args *args, const cli_option *option) {
  static const char *const none[] = {NULL};
  for (size_t i = 0; args->command->options[i]; i++) {
    if (args->command->options[i] == option) {
      return args->values[i];
    }
  }
  return none;
}

const char *args_last(const cli_args *args, const cli_option *option) {
  const char *const *values = args_all(args, option);
  return values[0] ? values[args_length(values) - 1] : NULL;
}

bool args_has(const cli_args *args, const cli_option *option) {
  return args_all(args, option)[0] != NULL;
}

uint32_t args_count(const cli_args *args, const cli_option *option, uint32_t otherwise) {
  const char *value = args_last(args, option);
  return value ? (uint32_t)strtoul(value, NULL, 10) : otherwise;
}

double args_number(const cli_args *args, const cli_option *option) {
  const char *value = args_last(args, option);
  return value ? strtod(value, NULL) : 0;
}

static void print_option(const cli_option *option) {
  char spelling[64];
  snprintf(spelling, sizeof spelling, "%s--%s %s",
           option->letter ? (char[]){'-', option->letter, ',', ' ', 0} : "    ", option->name,
           option->value ? option->value : "");
  printf("  %-26s %s\n", spelling, option->help);
}

void print_command_help(const cli_command *command) {
  printf("Usage: tenon %s %s%s[OPTION]...\n", command->name, command->operands,
         *command->operands ? " " : "");
  for (const char *const *other = command->other_operands; other && *other; other++) {
    printf("   or: tenon %s %s [OPTION]...\n", command->name, *other);
  }
  printf("It %s.\n\n", command->summary);
  for (size_t i = 0; command->options[i]; i++) {
    print_option(command->options[i]);
  }
  print_option(&help_option);
}
