// Gathers the places that a plugin and its libraries lead to.
#include "loader/privacy.h"

#include "loader/folder.h"
#include "loader/image.h"
#include "loader/run_path.h"

#include <limits.h>

static void add(struct privacy *privacy, const char *paths) {
  if (*paths) {
    privacy->paths =
        arena_format(privacy->arena, "%s%s%s", privacy->paths, *privacy->paths ? ":" : "", paths);
  }
}

void privacy_extend(struct privacy *privacy, const struct object *object, const char *folder) {
  bool is_inherited = false;
  add(privacy, run_path_spell(privacy->arena, object_run_path(object, &is_inherited),
                              (const char *[]){folder, NULL}, false));
  const char *name = NULL;
  for (size_t i = 0; (name = object_needed(object, i)); i++) {
    if (strchr(name, '/')) {
      add(privacy, spell_origin(privacy->arena, name, folder));
    }
  }
}

static bool is_same_folder(const char *a, const char *b) {
  struct stat first;
  struct stat second;
  return stat(a, &first) == 0 && stat(b, &second) == 0 && same_file(&first, &second);
}

// The linker may spell a folder in another way than a run path does.
static bool leads_to(const struct privacy *privacy, const char *folder) {
  bool found = is_same_folder(privacy->folder, folder);
  for (const char *at = privacy->paths; *at; at += *at == ':') {
    const size_t length = strcspn(at, ":");
    found = found || is_same_folder(arena_format(privacy->arena, "%.*s", (int)length, at), folder);
    at += length;
  }
  return found;
}

bool privacy_covers(const struct privacy *privacy, const char *path) {
  const char *folder = folder_of(privacy->arena, path);
  if (!run_path_has(privacy->paths, path) && !leads_to(privacy, folder)) {
    return false;
  }
  // What lies beside libtenon is the installation's, which a package manager never writes over.
  char installation[PATH_MAX];
  return !bundled_path("..", installation, sizeof installation) ||
         !is_same_folder(folder, installation);
}
