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
