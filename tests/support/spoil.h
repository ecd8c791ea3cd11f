// Tries a call with each of its marked arguments wrong in turn:
//
//   SPOIL_EACH(tn_tensor_map(NEEDED(x), EITHER(TN_ACCESS_READ, 0), NEEDED(&data)));
//
// Each such try must be refused with a message of its own. The last has nothing wrong, and must
// succeed, which shows that the one wrong argument was the cause.
#ifndef TESTS_SPOIL_H
#define TESTS_SPOIL_H

#include "support/support.h"

#define EITHER(right, wrong) (is_spoiled() ? (wrong) : (right))
#define NEEDED(...) (is_spoiled() ? NULL : (__VA_ARGS__))

#define SPOIL_EACH(...)                                                                            \
  for (begin_spoiling(); is_still_spoiling((__VA_ARGS__), __FILE__, __LINE__);) {                  \
  }
#define assert_invalid(...) assert_fails((__VA_ARGS__), TN_INVALID_ARGUMENT, "")

void begin_spoiling(void);
// Whether the argument that asks is the wrong one in this try.
int is_spoiled(void);
// Judges a try, and says whether there is another.
int is_still_spoiling(tn_status status, const char *file, int line);

#endif
