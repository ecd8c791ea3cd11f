// What a baseline's assertions are written in. Each fails to compile once its fact has changed.
#ifndef BASELINE_ASSERTIONS_H
#define BASELINE_ASSERTIONS_H

#include <stddef.h>

// Through pointers, so that qualifiers count.
#define SAME_TYPE(a, b) __builtin_types_compatible_p(__typeof__(a) *, __typeof__(b) *)

#define TYPE(name, ...)                                                                            \
  _Static_assert(SAME_TYPE(name, __VA_ARGS__), "the type of " #name " changed")
#define MEMBER(owner, name, ...)                                                                   \
  _Static_assert(SAME_TYPE(((owner *)0)->name, __VA_ARGS__),                                       \
                 "the type of " #owner "." #name " changed")
#define FIELD(owner, name, offset, ...)                                                            \
  _Static_assert(offsetof(owner, name) == (offset), #owner "." #name " moved");                    \
  MEMBER(owner, name, __VA_ARGS__)
#define NUMBER(name, value) _Static_assert((name) == (value), "the value of " #name " changed")
#define STRING(name, value)                                                                        \
  _Static_assert(__builtin_strcmp(name, value) == 0, "the value of " #name " changed")

// The SDK compiles into a plugin, so its layouts and capacities may change, but not its names.
#define NAME(name) _Static_assert(sizeof(__typeof__(name) *) != 0, #name " is gone")

#endif
