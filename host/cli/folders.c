// Makes the folders for the files that the command writes.
#include "folders.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

tn_status make_folders(char *path) {
  for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    if (mkdir(path, 0777) != 0 && errno != EEXIST) {
      return tn_set_error(TN_IO_ERROR, "cannot make the folder %s: %s", path, strerror(errno));
    }
    *slash = '/';
  }
  return TN_OK;
}
