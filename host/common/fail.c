// Adds to the thread's error message.
#include <fail.h>

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

// A prefix may quote names of any length, and calls may nest. The cause comes last, so what does
// not fit is cut from the middle.
static void add_prefix(const char *format, va_list arguments) {
  static const char gap[] = "... ";
  char prefix[ERROR_SIZE / 2];
  (void)vsnprintf(prefix, sizeof prefix, format, arguments);
  const char *rest = tn_last_error();
  const size_t room = ERROR_SIZE - strlen(prefix) - sizeof ": " - sizeof gap;
  const size_t cut = strlen(rest) > room ? strlen(rest) - room : 0;
  (void)tn_set_error(TN_FAILED, "%s: %s%s", prefix, cut ? gap : "", rest + cut);
}

void error_prefix(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  add_prefix(format, arguments);
  va_end(arguments);
}

tn_status prefix_failure(tn_status status, const char *format, ...) {
  if (status != TN_OK) {
    va_list arguments;
    va_start(arguments, format);
    add_prefix(format, arguments);
    va_end(arguments);
  }
  return status;
}
