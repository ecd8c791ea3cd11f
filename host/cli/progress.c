// One line on a terminal that says how far long work has come.
#include "progress.h"

#include <plain.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

enum { USUAL_COLUMNS = 80, MOST_COLUMNS = 200 };

static char shown[MOST_COLUMNS]; // under the lock of stderr

static bool can_erase(void) {
  const char *kind = getenv("TERM");
  return isatty(STDERR_FILENO) && !(kind && strcmp(kind, "dumb") == 0);
}

// A line that wrapped could not be erased. No character has more columns than bytes.
static size_t columns(void) {
  struct winsize size;
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0) {
    return USUAL_COLUMNS;
  }
  return size.ws_col < MOST_COLUMNS ? size.ws_col : MOST_COLUMNS;
}

static void replace(const char *line) {
  flockfile(stderr);
  if (strcmp(line, shown) != 0) {
    fprintf(stderr, ERASE_LINE "%s", line);
    snprintf(shown, sizeof shown, "%s", line);
  }
  funlockfile(stderr);
}

void progress_show(const char *format, ...) {
  if (!can_erase()) {
    return;
  }
  char text[2 * MOST_COLUMNS];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  char line[MOST_COLUMNS];
  plain_copy(line, columns(), text, PLAIN_ESCAPED);
  replace(line);
}

void progress_clear(void) {
  replace("");
}
