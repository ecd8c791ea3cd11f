// Passing failures up, and adding to their messages on the way.
#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

tn_status error_prefix(tn_status status, const char *format, ...) {
  if (status == TN_OK) {
    return TN_OK;
  }
  char text[MAX_MESSAGE];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text / 2, format, arguments);
  va_end(arguments);
  const size_t length = strlen(text);
  snprintf(text + length, sizeof text - length, ": %s", tn_last_error());
  return FAIL(status, "%s", text);
}

tn_status error_from_errno(void) {
  const int number = errno;
  const tn_status status = number == ENOENT ? TN_NOT_FOUND : TN_IO_ERROR;
  char text[128];
  return FAIL(status, "%s", strerror_r(number, text, sizeof text));
}
