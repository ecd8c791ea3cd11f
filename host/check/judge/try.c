// Hands a case to the judge of its kind.
#include "judge/judge.h"

check_message name_of_case(const group *g, uint32_t index) {
  check_message name = {{0}};
  message_add(&name, "%s", g->summary.name);
  if (g->summary.kind == TN_CHECK_FILE) {
    message_add(&name, "/%s", file_parts[index]);
  } else if (g->summary.kind != TN_CHECK_FOLDER && g->summary.kind != TN_CHECK_LIFECYCLE) {
    message_add(&name, "/%u", index);
  }
  return name;
}

void try_case(session *s, const group *g, uint32_t index) {
  static bool (*const judges[])(session *, const group *, uint32_t) = {
      [TN_CHECK_KERNEL] = judge_generated, [TN_CHECK_NODE] = judge_generated,
      [TN_CHECK_GRAPH] = judge_generated,  [TN_CHECK_FOLDER] = judge_folder,
      [TN_CHECK_DEVICE] = judge_device,    [TN_CHECK_LIFECYCLE] = judge_lifecycle,
      [TN_CHECK_FILE] = judge_file,        [TN_CHECK_DECOMPOSITION] = judge_generated};
  *s->verdict = (verdict){.outcome = TN_CHECK_PASSED};
  set_stage(s, "loading the plugins");
  if (g->obstacle[0]) {
    verdict_skip(s, "%s", g->obstacle);
  } else if (succeeds(s, session_open(s))) {
    judges[g->summary.kind](s, g, index);
  }
  check_message damage;
  if (memory_is_damaged(&s->memory, &damage)) {
    verdict_fail(s, "%s%s", s->verdict->message.chars[0] ? ". It also " : "", damage.chars);
  }
}
