// Keeps names from models and plugins plain text, on a terminal and in JSON.
#include "print.h"

#include "allocate.h"
#include "progress.h"

#include <plain.h>
#include <shell.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/tenon.h>

static char *new_plain_copy(const char *text, enum plain_style style) {
  const size_t length = strlen(text) + 1;
  char *copy = allocate(length, PLAIN_GROWTH);
  plain_copy(copy, length * PLAIN_GROWTH, text, style);
  return copy;
}

char *plain_text(const char *text) {
  return new_plain_copy(text, PLAIN_ESCAPED);
}

static char *format_text(const char *format, va_list arguments) {
  char *text = NULL;
  return vasprintf(&text, format, arguments) < 0 ? allocate(1, 1) : text;
}

char *new_text(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char *text = format_text(format, arguments);
  va_end(arguments);
  return text;
}

void print_line(FILE *stream, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char *text = format_text(format, arguments);
  va_end(arguments);
  char *plain = plain_text(text);
  progress_clear();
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
  char *valid = new_plain_copy(text ? text : "", PLAIN_VALID_UTF8);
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

char *with_option(char *command, const char *option, const char *value) {
  char *quoted = allocate(SHELL_QUOTED_BYTES(strlen(value)), 1);
  char *longer = new_text("%s --%s %s", command, option, shell_quote(quoted, value));
  free(quoted);
  free(command);
  return longer;
}
