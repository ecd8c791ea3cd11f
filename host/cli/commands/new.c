// tenon new: writes a plugin's project from a template.
#include "folders.h"
#include "report.h"
#include "templates.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define NAME_MARK "@NAME@"
#define IDENTIFIER_MARK "@IDENTIFIER@" // the name, with '_' for '-'

enum { MAX_NAME = 48 };

static const cli_option kind_option = {"kind", 0, OPTION_CHOICE, "kernel|ops|backend|core|opencl",
                                       "what the plugin provides (default kernel)"};

// The name becomes that of a folder, a file, a backend and a package.
static tn_status check_name(const char *name) {
  static const char *const bundled[] = {"reference", "onednn", "level_zero", "opencl"};
  bool valid = isalpha((unsigned char)name[0]) && strlen(name) <= MAX_NAME;
  for (const char *c = name; *c; c++) {
    valid &= isalnum((unsigned char)*c) || *c == '_' || *c == '-';
  }
  if (!valid) {
    return tn_set_error(TN_INVALID_ARGUMENT,
                        "'%s' cannot name a plugin: start with a letter, and use at most %d "
                        "letters, digits, '_' and '-'",
                        name, MAX_NAME);
  }
  for (size_t i = 0; i < COUNT(bundled); i++) {
    if (strcmp(name, bundled[i]) == 0) {
      return tn_set_error(TN_CONFLICT, "'%s' is a bundled plugin, which yours would hide", name);
    }
  }
  return TN_OK;
}

// The rest of a path that is under `folder`, or null.
static const char *path_under(const char *path, const char *folder) {
  const size_t length = strlen(folder);
  return strncmp(path, folder, length) == 0 && path[length] == '/' ? path + length + 1 : NULL;
}

static void write_named(FILE *stream, const char *text, const char *name) {
  while (*text) {
    if (strncmp(text, NAME_MARK, strlen(NAME_MARK)) == 0) {
      fputs(name, stream);
      text += strlen(NAME_MARK);
    } else if (strncmp(text, IDENTIFIER_MARK, strlen(IDENTIFIER_MARK)) == 0) {
      for (const char *c = name; *c; c++) {
        fputc(*c == '-' ? '_' : *c, stream);
      }
      text += strlen(IDENTIFIER_MARK);
    } else {
      fputc(*text++, stream);
    }
  }
}

static tn_status write_file(const char *name, const char *relative, const char *text,
                            json_t *files) {
  char path[PATH_MAX] = "";
  FILE *stream = fmemopen(path, sizeof path, "w");
  if (!stream) {
    return tn_set_error(TN_OUT_OF_MEMORY, "out of memory");
  }
  fprintf(stream, "%s/", name);
  write_named(stream, relative, name);
  fclose(stream);
  TN_TRY(make_folders(path));

  stream = fopen(path, "wx");
  if (stream) {
    write_named(stream, text, name);
    const bool written = !ferror(stream);
    if (fclose(stream) == 0 && written) {
      json_array_append_new(files, json_text(path));
      return TN_OK;
    }
  }
  return tn_set_error(TN_IO_ERROR, "cannot write %s: %s", path, strerror(errno));
}

static tn_status write_files(const char *name, const char *kind, json_t *files) {
  for (const template_file *file = template_files; file->path; file++) {
    const char *relative = path_under(file->path, kind);
    relative = relative ? relative : path_under(file->path, "common");
    if (relative) {
      TN_TRY(write_file(name, relative, file->text, files));
    }
  }
  return TN_OK;
}

static void print_project(const json_t *report) {
  const json_t *files = json_object_get(report, "files");
  for (size_t i = 0; i < json_array_size(files); i++) {
    printf("wrote %s\n", json_string_value(json_array_get(files, i)));
  }
  printf("\nTo build and check it:\n"
         "  cd %s && cmake -B build && cmake --build build && ctest --test-dir build\n",
         text_at(report, "name"));
}

static tn_status run(const cli_args *args) {
  const char *name = args->operands[0];
  const char *kind = args_has(args, &kind_option) ? args_last(args, &kind_option) : "kernel";
  TN_TRY(check_name(name));
  if (mkdir(name, 0777) != 0) {
    return tn_set_error(TN_IO_ERROR, "cannot make the folder %s: %s", name, strerror(errno));
  }
  json_t *report = json_pack("{ss ss s[]}", "name", name, "kind", kind, "files");
  const tn_status status = write_files(name, kind, json_object_get(report, "files"));
  if (status != TN_OK) {
    remove_folder(name);
  }
  return report_finish(args, status, report, print_project);
}

const cli_command new_command = {.name = "new",
                                 .operands = "NAME",
                                 .summary = "writes the folder NAME, with a plugin's project in it",
                                 .min_operands = 1,
                                 .max_operands = 1,
                                 .options = OPTIONS(&kind_option, &json_option),
                                 .run = run};
