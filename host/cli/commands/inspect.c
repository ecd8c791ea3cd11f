// tenon inspect: what a plugin's file says of itself, without running any of it.
#include "report.h"

static json_t *strings_json(const char *const *strings) {
  json_t *array = json_array();
  if (!strings) {
    return array;
  }
  for (; *strings; strings++) {
    json_array_append_new(array, json_text(*strings));
  }
  return array;
}

static void print_file(const json_t *report) {
  print_members(report, COLUMNS("path", "name", "version", "abi", "needs_abi", "cpu", "machine",
                                "entry_version", "glibc", "run_path", "needed", "exports", "note",
                                "problem"));
}

static void describe_file(const tn_file_info *file, json_t *report) {
  const struct {
    const char *key;
    json_t *value;
  } members[] = {
      {"name", json_text(file->name)},
      {"version", json_text(file->version)},
      {"abi", json_text(file->abi)},
      {"needs_abi", json_text(file->needs_abi)},
      {"cpu", json_text(file->cpu)},
      {"machine", json_text(file->machine)},
      {"entry_version", json_text(file->entry_version)},
      {"glibc", json_text(file->glibc)},
      {"run_path", json_text(file->run_path)},
      {"needed", strings_json(file->needed)},
      {"exports", strings_json(file->exports)},
      {"note", strings_json(file->note)},
      {"problem", json_text(file->problem)},
  };
  for (size_t i = 0; i < COUNT(members); i++) {
    json_object_set_new(report, members[i].key, members[i].value);
  }
}

static tn_status run(const cli_args *args) {
  const char *path = args->operands[0];
  tn_list *list = NULL;
  TN_TRY(tn_plugin_inspect(path, &list));
  const tn_file_info *file = tn_list_at(list, 0);
  tn_status status = TN_OK;
  if (*file->name) {
    json_t *report = json_pack("{so}", "path", json_text(path));
    describe_file(file, report);
    report_finish(args, TN_OK, report, print_file);
  } else {
    status = tn_set_error(TN_BAD_PLUGIN, "cannot inspect %s: %s", path, file->problem);
  }
  tn_list_release(list);
  return status;
}

const cli_command inspect_command = {.name = "inspect",
                                     .operands = "PLUGIN.so",
                                     .summary = "reads a plugin's note, without running it",
                                     .min_operands = 1,
                                     .max_operands = 1,
                                     .options = OPTIONS(&json_option),
                                     .run = run};
