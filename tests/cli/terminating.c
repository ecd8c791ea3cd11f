// Preloaded, sends the process SIGTERM in the middle of writing its second .npy file.
#include <signal.h>
#include <unistd.h>

__attribute__((visibility("default"))) int fdatasync(int fildes) {
  static int calls;
  if (++calls == 2) {
    kill(getpid(), SIGTERM);
  }
  return fsync(fildes);
}
