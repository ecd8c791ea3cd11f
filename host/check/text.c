// Builds the kit's messages.
#include "text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void text_add(text *to, const char *format, ...) {
  const size_t used = strlen(to->chars);
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(to->chars + used, sizeof to->chars - used, format, arguments);
  va_end(arguments);
}

void text_add_list(text *to, const int64_t *values, int64_t count) {
  text_add(to, "[");
  for (int64_t i = 0; i < count; i++) {
    text_add(to, "%s%lld", i > 0 ? ", " : "", (long long)values[i]);
  }
  text_add(to, "]");
}
