// A working directory of a test's own, and files in it.
#include "onnx/scratch.h"

#include <dirent.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static char scratch[] = BUILD_DIR "/tests/scratch-XXXXXX";

void enter_scratch(void) {
  umask(022);
  cr_assert_not_null(mkdtemp(scratch));
  cr_assert_eq(chdir(scratch), 0);
  start_reference();
}

void leave_scratch(void) {
  stop();
  shell("cd / && rm -rf '%s'", scratch);
}

void write_file(const char *path, const void *data, size_t bytes) {
  FILE *file = fopen(path, "wb");
  cr_assert_not_null(file, "cannot write %s", path);
  cr_assert_eq(fwrite(data, 1, bytes, file), bytes);
  cr_assert_eq(fclose(file), 0);
}

char *read_file(const char *path, size_t *out_bytes) {
  struct stat about;
  cr_assert_eq(stat(path, &about), 0, "there is no %s", path);
  void *data = NULL;
  assert_ok(
      tn_tensor_map(tensor_of(TN_UINT8, SHAPE(about.st_size + 1), NULL), TN_ACCESS_WRITE, &data));
  FILE *file = fopen(path, "rb");
  cr_assert_not_null(file);
  cr_assert_eq(fread(data, 1, about.st_size, file), (size_t)about.st_size);
  fclose(file);
  if (out_bytes) {
    *out_bytes = about.st_size;
  }
  return data;
}

int count_files(const char *folder) {
  DIR *listing = opendir(folder);
  int count = 0;
  for (const struct dirent *entry; listing && (entry = readdir(listing));) {
    count += strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
  }
  if (listing) {
    closedir(listing);
  }
  return count;
}

int shell(const char *format, ...) {
  char command[4096];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(command, sizeof command, format, arguments);
  va_end(arguments);
  const int status = system(command);
  cr_assert(WIFEXITED(status) && WEXITSTATUS(status) < 128, "this crashed: %s", command);
  return WEXITSTATUS(status);
}
