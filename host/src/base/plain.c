// Keeps text from plugins, models and file names harmless in logs and reports.
#include "base/plain.h"

#include <characters.h>
#include <stdio.h>
#include <string.h>

void plain_copy(char *target, size_t size, const char *text) {
  enum { LONGEST_PIECE = 4 }; // a character, or an escape
  size_t used = 0;
  while (*text && used + LONGEST_PIECE < size) {
    uint32_t code = 0;
    const size_t length = character_decode(text, &code);
    if (length > 0 && !character_is_control(code)) {
      memcpy(target + used, text, length);
      used += length;
      text += length;
    } else {
      used += (size_t)snprintf(target + used, size - used, "\\x%02x", (unsigned char)*text++);
    }
  }
  target[used] = '\0';
}
