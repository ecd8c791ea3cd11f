// Results. A command builds them as JSON, and then prints either that or tables made from it.
#ifndef CLI_REPORT_H
#define CLI_REPORT_H

#include "command.h"
#include "print.h"

extern const cli_option json_option;

// If `status` is TN_OK, prints the report: as JSON if that was asked for, else with `print`.
// Releases the report, and returns `status`.
tn_status report_finish(const cli_args *args, tn_status status, json_t *report,
                        void (*print)(const json_t *report));

// A member as text; empty if it is no string.
const char *text_at(const json_t *object, const char *key);

// A member as a number; 0 if it is none.
double number_at(const json_t *object, const char *key);
// Adds to a member, which starts at 0.
void add_to_integer(json_t *object, const char *key, json_int_t amount);
void add_to_real(json_t *object, const char *key, double amount);
// Appends a text to an array, unless it is there.
void add_once(json_t *array, const char *text);

// To three significant digits, for a table.
json_t *json_rounded(double number);
// A node's name, or "#7" for one that has none; "" for the index -1.
json_t *node_label(const char *name, int32_t index);

// A new array of the values of an array or an object, by a member, the largest first. Equal ones
// keep their order.
json_t *sorted_by(json_t *rows, const char *key);

// Any value on one line, as plain text for the caller to free.
char *cell_text(const json_t *value);

#define COLUMNS(...) ((const char *const[]){__VA_ARGS__, NULL})

// A row's optional member: lines that are printed under it.
#define ROW_NOTES "notes"

// Prints an array of objects under a title, with a column for each key that some row fills.
void print_table(const char *title, const json_t *rows, const char *const *keys);
// Prints those members of one object that are not empty, one to a line.
void print_members(const json_t *object, const char *const *keys);

#endif
