// What the plugin "moody" can be asked to do, and tells.
#ifndef TESTS_WORKER_MOODY_H
#define TESTS_WORKER_MOODY_H

// The first element of its Neg's input.
enum { MOOD_CRASH = 1001, MOOD_EXIT, MOOD_HANG, MOOD_WAIT, MOOD_FAIL, MOOD_RETAIN, MOOD_LOG };

// The elements of moody.Facts.
enum { FACT_PROCESS, FACT_CREATIONS, FACT_LIVE_STATES, FACT_RETAINED, FACT_LEVEL, FACT_COUNT };

enum { LEVEL_FAILS_SELF_TEST = 9 };

#endif
