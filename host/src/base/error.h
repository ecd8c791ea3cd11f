// The calling thread's error message.
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include <fail.h>
#include <stdbool.h>

// Checks an argument of a public function.
#define REQUIRE(condition)                                                                         \
  do {                                                                                             \
    if (!(condition)) {                                                                            \
      return invalid("%s: wrong arguments: needs %s", __func__, #condition);                       \
    }                                                                                              \
  } while (0)

// Makes sure that a callback's failure has a message of its own, and a status that exists.
tn_status error_adopt(tn_status status);
// The message is the application's now. Even if that never reads it, no later failure takes it.
void error_deliver(void);
bool error_is_unread(void);

static inline tn_status plugin_status(tn_status status) {
  return status == TN_OK ? TN_OK : error_adopt(status);
}

// It says nothing of what was asked, so no plan may be made around it.
static inline bool is_passing(tn_status status) {
  return status == TN_OUT_OF_MEMORY || status == TN_WORKER_LOST;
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
