// The folder of -o, which holds all the outputs of one run and none of any other.
//
// The outputs are first written to a private staging folder inside it. Then all the old ones are
// moved out, and only then the new ones in, so not even SIGKILL leaves the two mixed.
#include "output_folder.h"

#include "folders.h"
#include "signals.h"

#include <dirent.h>
#include <draft.h>
#include <stdlib.h>
#include <sys/file.h>
#include <tenon/onnx.h>
#include <tenon/sdk/narrow.h>

#define STAGING_PREFIX ".tenon-outputs-"
// For the types that NumPy lacks. A plain output_N.pb may be a test case's, which must stay.
#define NARROW_ENDING ".narrow.pb"

// Paths end with a slash.
typedef struct staging {
  char *folder;
  char *root;
  char *new_outputs;
  char *old_outputs;
  bool holds_only_copy; // of old outputs, which could not be put back
} staging;

static char *join(const char *folder, const char *name) {
  const bool has_slash = *folder && folder[strlen(folder) - 1] == '/';
  char *path = allocate(strlen(folder) + strlen(name) + sizeof "./", 1);
  sprintf(path, "%s%s%s", *folder ? folder : ".", has_slash ? "" : "/", name);
  return path;
}

bool is_narrow(const tn_tensor *tensor) {
  const tn_dtype dtype = tn_tensor_describe(tensor)->dtype;
  return tn_is_4_bit(dtype) || tn_is_float8(dtype);
}

char *output_folder_path(const char *folder, size_t index, const tn_tensor *tensor) {
  char name[sizeof "output_18446744073709551615" NARROW_ENDING];
  sprintf(name, "output_%zu%s", index, is_narrow(tensor) ? NARROW_ENDING : ".npy");
  return join(folder, name);
}

// Only the very names that a run writes: output_07.npy is somebody else's.
static bool is_output_name(const char *name) {
  if (!name || strncmp(name, "output_", strlen("output_")) != 0) {
    return false;
  }
  const char *number = name + strlen("output_");
  const size_t digits = *number == '0' ? 1 : strspn(number, "0123456789");
  const char *ending = number + digits;
  return digits > 0 && (strcmp(ending, ".npy") == 0 || strcmp(ending, NARROW_ENDING) == 0 ||
                        strcmp(ending, NARROW_ENDING ".data") == 0);
}

tn_status output_folder_check(const char *folder, const used_files *files) {
  folder = *folder ? folder : ".";
  for (const used_file *file = files->first; file; file = file->next) {
    char target[PATH_MAX];
    if (is_output_name(name_in_folder(file->path, folder)) ||
        (realpath(file->path, target) && is_output_name(name_in_folder(target, folder)))) {
      return tn_set_error(TN_CONFLICT, "-o would replace %s, which is %s; name another folder",
                          file->path, file->role);
    }
  }
  return TN_OK;
}

static tn_status cannot_write(const char *path) {
  return tn_set_error(TN_IO_ERROR, "cannot write %s: %s", path, strerror(errno));
}

