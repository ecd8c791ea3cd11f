// Writes a report file wholly or not at all.
#include "base/report.h"

#include "base/plain.h"
#include "base/reclaim.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

// Graphviz refuses a string of 16 KiB, and a label has three of these, escaped.
enum { LONGEST_TEXT = 1024 };

tn_status report_write(const char *path, void (*write)(FILE *file, const void *data),
                       const void *data) {
  // A pipe, a device or a link is written through, since a rename would replace it.
  struct stat status;
  const bool direct = lstat(path, &status) == 0 && !S_ISREG(status.st_mode);
  char draft[PATH_MAX + 64];
  (void)snprintf(draft, sizeof draft, "%s.%d.%zx.part", path, (int)getpid(), (size_t)this_thread());
  FILE *file = fopen(direct ? path : draft, "we");
  if (!file) {
    return fail(TN_IO_ERROR, "cannot write %s: %s", path, system_error());
  }
  write(file, data);
  const bool written = !ferror(file);
  if (fclose(file) == 0 && written && (direct || rename(draft, path) == 0)) {
    return TN_OK;
  }
  error_set("cannot write %s: %s", path, system_error());
  (void)unlink(draft);
  return TN_IO_ERROR;
}

static void write_quoted(FILE *file, const char *text, const char *ampersand) {
  char plain[LONGEST_TEXT];
  plain_copy(plain, sizeof plain, text);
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
