// Macros that every part of the host uses.
#ifndef COMMON_MACROS_H
#define COMMON_MACROS_H

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

// Has the compiler check a printf format, which is the function's parameter of that number.
#define PRINTF(index) __attribute__((format(printf, index, (index) + 1)))

#endif
