// Judges a plugin's file by its note, before any of its code runs.
#include "loader/elf_file.h"
#include "registry/catalog.h"

#include <cpuinfo.h>
#include <stdlib.h>

static bool parse_version(const char *text, unsigned long *major, unsigned long *minor) {
  char *end = NULL;
  *major = strtoul(text, &end, 10);
  if (end == text || *end != '.') {
    return false;
  }
  text = end + 1;
  *minor = strtoul(text, &end, 10);
  return end != text && !*end;
}

static tn_status check_abi(const struct elf_file *file) {
  const char *built = note_value(file, "abi");
  const char *needs = note_value(file, "needs_abi");
  unsigned long major = 0;
  unsigned long minor = 0;
  bool readable = parse_version(built, &major, &minor);
  minor = 0;
  readable = readable && (!*needs || parse_version(needs, &major, &minor));
  if (!readable) {
    return fail(TN_BAD_PLUGIN, "its note has no ABI version that can be read");
  }
  if (major != TN_ABI_MAJOR || minor > TN_ABI_MINOR) {
    return fail(TN_BAD_PLUGIN, "it needs ABI %lu.%lu, and this host has %d.%d", major, minor,
                TN_ABI_MAJOR, TN_ABI_MINOR);
  }
  return TN_OK;
}

static tn_status check_cpu(const char *needed) {
  char features[CPUINFO_LINE_SIZE];
  needed += strspn(needed, " ,");
  if (*needed) {
    cpuinfo_read_features(features);
  }
  for (; *needed; needed += strspn(needed, " ,")) {
    const size_t length = strcspn(needed, " ,");
    if (!cpuinfo_has_feature(features, needed, length)) {
      return fail(TN_BAD_PLUGIN, "it needs %.*s, which this CPU lacks", (int)length, needed);
    }
    needed += length;
  }
  return TN_OK;
}

tn_status plugin_file_check(const struct elf_file *file) {
  if (!file->native) {
    return fail(TN_BAD_PLUGIN, "it is for another architecture: %s", file->machine);
  }
  if (!file->note) {
    return fail(TN_BAD_PLUGIN, "it is not a Tenon plugin: it has no Tenon note");
  }
  if (check_name("the plugin in its note", note_value(file, "name"), "_-") != TN_OK) {
    return TN_BAD_PLUGIN;
  }
  TN_TRY(check_abi(file));
  TN_TRY(check_cpu(note_value(file, "cpu")));
  if (!file->entry_version) {
    return fail(TN_BAD_PLUGIN, "it does not itself export " TN_ENTRY_SYMBOL);
  }
  if (*file->entry_version && strcmp(file->entry_version, TN_ENTRY_VERSION) != 0) {
    return fail(TN_BAD_PLUGIN, "its entry symbol has the version %s, and this host needs %s",
                file->entry_version, TN_ENTRY_VERSION);
  }
  return TN_OK;
}

tn_status blame_newer_abi(const struct elf_file *file, tn_status status) {
  unsigned long major = 0;
  unsigned long minor = 0;
  if (!parse_version(note_value(file, "abi"), &major, &minor) ||
      (major == TN_ABI_MAJOR && minor <= TN_ABI_MINOR)) {
    return status;
  }
  return fail(status, "%s; it was built for ABI %lu.%lu, and this host has %d.%d", tn_last_error(),
              major, minor, TN_ABI_MAJOR, TN_ABI_MINOR);
}
