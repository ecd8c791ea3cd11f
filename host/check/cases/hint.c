// Parses hints, by recursive descent.
#include "cases/hint.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static void skip_spaces(const char **text) {
  *text += strspn(*text, " ");
}

static bool take(const char **text, const char *token) {
  skip_spaces(text);
  const bool is_there = strncmp(*text, token, strlen(token)) == 0;
  *text += is_there ? strlen(token) : 0;
  return is_there;
}

// Without a sign. strtod alone would also take the start of a name such as "inferred".
static bool take_number(const char **text, double *out) {
  skip_spaces(text);
  if (!isdigit((unsigned char)**text)) {
    return false;
  }
  char *end = NULL;
  *out = strtod(*text, &end);
  *text = end;
  return isfinite(*out);
}

static bool take_name(const char **text, char *out_name) {
  skip_spaces(text);
  size_t length = 0;
  while (isalnum((unsigned char)(*text)[length]) || (*text)[length] == '_') {
    length++;
  }
  if (length == 0 || length >= HINT_NAME_SIZE) {
    return false;
  }
  memcpy(out_name, *text, length);
  *text += length;
  return true;
}

static bool take_term(const char **text, hint_term *out) {
  const double sign = take(text, "-") ? -1 : 1;
  double number = 1;
  *out = (hint_term){0};
  if (take_number(text, &number) && !take(text, "*")) {
    out->offset = sign * number;
    return true;
  }
  out->factor = sign * number;
  if (!take_name(text, out->name)) {
    return false;
  }
  const bool subtracts = take(text, "-");
  if (!subtracts && !take(text, "+")) {
    return true;
  }
  const bool is_read = take_number(text, &number);
  out->offset = subtracts ? -number : number;
  return is_read;
}

static bool take_sizes(const char **text, hint *out) {
  out->has_shape = true;
  out->has_batch = take(text, "...");
  while (!take(text, "]")) {
    const bool is_first = out->rank == 0 && !out->has_batch;
    if (out->rank == TN_MAX_RANK || (!is_first && !take(text, ",")) ||
        !take_term(text, &out->sizes[out->rank++])) {
      return false;
    }
  }
  return true;
}

bool hint_read(const char *text, hint *out) {
  *out = (hint){0};
  if (!text) {
    return true;
  }
  if (take(&text, "[") && !take_sizes(&text, out)) {
    return false;
  }
  skip_spaces(&text);
  if (!*text) {
    return true;
  }
  out->has_range = true;
  if (!take_term(&text, &out->low)) {
    return false;
  }
  out->high = out->low;
  if (take(&text, "to") && !take_term(&text, &out->high)) {
    return false;
  }
  skip_spaces(&text);
  return !*text;
}
