// Writes a report file wholly or not at all.
#include "base/report.h"

#include <plain.h>

#include <draft.h>

// Graphviz refuses a string of 16 KiB, and a label has three of these, escaped.
enum { LONGEST_TEXT = 1024 };

tn_status report_write(const char *path, void (*write)(FILE *file, const void *data),
                       const void *data) {
  if (!draft_write_text(path, write, data)) {
    return fail(TN_IO_ERROR, "cannot write %s: %s", path, system_error());
  }
  return TN_OK;
}

static void write_quoted(FILE *file, const char *text, const char *ampersand) {
  char plain[LONGEST_TEXT];
  plain_copy(plain, sizeof plain, text, PLAIN_ESCAPED);
  for (const char *c = plain; *c; c++) {
    if (*c == '"' || *c == '\\') {
      (void)fputc('\\', file);
    }
    (void)fputs(*c == '&' ? ampersand : (char[]){*c, '\0'}, file);
  }
}

void report_text(FILE *file, const char *text) {
  write_quoted(file, text, "&");
}

void report_label(FILE *file, const char *text) {
  write_quoted(file, text, "&amp;"); // Graphviz reads entities
}
