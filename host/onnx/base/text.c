// Tells whether a name can be a string of Protocol Buffers.
#include "base/text.h"

#include <stddef.h>
#include <stdint.h>

// The bytes of the character beyond ASCII that starts here, or 0 if none does.
static size_t character_length(const uint8_t *bytes) {
  static const uint32_t lowest[] = {0, 0, 0x80, 0x800, 0x10000};
  if (*bytes < 0xc0 || *bytes >= 0xf8) {
    return 0;
  }
  const size_t length = 2 + (*bytes >= 0xe0) + (*bytes >= 0xf0);
  uint32_t code = *bytes & (0x7fU >> length);
  for (size_t i = 1; i < length; i++) {
    if ((bytes[i] & 0xc0) != 0x80) {
      return 0;
    }
    code = code << 6 | (bytes[i] & 0x3f);
  }
  const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  return code >= lowest[length] && code <= 0x10ffff && !is_surrogate ? length : 0;
}

bool text_is_utf8(const char *text) {
  for (const uint8_t *next = (const uint8_t *)text; *next;) {
    const size_t length = *next < 0x80 ? 1 : character_length(next);
    if (length == 0) {
      return false;
    }
    next += length;
  }
  return true;
}
