// Quotes the words of commands that messages suggest.
#ifndef COMMON_SHELL_H
#define COMMON_SHELL_H

#include <string.h>

// The room that shell_quote needs for a word of that length.
#define SHELL_QUOTED_BYTES(length) (4 * (size_t)(length) + sizeof "''")

// Writes the word so that a POSIX shell reads it as it is, and returns `quoted`.
static inline char *shell_quote(char *quoted, const char *word) {
  static const char safe[] =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=:,./";
  const char *quote = word[0] && !word[strspn(word, safe)] ? "" : "'";
  char *end = stpcpy(quoted, quote);
  for (; *word; word++) {
    end = stpcpy(end, *word == '\'' ? "'\\''" : (char[]){*word, '\0'});
  }
  stpcpy(end, quote);
  return quoted;
}

#endif
