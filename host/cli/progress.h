// One line on a terminal that says how far long work has come. A pipe or a file gets nothing.
#ifndef CLI_PROGRESS_H
#define CLI_PROGRESS_H

// Replaces the line, on standard error. It is made plain text, and cut to the terminal's width.
void progress_show(const char *format, ...) __attribute__((format(printf, 1, 2)));

// Takes it away, if this process, or its parent before the fork, has shown one. Any thread may.
void progress_clear(void);

#endif
