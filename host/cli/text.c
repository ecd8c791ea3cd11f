// Keeps names from models and plugins plain text, on a terminal and in JSON.
#include "text.h"

#include "allocate.h"

#include <characters.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/tenon.h>

enum { MAX_GROWTH = 4 }; // bytes that replace one

static char *clean(const char *text, bool for_terminal) {
  char *copy = allocate(strlen(text) + 1, MAX_GROWTH);
  for (char *end = copy; *text;) {
    uint32_t code = 0;
    const size_t length = character_decode(text, &code);
    if (length > 0 && !(for_terminal && character_is_control(code))) {
      end = mempcpy(end, text, length);
      text += length;
    } else {
      const uint8_t byte = (uint8_t)*text++;
      end += for_terminal ? sprintf(end, "\\x%02x", byte) : sprintf(end, "\xef\xbf\xbd");
    }
  }
  return copy;
}

char *plain_text(const char *text) {
  return clean(text, true);
}

static char *format_text(const char *format, va_list arguments) {
  char *text = NULL;
  return vasprintf(&text, format, arguments) < 0 ? allocate(1, 1) : text;
}

void print_line(FILE *stream, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char *text = format_text(format, arguments);
  va_end(arguments);
  char *plain = plain_text(text);
  fprintf(stream, "%s\n", plain);
  free(plain);
  free(text);
}

void print_error(void) {
  if (*tn_last_error()) {
    fflush(stdout);
    print_line(stderr, "tenon: %s", tn_last_error());
  }
  tn_set_error(TN_FAILED, "%s", "");
}

json_t *json_text(const char *text) {
  char *valid = clean(text ? text : "", false);
  json_t *string = json_string(valid);
  free(valid);
  return string;
}

json_t *json_format(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char *text = format_text(format, arguments);
  va_end(arguments);
  json_t *string = json_text(text);
  free(text);
  return string;
}
