// Describes a plugin's file to the application.
#include "base/list.h"
#include "loader/image.h"

#include <tenon/plugins.h>

static tn_status describe(tn_list *list, const char *path) {
  struct image image;
  tn_status status = image_open(&image, &list->arena, path, true);
  if (status == TN_OK && !image.file.note) {
    status = plugin_file_check(&image.file);
  }
  image_close(&image);
  if (status != TN_OK) {
    return fail_within(status, "cannot inspect %s", path);
  }
  const struct elf_file *file = &image.file;
  list_add(list, &(tn_file_info){.size = sizeof(tn_file_info),
                                 .name = note_value(file, "name"),
                                 .version = note_value(file, "version"),
                                 .abi = note_value(file, "abi"),
                                 .needs_abi = note_value(file, "needs_abi"),
                                 .cpu = note_value(file, "cpu"),
                                 .machine = file->machine,
                                 .entry_version = or_empty(file->entry_version),
                                 .run_path = file->run_path,
                                 .glibc = file->glibc,
                                 .problem = list_string(
                                     list, plugin_file_check(file) == TN_OK ? "" : tn_last_error()),
                                 .note = file->note,
                                 .needed = file->needed,
                                 .exports = file->exports});
  return TN_OK;
}

tn_status tn_plugin_inspect(const char *path, tn_list **out_list) {
  REQUIRE(path && out_list);
  tn_platform platform;
  tn_list *list = NULL;
  TN_TRY(platform_init(&platform, NULL));
  TN_TRY(list_create(&platform, &list));
  return list_finish(list, describe(list, path), out_list);
}
