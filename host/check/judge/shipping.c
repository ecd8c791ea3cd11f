// Judges a plugin's file as something to ship. Its code is never run.
#include "judge/judge.h"
#include <string.h>

const char *const file_parts[] = {"exports", "libraries", "run_path", "glibc", NULL};

// Some linkers define these in every file.
static bool is_expected(const char *symbol) {
  static const char *const expected[] = {TN_ENTRY_SYMBOL, TN_ENTRY_VERSION, "_init",      "_fini",
                                         "_edata",        "_end",           "__bss_start"};
  for (uint32_t i = 0; i < COUNT(expected); i++) {
    if (strcmp(symbol, expected[i]) == 0) {
      return true;
    }
  }
  return false;
}

static bool exports_only_the_entry(session *s, const tn_file_info *file) {
  enum { MOST_SHOWN = 5 };
  check_message shown = {{0}};
  size_t strays = 0;
  for (const char *const *symbol = file->exports; *symbol; symbol++) {
    if (!is_expected(*symbol) && strays++ < MOST_SHOWN) {
      message_add(&shown, "%s%.100s", strays > 1 ? ", " : "", *symbol);
    }
  }
  return strays == 0 ||
         verdict_fail(
             s,
             "exports %zu stray symbol%s (%s%s), which another library's could replace: build "
             "with -fvisibility=hidden or tenon_add_plugin()",
             strays, strays > 1 ? "s" : "", shown.chars, strays > MOST_SHOWN ? ", ..." : "");
}

static bool does_not_link_the_host(session *s, const tn_file_info *file) {
  for (const char *const *library = file->needed; *library; library++) {
    const char *slash = strrchr(*library, '/');
    const char *name = slash ? slash + 1 : *library;
    if (strstr(name, "libtenon.so") == name || strstr(name, "libtenon-onnx.so") == name) {
      return verdict_fail(
          s,
          "links %s, but a plugin gets all that it needs from the host's tables: link "
          "Tenon::sdk instead",
          name);
    }
    if (slash && (*library)[0] != '$') {
      return verdict_fail(s, "needs a library by its path, %s: give that library a SONAME",
                          *library);
    }
  }
  return true;
}

static bool run_path_moves_with_it(session *s, const tn_file_info *file) {
  for (const char *entry = file->run_path; *entry;) {
    const size_t length = strcspn(entry, ":");
    if (length > 0 && strncmp(entry, "$ORIGIN", 7) != 0 && strncmp(entry, "${ORIGIN}", 9) != 0) {
      return verdict_fail(
          s,
          "has the %s run path %.*s, which will not be there on another machine: start "
          "it with $ORIGIN",
          entry[0] == '/' ? "absolute" : "relative", (int)length, entry);
    }
    entry += length + (entry[length] == ':');
  }
  return true;
}

static bool glibc_is_old_enough(session *s, const tn_file_info *file) {
  const char *version = file->glibc + strcspn(file->glibc, "0123456789");
  if (!version[0]) {
    return true;
  }
  if (s->options->glibc && strverscmp(version, s->options->glibc) > 0) {
    return verdict_fail(s, "needs glibc %s, which is newer than %s: build it on an older system",
                        version, s->options->glibc);
  }
  message_add(&s->verdict->message, "needs glibc %s or later", version);
  return true;
}

bool judge_file(session *s, const group *g, uint32_t index) {
  static bool (*const tests[])(session *, const tn_file_info *) = {
      exports_only_the_entry, does_not_link_the_host, run_path_moves_with_it, glibc_is_old_enough};
  tn_list *list = NULL;
  message_add(&s->verdict->description, "%s: %s", g->path, file_parts[index]);
  set_stage(s, "reading the file");
  const bool passed =
      succeeds(s, tn_plugin_inspect(g->path, &list)) && tests[index](s, tn_list_at(list, 0));
  tn_list_release(list);
  return passed;
}
