// Spells out and searches run paths.
#include "loader/run_path.h"

#include <unistd.h>

const char *folder_of(struct arena *arena, const char *path) {
  const char *slash = strrchr(path, '/');
  return slash && slash != path ? arena_format(arena, "%.*s", (int)(slash - path), path) : "/";
}

const char *spell_origin(struct arena *arena, const char *text, const char *folder) {
  static const char *const spellings[] = {"$ORIGIN", "${ORIGIN}"};
  for (size_t i = 0; i < COUNT(spellings); i++) {
    const char *found = strstr(text, spellings[i]);
    if (found) {
      return arena_format(arena, "%.*s%s%s", (int)(found - text), text, folder,
                          found + strlen(spellings[i]));
    }
  }
  return text;
}

// The linker remembers for good that a folder was missing, so it must not hear of one too early.
static const char *append(struct arena *arena, const char *run_path, const char *entry) {
  if (!strchr(entry, '$') && access(entry, F_OK) != 0) {
    return run_path;
  }
  return arena_format(arena, "%s%s%s", run_path, *run_path ? ":" : "", entry);
}

const char *run_path_spell(struct arena *arena, const char *run_path, const char *const *folders,
                           bool origin_only) {
  const char *spelled = "";
  for (const char *at = run_path; *at; at += *at == ':') {
    const char *entry = arena_format(arena, "%.*s", (int)strcspn(at, ":"), at);
    at += strcspn(at, ":");
    if (spell_origin(arena, entry, "") == entry) {
      spelled = origin_only ? spelled : append(arena, spelled, entry);
      continue;
    }
    for (const char *const *folder = folders; *folder; folder++) {
      spelled = append(arena, spelled, spell_origin(arena, entry, *folder));
    }
  }
  return spelled;
}

const char *run_path_find(struct arena *arena, const char *run_path, const char *name) {
  for (const char *at = run_path; *at; at += *at == ':') {
    const char *path = arena_format(arena, "%.*s/%s", (int)strcspn(at, ":"), at, name);
    if (access(path, F_OK) == 0) {
      return path;
    }
    at += strcspn(at, ":");
  }
  return NULL;
}

bool run_path_has(const char *run_path, const char *path) {
  for (const char *at = run_path; *at; at += *at == ':') {
    size_t length = strcspn(at, ":$"); // what the linker spells out itself is taken as it comes
    const bool is_open = at[length] == '$';
    while (length > 1 && at[length - 1] == '/') {
      length--;
    }
    if (length != 0 && strncmp(at, path, length) == 0 &&
        (is_open || path[length] == '/' || !path[length])) {
      return true;
    }
    at += strcspn(at, ":");
  }
  return false;
}

const Dl_serinfo *search_path_of(struct arena *arena, void *handle) {
  Dl_serinfo sizes;
  Dl_serinfo *path = handle && dlinfo(handle, RTLD_DI_SERINFOSIZE, &sizes) == 0
                         ? arena_new(arena, sizes.dls_size, 1)
                         : NULL;
  if (path) {
    path->dls_size = sizes.dls_size;
    path->dls_cnt = sizes.dls_cnt;
  }
  return path && dlinfo(handle, RTLD_DI_SERINFO, path) == 0 ? path : NULL;
}
