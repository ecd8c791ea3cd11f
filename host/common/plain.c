// Keeps text from plugins, models and file names harmless in logs and reports.
#include <plain.h>

#include <macros.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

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
  const size_t length = 2 + (first >= 0xe0) + (first >= 0xf0);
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
  for (size_t i = 0; i < COUNT(ranges); i++) {
    if (code >= ranges[i][0] && code <= ranges[i][1]) {
      return true;
    }
  }
  return false;
}

void plain_copy(char *target, size_t size, const char *text, enum plain_style style) {
  size_t used = 0;
  while (*text && used + PLAIN_GROWTH < size) {
    uint32_t code = 0;
    const size_t length = decode(text, &code);
    if (length > 0 && !(style == PLAIN_ESCAPED && is_control(code))) {
      memcpy(target + used, text, length);
      used += length;
      text += length;
    } else if (style == PLAIN_ESCAPED) {
      used += (size_t)snprintf(target + used, size - used, "\\x%02x", (unsigned char)*text++);
    } else {
      used += (size_t)snprintf(target + used, size - used, "\xef\xbf\xbd");
      text++;
    }
  }
  target[used] = '\0';
}
