// A verdict lists what it tested as words "backend/op", each with a space on both sides.
#include "judge/tested.h"

static check_message word_for(const char *backend, const char *op) {
  check_message word = {{0}};
  message_add(&word, " %.*s/%s ", (int)strcspn(backend, ":"), backend, op);
  return word;
}

void tested_add(check_message *list, const char *backend, const char *op) {
  const check_message word = word_for(backend, op);
  if (!strstr(list->chars, word.chars)) {
    message_add(list, "%s", word.chars);
  }
}

void tested_note(group *groups, size_t count, const group *g, const verdict *v) {
  check_message list = v->tested;
  if (g->summary.kind < TN_CHECK_FOLDER) {
    tested_add(&list, g->summary.kind == TN_CHECK_KERNEL ? g->backend : "", g->subject);
  }
  for (group *each = groups; each < groups + count; each++) {
    if (each->must_be_tested) {
      // Without its space, the word for no backend is found behind any.
      const check_message word = word_for(each->backend, each->subject);
      each->must_be_tested = !strstr(list.chars, word.chars + (each->backend[0] ? 0 : 1));
    }
  }
}

static bool is_named_already(const group *groups, const group *g) {
  for (const group *earlier = groups; earlier < g; earlier++) {
    if (earlier->must_be_tested && strcmp(earlier->subject, g->subject) == 0 &&
        (!g->backend[0] || strcmp(earlier->backend, g->backend) == 0)) {
      return true;
    }
  }
  return false;
}

bool tested_find_missing(const group *groups, size_t count, check_message *out_problem) {
  enum { MOST_NAMED = 6 };
  const char *plugin = NULL;
  uint32_t missing = 0;
  for (const group *g = groups; g < groups + count; g++) {
    if (!g->must_be_tested || is_named_already(groups, g) || missing++ >= MOST_NAMED) {
      continue;
    }
    message_add(out_problem, "%s%s", plugin ? ", " : "nothing tested ", g->subject);
    if (g->backend[0]) {
      message_add(out_problem, " on '%s'", g->backend);
    }
    plugin = g->plugin;
  }
  if (missing > MOST_NAMED) {
    message_add(out_problem, ", and %u more", missing - MOST_NAMED);
  }
  if (plugin) {
    message_add(out_problem,
                ". Ship a case in %s.cases/, give an op of your own a host kernel or a "
                "decomposition to compare with, or choose the cases with --case or --onnx",
                plugin);
  }
  return plugin != NULL;
}
