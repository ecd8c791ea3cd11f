// Asks the dynamic linker where each user of libtenon would have found it.
#include "loader/installations.h"

#include "loader/folder.h"
#include "loader/objects.h"
#include "loader/run_path.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#define LIBRARY "libtenon.so.1"

enum { MOST_USERS = 32 };

struct users {
  struct arena *arena;
  uintptr_t caller;
  const char *names[MOST_USERS]; // "" for the program
  size_t count;
};

static bool note_user(const struct object *object, void *data) {
  struct users *users = data;
  if (object_needs(object, LIBRARY)) {
    const size_t place = span_has(object->span, users->caller) ? 0 : users->count;
    users->names[users->count++] = users->names[place];
    users->names[place] = arena_string(users->arena, object->name);
  }
  return users->count < MOST_USERS;
}

static const char *plugins_beside(struct arena *arena, const char *folder) {
  char library[PATH_MAX];
  if (!realpath(arena_format(arena, "%s/" LIBRARY, folder), library)) {
    return NULL;
  }
  *strrchr(library, '/') = '\0';
  return arena_format(arena, "%s/tenon/plugins", library);
}

static const char *search(struct arena *arena, void *user) {
  const Dl_serinfo *path = search_path_of(arena, user);
  if (!path) {
    return NULL;
  }
  const Dl_serpath *folders = path->dls_serpath;
  for (unsigned i = 0; i < path->dls_cnt; i++) {
    // The working directory is never searched for plugins.
    const char *found =
        folders[i].dls_name[0] == '/' ? plugins_beside(arena, folders[i].dls_name) : NULL;
    if (found) {
      return found;
    }
  }
  return plugins_beside(arena, "/usr/local/lib"); // which the linker knows only from its cache
}

tn_status installations_list(const void *caller, struct arena *arena, const char ***out_folders) {
  struct users users = {.arena = arena, .caller = (uintptr_t)caller};
  objects_visit(note_user, &users);
  const char **next = *out_folders = ARENA_NEW(arena, const char *, users.count + 2);
  TN_TRY(arena_status(arena));
  for (size_t i = 0; i < users.count; i++) {
    void *user = dlopen(*users.names[i] ? users.names[i] : NULL, RTLD_LAZY | RTLD_NOLOAD);
    if (user) {
      *next = search(arena, user);
      next += *next && access(*next, F_OK) == 0;
      (void)dlclose(user);
    }
  }
  char own[PATH_MAX];
  *next = bundled_path("plugins", own, sizeof own) ? arena_string(arena, own) : NULL;
  return arena_status(arena);
}

tn_status installation_list_local(const char *bundled, struct arena *arena,
                                  const char *out_folders[LOCAL_FOLDERS + 1]) {
  *out_folders = NULL;
  if (strncmp(bundled, "/usr/lib", strlen("/usr/lib")) != 0) {
    return TN_OK;
  }
  // These differ where libraries lie in lib64, or in a folder for their architecture.
  const char *const folders[LOCAL_FOLDERS] = {
      arena_format(arena, "/usr/local%s", bundled + strlen("/usr")),
      "/usr/local/lib/tenon/plugins"};
  TN_TRY(arena_status(arena));
  for (size_t i = 0; i < LOCAL_FOLDERS; i++) {
    if (access(folders[i], F_OK) == 0) {
      *out_folders++ = folders[i];
    }
  }
  *out_folders = NULL;
  return TN_OK;
}
