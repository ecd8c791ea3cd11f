// Judges a device's `copy`. Each case goes from a plain copy to one with offsets and strides on
// both sides, a step at a time, so the step that fails names the mistake.
#include "judge/direct.h"
#include "judge/guarded.h"
#include <stdlib.h>

enum { TARGET, SOURCE, SIDES };

static const struct {
  const char *mistake;
  bool has_offset[SIDES];
  bool has_strides[SIDES];
} steps[] = {
    {"is wrong for dense views at offset 0", {false, false}, {false, false}},
    {"mishandles the source's offset", {false, true}, {false, false}},
    {"mishandles the target's offset", {true, false}, {false, false}},
    {"mishandles the source's strides", {true, true}, {false, true}},
    {"mishandles the target's strides", {true, true}, {true, false}},
    {"is wrong where both views have strides", {true, true}, {true, true}},
};

typedef struct copy_side {
  tn_view view;
  int64_t strides[TN_MAX_RANK];
  uint8_t *contents;
  size_t bytes;
} copy_side;

typedef struct copy_test {
  session *s;
  case_array like;
  layout layouts[SIDES];
  uint32_t step;
  bool has_copied;
  copy_side sides[SIDES];
  uint8_t *seen;
} copy_test;

// There is room all round, so that a wrong copy stays within the allocation and can be named.
static tn_status place_side(direct *d, copy_test *t, int which) {
  copy_side *side = &t->sides[which];
  const layout order = steps[t->step].has_strides[which] ? t->layouts[which] : DENSE;
  const int64_t size = (int64_t)TN_DTYPE_SIZE(t->like.dtype);
  int64_t first = 0;
  const int64_t span = choose_strides(&t->like.shape, order, side->strides, &first);
  const int64_t lead = steps[t->step].has_offset[which] ? span + 3 + 2 * (int64_t)which : 0;
  side->bytes = (size_t)((2 * (lead + span) + 64) * size);
  side->contents = patterned_bytes(side->bytes, (uint32_t)which);
  side->view = (tn_view){.size = sizeof(tn_view),
                         .flags = order == DENSE ? TN_VIEW_DENSE : 0,
                         .dtype = t->like.dtype,
                         .rank = t->like.shape.rank,
                         .shape = t->like.shape.sizes,
                         .strides = side->strides,
                         .count = shape_count(&t->like.shape),
                         .offset = (uint64_t)((lead + first) * size)};
  return direct_place(d, side->contents, side->bytes, &side->view.handle);
}

static uint8_t *element_at(const copy_side *side, int64_t position) {
  const tn_view *view = &side->view;
  int64_t at = 0;
  for (uint32_t axis = view->rank; axis-- > 0; position /= view->shape[axis]) {
    at += position % view->shape[axis] * view->strides[axis];
  }
  return side->contents + (int64_t)view->offset + at * (int64_t)TN_DTYPE_SIZE(view->dtype);
}

static tn_status holds_its_contents(const direct *d, copy_test *t, int which) {
  const copy_side *side = &t->sides[which];
  free(t->seen);
  t->seen = worker_alloc(side->bytes);
  TN_TRY(direct_fetch(d, t->seen, side->view.handle, 0, side->bytes));
  const size_t wrong = first_mismatch(t->seen, side->contents, side->bytes);
  if (wrong == side->bytes || t->s->verdict->outcome == TN_CHECK_FAILED) {
    return TN_OK;
  }
  verdict_fail(t->s, "`copy` %s: byte %zu of the %s allocation is wrong",
               which == TARGET ? steps[t->step].mistake : "changes its source", wrong,
               which == TARGET ? "target's" : "source's");
  for (int i = 0; i < SIDES; i++) {
    verdict_fail(t->s, ". The %s has the offset %llu and the strides ",
                 i == TARGET ? "target" : "source", (unsigned long long)t->sides[i].view.offset);
    message_add_list(&t->s->verdict->message, t->sides[i].strides, t->like.shape.rank);
  }
  return TN_OK;
}

static tn_status copy_once(direct *d, void *data) {
  copy_test *t = data;
  if (!d->device->copy) {
    t->s->verdict->is_moot = true;
    return TN_OK;
  }
  copy_side *target = &t->sides[TARGET];
  TN_TRY(place_side(d, t, TARGET));
  TN_TRY(place_side(d, t, SOURCE));
  const tn_status status = d->device->copy(&d->call, &target->view, &t->sides[SOURCE].view);
  if (status != TN_OK) {
    return status == TN_DECLINED ? TN_OK : status;
  }
  t->has_copied = true;
  for (int64_t i = 0; i < target->view.count; i++) {
    memcpy(element_at(target, i), element_at(&t->sides[SOURCE], i), TN_DTYPE_SIZE(t->like.dtype));
  }
  TN_TRY(holds_its_contents(d, t, TARGET));
  return holds_its_contents(d, t, SOURCE);
}

// The first twenty cases pair all layouts in float32, and the next in elements of other sizes.
static copy_test plan_copy(session *s, uint32_t index) {
  static const tn_dtype others[] = {TN_UINT8, TN_FLOAT16, TN_INT64};
  const shape shapes[] = {SHAPE(37),      SHAPE(5, 7),    SHAPE(3, 4, 5), SHAPE(2, 3, 2, 9),
                          SHAPE(131, 33), SHAPE(4, 1, 6), SHAPE(1031)};
  const uint32_t pairs = LAYOUTS * (LAYOUTS - 1); // a target never repeats its elements
  const uint64_t turn = index + s->options->seed % COUNT(shapes);
  return (copy_test){
      .s = s,
      .like = {index < pairs ? TN_FLOAT32 : others[index % COUNT(others)],
               shapes[turn % COUNT(shapes)], NULL},
      .layouts = {
          [TARGET] = (layout)(index % pairs / LAYOUTS), [SOURCE] = (layout)(index % LAYOUTS)}};
}

bool judge_copies(session *s, const group *g, uint32_t index) {
  copy_test t = plan_copy(s, index);
  message_add(&s->verdict->description, "a copy of ");
  message_add_type(&s->verdict->description, &t.like);
  set_stage(s, "copying between views");
  for (; t.step < COUNT(steps) && s->verdict->outcome == TN_CHECK_PASSED; t.step++) {
    succeeds(s, direct_run(s, g->backend, copy_once, &t));
    for (int i = 0; i < SIDES; i++) {
      free(t.sides[i].contents);
      t.sides[i].contents = NULL;
    }
  }
  free(t.seen);
  return s->verdict->outcome == TN_CHECK_PASSED &&
         (t.has_copied || verdict_skip(s, "`copy` declines it"));
}
