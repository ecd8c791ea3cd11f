// Turns a trace's events into slices as Perfetto does.
#include "cli/trace_import.h"

#include <criterion/criterion.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { DEEPEST = 64 }; // well within what Perfetto takes

static const char *text_in(const json_t *object, const char *key) {
  const char *text = json_string_value(json_object_get(object, key));
  cr_assert_not_null(text, "an event lacks the string '%s'", key);
  return text;
}

// Ids have 32 bits, and a thread's 0 stands for its process.
static int64_t id_in(const json_t *event, const char *key) {
  const json_int_t id = json_integer_value(json_object_get(event, key));
  cr_assert(id > 0 && id <= UINT32_MAX, "an event's '%s' is no id", key);
  return id;
}

// Microseconds pass through a double, so large ones lose their last digits.
static int64_t ns_in(const json_t *event, const char *key) {
  const json_t *value = json_object_get(event, key);
  cr_assert(json_is_number(value), "an event lacks the number '%s'", key);
  const double ns = json_number_value(value) * 1000;
  cr_assert(ns >= 0 && ns < 0x1p62, "an event's '%s' is out of range", key);
  return llround(ns);
}

static struct slice read_slice(const json_t *event) {
  const json_t *args = json_object_get(event, "args");
  return (struct slice){.thread = id_in(event, "tid"),
                        .start_ns = ns_in(event, "ts"),
                        .end_ns = ns_in(event, "ts") + ns_in(event, "dur"),
                        .category = text_in(event, "cat"),
                        .name = text_in(event, "name"),
                        .node = json_string_value(json_object_get(args, "node")),
                        .place = text_in(args, "on"),
                        .detail = text_in(args, "detail")};
}

static void name_thread(struct imported_trace *trace, const json_t *event) {
  cr_assert_str_eq(text_in(event, "name"), "thread_name");
  const int64_t thread = id_in(event, "tid");
  const char *name = text_in(json_object_get(event, "args"), "name");
  for (size_t i = 0; i < trace->count; i++) {
    if (trace->slices[i].thread == thread) {
      trace->slices[i].thread_name = name;
    }
  }
}

// Of two that start together, the longer is the parent.
static int compare_slices(const void *left, const void *right) {
  const struct slice *a = left;
  const struct slice *b = right;
  if (a->thread != b->thread) {
    return a->thread < b->thread ? -1 : 1;
  }
  if (a->start_ns != b->start_ns) {
    return a->start_ns < b->start_ns ? -1 : 1;
  }
  return (a->end_ns < b->end_ns) - (a->end_ns > b->end_ns);
}

// A slice does not include its end, except that instants at one time pile up.
static bool is_over_for(const struct slice *open, const struct slice *next) {
  if (open->thread != next->thread) {
    return true;
  }
  const bool both_are_instants = open->start_ns == open->end_ns && next->start_ns == next->end_ns;
  return open->end_ns < next->start_ns || (open->end_ns == next->start_ns && !both_are_instants);
}

static void nest(struct imported_trace *trace) {
  qsort(trace->slices, trace->count, sizeof *trace->slices, compare_slices);
  const struct slice *stack[DEEPEST];
  int depth = 0;
  for (size_t i = 0; i < trace->count; i++) {
    struct slice *next = &trace->slices[i];
    while (depth > 0 && is_over_for(stack[depth - 1], next)) {
      depth--;
    }
    if (depth > 0) {
      cr_assert_leq(next->end_ns, stack[depth - 1]->end_ns,
                    "%s starts within %s, and ends after it", next->name, stack[depth - 1]->name);
    }
    cr_assert_lt(depth, DEEPEST);
    next->depth = depth;
    stack[depth++] = next;
  }
}

struct imported_trace trace_import(const char *path) {
  json_error_t error;
  struct imported_trace trace = {.root = json_load_file(path, JSON_REJECT_DUPLICATES, &error)};
  cr_assert_not_null(trace.root, "%s, line %d: %s", path, error.line, error.text);
  const json_t *events = json_object_get(trace.root, "traceEvents");
  cr_assert(json_is_array(events));
  trace.slices = calloc(json_array_size(events) + 1, sizeof *trace.slices);
  for (size_t i = 0; i < json_array_size(events); i++) {
    const json_t *event = json_array_get(events, i);
    cr_assert_eq(id_in(event, "pid"), id_in(json_array_get(events, 0), "pid"));
    if (strcmp(text_in(event, "ph"), "M") != 0) {
      cr_assert_str_eq(text_in(event, "ph"), "X");
      trace.slices[trace.count++] = read_slice(event);
    }
  }
  for (size_t i = 0; i < json_array_size(events); i++) {
    if (strcmp(text_in(json_array_get(events, i), "ph"), "M") == 0) {
      name_thread(&trace, json_array_get(events, i));
    }
  }
  nest(&trace);
  return trace;
}

void trace_free(struct imported_trace *trace) {
  json_decref(trace->root);
  free(trace->slices);
  *trace = (struct imported_trace){0};
}
