// Writes a report file wholly or not at all.
#ifndef BASE_REPORT_H
#define BASE_REPORT_H

#include "base/error.h"

#include <stdio.h>

tn_status report_write(const char *path, void (*write)(FILE *file, const void *data),
                       const void *data);

// These write a text, made plain and cut to 1 KiB, for the inside of a quoted string: of JSON, and
// of Graphviz.
void report_text(FILE *file, const char *text);
void report_label(FILE *file, const char *text);

#endif
