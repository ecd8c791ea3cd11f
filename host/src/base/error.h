// The calling thread's error message.
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include <stdbool.h>
#include <tenon/common.h>

enum { ERROR_SIZE = 4096 };

#define PRINTF(index) __attribute__((format(printf, index, (index) + 1)))

void error_set(const char *format, ...) PRINTF(1);
// Puts "<text>: " before the message.
void error_prefix(const char *format, ...) PRINTF(1);

// Macros, so that the compiler and the analyser see which status comes back.
#define fail(status, ...) (error_set(__VA_ARGS__), (tn_status)(status))
#define fail_within(status, ...) (error_prefix(__VA_ARGS__), (tn_status)(status))
#define invalid(...) fail(TN_INVALID_ARGUMENT, __VA_ARGS__)
#define out_of_memory() fail(TN_OUT_OF_MEMORY, "out of memory")

// Checks an argument of a public function.
#define REQUIRE(condition)                                                                         \
  do {                                                                                             \
    if (!(condition)) {                                                                            \
      return invalid("%s: wrong arguments: needs %s", __func__, #condition);                       \
    }                                                                                              \
  } while (0)

// Makes sure that a callback's failure has a message of its own, and not an old one.
void error_adopt(tn_status status);

static inline tn_status plugin_status(tn_status status) {
  if (status != TN_OK) {
    error_adopt(status);
  }
  return status;
}

// Clean-up may fail in turn, or run the application's code. These keep the first message meanwhile.
struct saved_error {
  bool unread;
  char message[ERROR_SIZE];
};

void error_save(struct saved_error *saved);
void error_restore(const struct saved_error *saved);

// errno as text.
const char *system_error(void);

#endif
