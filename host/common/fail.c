// Adds to the thread's error message.
#include <fail.h>

#include <stdarg.h>
#include <stdio.h>

// A prefix may quote names of any length, so half of the message is kept for the cause.
static void add_prefix(const char *format, va_list arguments) {
  char prefix[ERROR_SIZE / 2];
  (void)vsnprintf(prefix, sizeof prefix, format, arguments);
  (void)tn_set_error(TN_FAILED, "%s: %s", prefix, tn_last_error());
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