// The staged file takes the place of one that has the old file's access, and so gets that too.
static tn_status reserve(const char *staged, const char *path) {
  struct stat old;
  if (stat(path, &old) != 0) {
    return TN_OK;
  }
  if (!S_ISREG(old.st_mode)) {
    return tn_set_error(TN_IO_ERROR, "cannot write %s: it exists, and is not a regular file", path);
  }
  const int descriptor = open(staged, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (descriptor < 0) {
    return cannot_write(path);
  }
  const tn_status status = draft_keep_access(descriptor, path) ? TN_OK : cannot_write(path);
  close(descriptor);
  return status;
}

// The user knows the file by its final name.
static tn_status write_staged(tn_tensor *tensor, const char *staged, const char *path) {
  const tn_status status = is_narrow(tensor) ? tn_onnx_write_tensor(tensor, NULL, staged)
                                             : tn_onnx_write_npy(tensor, staged);
  const char *named = status == TN_OK ? NULL : strstr(tn_last_error(), staged);
  return named ? tn_set_error(status, "cannot write %s%s", path, named + strlen(staged)) : status;
}

static tn_status stage_output(const staging *stage, size_t index, tn_tensor *tensor) {
  char *staged = output_folder_path(stage->new_outputs, index, tensor);
  char *path = output_folder_path(stage->folder, index, tensor);
  tn_status status = reserve(staged, path);
  if (status == TN_OK) {
    status = write_staged(tensor, staged, path);
  }
  free(path);
  free(staged);
  return status;
}

static int is_output_entry(const struct dirent *entry) {
  return is_output_name(entry->d_name);
}

// A folder or a device of an output's name is no output, and stays.
static tn_status move_output(const char *from, const char *to, const char *name) {
  char *source = join(from, name);
  char *target = join(to, name);
  struct stat about;
  const bool is_output = stat(source, &about) != 0 || S_ISREG(about.st_mode);
  tn_status status = TN_OK;
  if (is_output && rename(source, target) != 0) {
    status = tn_set_error(TN_IO_ERROR, "cannot move %s: %s", source, strerror(errno));
  }
  free(target);
  free(source);
  return status;
}

static tn_status move_outputs(const char *from, const char *to) {
  struct dirent **entries = NULL;
  const int count = scandir(from, &entries, is_output_entry, versionsort);
  tn_status status = count < 0 ? cannot_write(from) : TN_OK;
  for (int i = 0; i < count; i++) {
    if (status == TN_OK) {
      status = move_output(from, to, entries[i]->d_name);
    }
    free(entries[i]);
  }
  free(entries);
  return status;
}

static tn_status exchange_outputs(staging *stage) {
  tn_status status = move_outputs(stage->folder, stage->old_outputs);
  if (status == TN_OK) {
    status = move_outputs(stage->new_outputs, stage->folder);
    if (status != TN_OK) {
      (void)move_outputs(stage->folder, stage->new_outputs);
    }
  }
  if (status != TN_OK) {
    stage->holds_only_copy = move_outputs(stage->old_outputs, stage->folder) != TN_OK;
  }
  return status;
}

static tn_status stage_and_exchange(staging *stage, tn_tensor *const *tensors, size_t count) {
  TN_TRY(make_folders(stage->new_outputs));
  TN_TRY(make_folders(stage->old_outputs));
  for (size_t i = 0; i < count; i++) {
    TN_TRY(stage_output(stage, i, tensors[i]));
    if (signals_are_pending()) {
      return tn_set_error(TN_FAILED, "interrupted");
    }
  }
  return exchange_outputs(stage);
}

static tn_status save_through_staging(char *folder, tn_tensor *const *tensors, size_t count) {
  staging stage = {.folder = folder, .root = join(folder, STAGING_PREFIX "XXXXXX")};
  if (!mkdtemp(stage.root)) {
    free(stage.root);
    return cannot_write(folder);
  }
  stage.new_outputs = join(stage.root, "new/");
  stage.old_outputs = join(stage.root, "old/");
  const tn_status status = stage_and_exchange(&stage, tensors, count);
  if (!stage.holds_only_copy) {
    remove_folder(stage.root);
  }
  free(stage.old_outputs);
  free(stage.new_outputs);
  free(stage.root);
  return status;
}

// Those of runs that were killed outright. The caller's lock shows that none is still at work.
static void remove_abandoned_staging(DIR *listing, const char *folder) {
  for (const struct dirent *entry = readdir(listing); entry; entry = readdir(listing)) {
    if (strncmp(entry->d_name, STAGING_PREFIX, strlen(STAGING_PREFIX)) == 0) {
      char *path = join(folder, entry->d_name);
      remove_folder(path);
      free(path);
    }
  }
}

static tn_status save_in_turn(char *folder, const used_files *files, tn_tensor *const *tensors,
                              size_t count) {
  TN_TRY(make_folders(folder));
  TN_TRY(output_folder_check(folder, files)); // only now does "new/.." lead anywhere
  DIR *listing = opendir(folder);
  if (!listing) {
    return cannot_write(folder);
  }
  if (flock(dirfd(listing), LOCK_EX) == 0) { // NFS cannot lock a folder
    remove_abandoned_staging(listing, folder);
  }
  signals_defer();
  const tn_status status = save_through_staging(folder, tensors, count);
  signals_resume();
  closedir(listing);
  return status;
}

tn_status output_folder_save(const char *folder, const used_files *files, tn_tensor *const *tensors,
                             size_t count) {
  char *with_slash = join(folder, "");
  const tn_status status = save_in_turn(with_slash, files, tensors, count);
  free(with_slash);
  return status;
}
