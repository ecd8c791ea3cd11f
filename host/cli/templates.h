// The files of sdk/templates, which the build compiles into the command.
#ifndef CLI_TEMPLATES_H
#define CLI_TEMPLATES_H

typedef struct template_file {
  const char *path; // starts with a kind's folder, or with "common/" if it is for all kinds
  const char *text;
} template_file;

extern const template_file template_files[]; // ended by a null path

#endif
