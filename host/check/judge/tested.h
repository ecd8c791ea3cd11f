// Keeps track of the ops that passing cases have reached, to find those that nothing tested.
#ifndef CHECK_TESTED_H
#define CHECK_TESTED_H

#include "judge/judge.h"

// Adds an op to a verdict's list. `backend` is that of the kernel that served it, or else empty.
void tested_add(check_message *list, const char *backend, const char *op);

// Clears `must_be_tested` in the groups for which a passing case of `g` answers.
void tested_note(group *groups, size_t count, const group *g, const verdict *v);

// Says which ops are left, and what to do. False if there are none.
bool tested_find_missing(const group *groups, size_t count, check_message *out_problem);

#endif
