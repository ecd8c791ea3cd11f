// Builds messages, and finds the name that a user meant.
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include "base/error.h"

// What does not fit is cut off. Start one with text_clear.
struct text {
  size_t length;
  char data[ERROR_SIZE / 2];
};

static inline void text_clear(struct text *text) {
  text->length = 0;
  text->data[0] = '\0';
}

void text_add(struct text *text, const char *format, ...) PRINTF(2);
// Adds `separator` unless the text is empty.
void text_separate(struct text *text, const char *separator);
// "float32[2, 3]", with "?" for a size that is not known; "none" for null.
void text_add_view(struct text *text, const tn_view *view);
// "float32 or float64"
void text_add_types(struct text *text, const tn_dtype *types);

// Start with {wanted}, offer each known name, and end the message with suggestion_text.
struct suggestion {
  const char *wanted;
  const char *best;
  size_t distance;
  char text[160];
};

void suggestion_offer(struct suggestion *suggestion, const char *name);
// "; did you mean 'X'?", or "" if nothing came near.
const char *suggestion_text(struct suggestion *suggestion);

#endif
