// Writes a report file wholly or not at all.
#include "base/report.h"

#include "base/reclaim.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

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

// The length of the printable character at `text`, or 0.
static size_t character_length(const unsigned char *text) {
  if (text[0] < 0x80) {
    return text[0] >= ' ' && text[0] != 0x7f;
  }
  static const uint32_t least[] = {0, 0, 0xa0, 0x800, 0x10000};
  const size_t length = text[0] >= 0xf0 ? 4 : text[0] >= 0xe0 ? 3 : 2;
  uint32_t code = text[0] & (0xffU >> (length + 1));
  for (size_t i = 1; i < length; i++) {
    if ((text[i] & 0xc0) != 0x80) {
      return 0;
    }
    code = code << 6 | (text[i] & 0x3fU);
  }
  const bool valid = text[0] >= 0xc0 && text[0] < 0xf8 && code >= least[length] &&
                     code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
  return valid ? length : 0;
}

void report_text(FILE *file, const char *text) {
  while (*text) {
    const size_t length = character_length((const unsigned char *)text);
    if (*text == '"' || *text == '\\') {
      (void)fputc('\\', file);
    }
    (void)fwrite(length ? text : "?", 1, length ? length : 1, file);
    text += length ? length : 1;
  }
}
