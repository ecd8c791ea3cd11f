// Long cases: they have a real model's size in one dimension, and so stay quick.
#ifndef CHECK_STRETCH_H
#define CHECK_STRETCH_H

#include "cases/case.h"

// How many ways a recipe has to be long, if it leaves that to draw_shape and draw_axis. Its last
// axis is long in the even ways, and another in the odd ones. The op works along the long axis in
// the first two ways, and across it in the next two. In further ways draw_shape is short.
enum { EITHER_END = 2, ALONG_AND_ACROSS = 4 };

// A long case that the subject declines is drawn again, up to this often.
enum { STRETCH_ATTEMPTS = 8 };

// How many long cases a recipe has.
uint32_t stretch_count(uint32_t ways, bool is_brief);
// Makes the case the long one of that turn. Returns whether to try a type other than float32.
bool stretch_begin(test_case *c, uint32_t ways, uint32_t turn, uint32_t attempt);

static inline bool is_long(const test_case *c) {
  return c->style == STYLE_LONG;
}

// Whether it is the longest case, in which all other sizes must be tiny.
bool is_vast(const test_case *c);
// For an op whose work grows quickly with the long size.
void limit_length(test_case *c, int64_t most);
// The long size. `name` says in messages which dimension has it.
int64_t long_size(test_case *c, const char *name);
// One of a broad case's further large sizes.
int64_t broad_size(test_case *c);
shape draw_long_shape(test_case *c, uint32_t rank, uint32_t axis);
// The axis to work along, in a case of any style.
int64_t draw_axis(test_case *c, uint32_t rank);

#endif
