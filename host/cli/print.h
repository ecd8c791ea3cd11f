// Keeps names from models and plugins plain text, on a terminal and in JSON.
#ifndef CLI_PRINT_H
#define CLI_PRINT_H

#include <jansson.h>
#include <stdio.h>

// A copy for the caller to free, with control characters and invalid UTF-8 written as \xNN.
char *plain_text(const char *text);

// For the caller to free.
char *new_text(const char *format, ...) __attribute__((format(printf, 1, 2)));

// A longer command line, with the value quoted for a shell. It frees the shorter one.
char *with_option(char *command, const char *option, const char *value);

// Prints the formatted text in that way, and ends the line.
void print_line(FILE *stream, const char *format, ...) __attribute__((format(printf, 2, 3)));

// Prints tn_last_error() to standard error, unless it is empty, and clears it.
void print_error(void);

// A JSON string, with U+FFFD for each byte that is not UTF-8. Use it for all text from outside.
json_t *json_text(const char *text);
json_t *json_format(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
