// Keeps names from models and plugins plain text, on a terminal and in JSON.
#include "text.h"

#include "allocate.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/tenon.h>

enum { MAX_GROWTH = 4 }; // bytes that replace one

// The length of the UTF-8 character that starts the text, or 0 if there is none.
static size_t decode(const char *text, uint32_t *out_code) {
  static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
  const uint8_t first = (uint8_t)text[0];
  if (first < 0x80) {
    *out_code = first;
    return 1;
  }
  if (first < 0xc0 || first >= 0xf8) {
    return 0;
  }
  const size_t length = first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
  uint32_t code = first & 0x7fU >> length;
  for (size_t i = 1; i < length; i++) {
    if (((uint8_t)text[i] & 0xc0) != 0x80) {
      return 0;
    }
    code = code << 6 | ((uint8_t)text[i] & 0x3f);
  }
  *out_code = code;
  const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  return code < least[length] || code > 0x10ffff || is_surrogate ? 0 : length;
}

// Includes the characters that break a line or turn its direction, and the two that XML forbids.
static bool is_control(uint32_t code) {
  static const uint32_t ranges[][2] = {{0, 0x1f},        {0x7f, 0x9f},     {0x61c, 0x61c},
                                       {0x200e, 0x200f}, {0x2028, 0x202e}, {0x2066, 0x2069},
                                       {0xfffe, 0xffff}};
  for (size_t i = 0; i < sizeof ranges / sizeof *ranges; i++) {
    if (code >= ranges[i][0] && code <= ranges[i][1]) {
      return true;
    }
  }
  return false;
}

static char *clean(const char *text, bool for_terminal) {
  char *copy = allocate(strlen(text) + 1, MAX_GROWTH);
  for (char *end = copy; *text;) {
    uint32_t code = 0;
    const size_t length = decode(text, &code);
    if (length > 0 && !(for_terminal && is_control(code))) {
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
