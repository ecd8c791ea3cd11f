// Builds messages, and finds the name that a user meant.
#include "base/text.h"

#include "base/util.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void text_add(struct text *text, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(text->data + text->length, sizeof text->data - text->length, format, arguments);
  va_end(arguments);
  text->length += strlen(text->data + text->length);
}

void text_separate(struct text *text, const char *separator) {
  if (text->length != 0) {
    text_add(text, "%s", separator);
  }
}

static void add_dtype(struct text *text, tn_dtype dtype) {
  const char *name = tn_dtype_name(dtype);
  if (tn_dtype_from_name(name) != 0) {
    text_add(text, "%s", name);
  } else {
    text_add(text, "type(%u, %u, %u)", TN_DTYPE_CODE(dtype), TN_DTYPE_BITS(dtype),
             TN_DTYPE_LANES(dtype));
  }
}

void text_add_view(struct text *text, const tn_view *view) {
  if (!view) {
    text_add(text, "none");
    return;
  }
  add_dtype(text, view->dtype);
  text_add(text, "[");
  for (uint32_t axis = 0; axis < view->rank; axis++) {
    text_add(text, "%s", axis ? ", " : "");
    if (view->shape[axis] == -1) {
      text_add(text, "?");
    } else {
      text_add(text, "%" PRId64, view->shape[axis]);
    }
  }
  text_add(text, "]");
}

void text_add_types(struct text *text, const tn_dtype *types) {
  for (size_t i = 0; types[i] != 0; i++) {
    if (i != 0) {
      text_add(text, "%s", types[i + 1] != 0 ? ", " : " or ");
    }
    add_dtype(text, types[i]);
  }
}

enum { LONGEST_COMPARED = 96 };

static size_t smaller(size_t a, size_t b) {
  return a < b ? a : b;
}

// Levenshtein's distance, blind to case.
static size_t edit_distance(const char *a, const char *b) {
  const size_t width = strnlen(b, LONGEST_COMPARED);
  size_t row[LONGEST_COMPARED + 1];
  for (size_t j = 0; j <= width; j++) {
    row[j] = j;
  }
  for (size_t i = 0; a[i] && i < LONGEST_COMPARED; i++) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < width; j++) {
      const bool differ = ascii_upper(a[i]) != ascii_upper(b[j]);
      const size_t cost = smaller(diagonal + differ, smaller(row[j], row[j + 1]) + 1);
      diagonal = row[j + 1];
      row[j + 1] = cost;
    }
  }
  return row[width];
}

void suggestion_offer(struct suggestion *suggestion, const char *name) {
  // Someone who leaves out the namespace means that name too.
  const char *dot = strrchr(name, '.');
  const size_t distance =
      dot && strcmp(dot + 1, suggestion->wanted) == 0 ? 1 : edit_distance(suggestion->wanted, name);
  if (!suggestion->best || distance < suggestion->distance) {
    suggestion->best = name;
    suggestion->distance = distance;
  }
}

const char *suggestion_text(struct suggestion *suggestion) {
  if (!suggestion->best || suggestion->distance > 1 + strlen(suggestion->wanted) / 3) {
    return "";
  }
  (void)snprintf(suggestion->text, sizeof suggestion->text, "; did you mean '%s'?",
                 suggestion->best);
  return suggestion->text;
}
