// The tenon command: finds the subcommand, and turns its outcome into an exit status.
#include "command.h"
#include "print.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_USAGE = 2 };

extern const cli_command list_command;
extern const cli_command inspect_command;
extern const cli_command doctor_command;
extern const cli_command call_command;
extern const cli_command run_command;
extern const cli_command bench_command;
extern const cli_command check_command;
extern const cli_command coverage_command;
extern const cli_command compare_command;
extern const cli_command trial_command;
extern const cli_command new_command;

static const cli_command *const commands[] = {
    &list_command,    &inspect_command, &doctor_command, &call_command,
    &run_command,     &bench_command,   &check_command,  &coverage_command,
    &compare_command, &trial_command,   &new_command,
};

static void *allocate_for_json(size_t bytes) {
  return allocate(bytes, 1);
}

static void print_overview(FILE *stream) {
  fputs("Usage: tenon COMMAND [ARGUMENT]...\n"
        "It runs tensor kernels and ONNX models on backends that ship as plugins.\n\n",
        stream);
  for (size_t i = 0; i < COUNT(commands); i++) {
    fprintf(stream, "  %-8s %-13s %s\n", commands[i]->name, commands[i]->operands,
            commands[i]->summary);
  }
  fputs("\n'tenon COMMAND --help' lists a command's options, and 'tenon --version' the version.\n"
        "The exit status is 0, 1 for a failure, or 2 for wrong usage.\n",
        stream);
}

static int execute(const cli_command *command, int argc, char **argv) {
  cli_args args;
  int status = EXIT_SUCCESS;
  if (args_parse(command, argc, argv, &args) != TN_OK) {
    print_line(stderr, "tenon: %s; see 'tenon %s --help'", tn_last_error(), command->name);
    status = EXIT_USAGE;
  } else if (args.wants_help) {
    print_command_help(command);
  } else if (command->run(&args) != TN_OK) {
    print_error();
    status = EXIT_FAILURE;
  }
  args_release(&args);
  return status;
}

static bool is_help(const char *word) {
  return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0;
}

static int dispatch(int argc, char **argv) {
  if (argc < 2) {
    print_overview(stderr);
    return EXIT_USAGE;
  }
  if (strcmp(argv[1], "--version") == 0) {
    printf("tenon %s (plugin ABI %d.%d)\n", tn_version(), TN_ABI_MAJOR, TN_ABI_MINOR);
    return EXIT_SUCCESS;
  }
  if (is_help(argv[1]) && argc == 2) {
    print_overview(stdout);
    return EXIT_SUCCESS;
  }
  const char *name = argv[is_help(argv[1]) ? 2 : 1];
  for (size_t i = 0; i < COUNT(commands); i++) {
    if (strcmp(commands[i]->name, name) == 0) {
      return is_help(argv[1]) ? execute(commands[i], 2, (char *[]){argv[2], "--help", NULL})
                              : execute(commands[i], argc - 1, argv + 1);
    }
  }
  print_line(stderr, "tenon: unknown command '%s'; see 'tenon --help'", name);
  return EXIT_USAGE;
}

int main(int argc, char **argv) {
  json_set_alloc_funcs(allocate_for_json, free);
  signal(SIGXFSZ, SIG_IGN); // so that a write past the size limit fails, and is cleaned up
  const int status = dispatch(argc, argv);
  if (fflush(stdout) != 0 || ferror(stdout)) {
    print_line(stderr, "tenon: cannot write the results: %s", strerror(errno));
    return EXIT_FAILURE;
  }
  return status;
}
