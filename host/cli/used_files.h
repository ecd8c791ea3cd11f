// The files that one command reads or writes, so that it writes none over another.
#ifndef CLI_USED_FILES_H
#define CLI_USED_FILES_H

#include "command.h"

typedef struct used_file {
  struct used_file *next;
  const char *role; // such as "the model"
  char path[];
} used_file;

typedef struct used_files {
  used_file *first;
} used_files;

// Copies the path, but not the role.
void used_files_add(used_files *files, const char *role, const char *path);
void used_files_release(used_files *files);

// Adds the file that an option names for writing, if it is given. Fails if that file is in use.
tn_status used_files_add_output(used_files *files, const cli_args *args, const cli_option *option);

// The file's name if it lies directly in that folder, which exists; else null.
const char *name_in_folder(const char *path, const char *folder);

#endif
