// Prints results as JSON or as tables.
#include "report.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_COLUMNS = 12, MAX_PADDED_WIDTH = 48, GAP = 2 };

const cli_option json_option = {"json", 0, OPTION_SWITCH, NULL, "prints the result as JSON"};

// Jansson escapes every control character but DEL.
static int write_json(const char *bytes, size_t count, void *stream) {
  for (size_t i = 0; i < count; i++) {
    fputs(bytes[i] == 0x7f ? "\\u007F" : (char[]){bytes[i], 0}, stream);
  }
  return 0;
}

tn_status report_finish(const cli_args *args, tn_status status, json_t *report,
                        void (*print)(const json_t *report)) {
  if (status == TN_OK && args_has(args, &json_option)) {
    json_dump_callback(report, write_json, stdout,
                       JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9));
    putchar('\n');
  } else if (status == TN_OK) {
    print(report);
  }
  json_decref(report);
  return status;
}

const char *text_at(const json_t *object, const char *key) {
  const char *text = json_string_value(json_object_get(object, key));
  return text ? text : "";
}

double number_at(const json_t *object, const char *key) {
  return json_number_value(json_object_get(object, key));
}

void add_to_integer(json_t *object, const char *key, json_int_t amount) {
  json_object_set_new(object, key,
                      json_integer(json_integer_value(json_object_get(object, key)) + amount));
}

void add_to_real(json_t *object, const char *key, double amount) {
  json_object_set_new(object, key, json_real(number_at(object, key) + amount));
}

void add_once(json_t *array, const char *text) {
  json_t *wanted = json_text(text);
  bool is_there = false;
  for (size_t i = 0; i < json_array_size(array); i++) {
    is_there |= json_equal(json_array_get(array, i), wanted);
  }
  if (!is_there) {
    json_array_append(array, wanted);
  }
  json_decref(wanted);
}

json_t *json_rounded(double number) {
  return json_format(number >= 1000 && number < 1e9 ? "%.0f" : "%.3g", number);
}

json_t *node_label(const char *name, int32_t index) {
  return *name || index < 0 ? json_text(name) : json_format("#%d", index);
}

typedef struct ranked_row {
  double value;
  size_t place;
  json_t *row;
} ranked_row;

static int by_falling_value(const void *first, const void *second) {
  const ranked_row *a = first;
  const ranked_row *b = second;
  if (a->value != b->value) {
    return a->value > b->value ? -1 : 1;
  }
  return a->place < b->place ? -1 : 1;
}

json_t *sorted_by(json_t *rows, const char *key) {
  const size_t count = json_array_size(rows) + json_object_size(rows);
  ranked_row *ranked = allocate(count, sizeof *ranked);
  void *member = json_object_iter(rows);
  for (size_t i = 0; i < count; i++, member = json_object_iter_next(rows, member)) {
    json_t *row = member ? json_object_iter_value(member) : json_array_get(rows, i);
    ranked[i] = (ranked_row){number_at(row, key), i, row};
  }
  qsort(ranked, count, sizeof *ranked, by_falling_value);
  json_t *sorted = json_array();
  for (size_t i = 0; i < count; i++) {
    json_array_append(sorted, ranked[i].row);
  }
  free(ranked);
  return sorted;
}

static void write_value(FILE *stream, const json_t *value) {
  if (json_is_string(value)) {
    fputs(json_string_value(value), stream);
  } else if (json_is_integer(value)) {
    fprintf(stream, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
  } else if (json_is_real(value)) {
    fprintf(stream, "%g", json_real_value(value));
  } else if (json_is_boolean(value)) {
    fputs(json_is_true(value) ? "yes" : "no", stream);
  }
  for (size_t i = 0; i < json_array_size(value); i++) {
    fputs(i ? ", " : "", stream);
    const json_t *item = json_array_get(value, i);
    fputs(json_is_array(item) ? "(" : "", stream);
    write_value(stream, item);
    fputs(json_is_array(item) ? ")" : "", stream);
  }
}

char *cell_text(const json_t *value) {
  char *text = NULL;
  size_t length = 0;
  FILE *stream = open_memstream(&text, &length);
  if (stream) {
    write_value(stream, value);
    fclose(stream);
  }
  char *plain = plain_text(text ? text : "");
  free(text);
  return plain;
}

static int column_width(const json_t *rows, const char *key) {
  size_t width = 0;
  for (size_t i = 0; i < json_array_size(rows); i++) {
    char *text = cell_text(json_object_get(json_array_get(rows, i), key));
    width = strlen(text) > width ? strlen(text) : width;
    free(text);
  }
  width = width > 0 && width < strlen(key) ? strlen(key) : width;
  return width < MAX_PADDED_WIDTH ? (int)width : MAX_PADDED_WIDTH;
}

// A null row prints the headings. Padding waits for the next text, so no line ends in spaces.
static void print_row(const json_t *row, const char *const *keys, const int *widths) {
  int padding = 0;
  for (size_t i = 0; keys[i]; i++) {
    if (widths[i] == 0) {
      continue;
    }
    char *text = row ? cell_text(json_object_get(row, keys[i])) : plain_text(keys[i]);
    const int length = (int)strlen(text);
    padding += GAP;
    if (length > 0) {
      printf("%*s%s", padding, "", text);
      padding = 0;
    }
    padding += length < widths[i] ? widths[i] - length : 0;
    free(text);
  }
  putchar('\n');
  const json_t *notes = json_object_get(row, ROW_NOTES);
  for (size_t i = 0; i < json_array_size(notes); i++) {
    print_line(stdout, "%*s%s", 3 * GAP, "", json_string_value(json_array_get(notes, i)));
  }
}

void print_table(const char *title, const json_t *rows, const char *const *keys) {
  if (json_array_size(rows) == 0) {
    printf("%s: none\n", title);
    return;
  }
  int widths[MAX_COLUMNS] = {0};
  for (size_t i = 0; keys[i]; i++) {
    widths[i] = column_width(rows, keys[i]);
  }
  printf("%s:\n", title);
  print_row(NULL, keys, widths);
  for (size_t i = 0; i < json_array_size(rows); i++) {
    print_row(json_array_get(rows, i), keys, widths);
  }
}

void print_members(const json_t *object, const char *const *keys) {
  for (size_t i = 0; keys[i]; i++) {
    char *text = cell_text(json_object_get(object, keys[i]));
    if (*text) {
      printf("%-14s %s\n", keys[i], text);
    }
    free(text);
  }
}
