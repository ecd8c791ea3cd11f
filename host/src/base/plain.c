// Keeps text from plugins, models and file names harmless in logs and reports.
#include "base/plain.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

static bool is_plain(uint32_t code) {
  // Controls, what breaks a line or turns its direction, surrogates, and what is no character.
  static const uint32_t barred[][2] = {{0, 0x1f},        {0x7f, 0x9f},     {0x61c, 0x61c},
                                       {0x200e, 0x200f}, {0x2028, 0x202e}, {0x2066, 0x2069},
                                       {0xd800, 0xdfff}, {0xfffe, 0xffff}, {0x110000, UINT32_MAX}};
  for (size_t i = 0; i < sizeof barred / sizeof *barred; i++) {
    if (code >= barred[i][0] && code <= barred[i][1]) {
      return false;
    }
  }
  return true;
}

// The length of the plain character at `text`, or 0.
static size_t character_length(const unsigned char *text) {
  if (text[0] < 0x80) {
    return is_plain(text[0]);
  }
  static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
  const size_t length = text[0] >= 0xf0 ? 4 : text[0] >= 0xe0 ? 3 : 2;
  uint32_t code = text[0] & (0xffU >> (length + 1));
  for (size_t i = 1; i < length; i++) {
    if ((text[i] & 0xc0) != 0x80) {
      return 0;
    }
    code = code << 6 | (text[i] & 0x3fU);
  }
  return text[0] >= 0xc0 && text[0] < 0xf8 && code >= least[length] && is_plain(code) ? length : 0;
}

void plain_copy(char *target, size_t size, const char *text) {
  enum { LONGEST_PIECE = 4 }; // a character, or an escape
  size_t used = 0;
  while (*text && used + LONGEST_PIECE < size) {
    const size_t length = character_length((const unsigned char *)text);
    if (length > 0) {
      memcpy(target + used, text, length);
      used += length;
      text += length;
    } else {
      used += (size_t)snprintf(target + used, size - used, "\\x%02x", (unsigned char)*text++);
    }
  }
  target[used] = '\0';
}
