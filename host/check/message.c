// Builds the kit's messages.
#include "message.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void message_add(check_message *to, const char *format, ...) {
  const size_t used = strlen(to->chars);
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(to->chars + used, sizeof to->chars - used, format, arguments);
  va_end(arguments);
}

void message_add_list(check_message *to, const int64_t *values, int64_t count) {
  message_add(to, "[");
  for (int64_t i = 0; i < count; i++) {
    message_add(to, "%s%lld", i > 0 ? ", " : "", (long long)values[i]);
  }
  message_add(to, "]");
}

void message_add_fate(check_message *to, double hung_for, int signal, int status) {
  if (hung_for > 0) {
    message_add(to, "hung for %g s", hung_for);
  } else if (signal > 0) {
    message_add(to, "crashed (%s)", strsignal(signal));
  } else {
    message_add(to, "ended the process with status %d", status);
  }
}
