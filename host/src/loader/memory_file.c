// Makes files in memory, and compares files.
#include "loader/memory_file.h"

#include "base/util.h"

#include <descriptor.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

// Since Linux 6.3. It forbids only running the file as a program, and every setting of
// vm.memfd_noexec allows it.
#ifndef MFD_NOEXEC_SEAL
#define MFD_NOEXEC_SEAL 0x8U
#endif

// The limit on the size of files counts for these too, and passing it kills the process.
static int create(const char *name, uint64_t size) {
  struct rlimit limit;
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur <= size) {
    return -1;
  }
  char short_name[200];
  (void)snprintf(short_name, sizeof short_name, "%s", name);
  int descriptor = memfd_create(short_name, MFD_CLOEXEC | MFD_ALLOW_SEALING | MFD_NOEXEC_SEAL);
  if (descriptor < 0 && errno == EINVAL) {
    descriptor = memfd_create(short_name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
  }
  return descriptor_lift(descriptor);
}

int memory_file_of_bytes(const char *name, const void *bytes, size_t size) {
  int descriptor = create(name, size);
  for (size_t done = 0; descriptor >= 0 && done < size;) {
    const ssize_t written = write(descriptor, (const char *)bytes + done, size - done);
    if (written > 0) {
      done += (size_t)written;
    } else if (errno != EINTR) {
      descriptor_close(&descriptor);
    }
  }
  return descriptor;
}

// A file that shrinks meanwhile gives a short copy, which whoever reads it finds cut.
int memory_file_of_file(const char *name, int source) {
  struct stat status;
  int descriptor = fstat(source, &status) == 0 ? create(name, (uint64_t)status.st_size) : -1;
  for (off_t offset = 0; descriptor >= 0 && offset < status.st_size;) {
    const ssize_t sent = sendfile(descriptor, source, &offset, (size_t)(status.st_size - offset));
    if (sent == 0) {
      break;
    }
    if (sent < 0 && errno != EINTR) {
      descriptor_close(&descriptor);
    }
  }
  return descriptor;
}

bool memory_file_seal(int descriptor) {
  return fcntl(descriptor, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE) == 0;
}

enum { PIECE = 8192 };

// Less than a piece only at the end of the file; -1 on failure.
static ssize_t read_piece(int descriptor, char *piece, off_t offset) {
  ssize_t size = 0;
  for (ssize_t got = 1; got != 0 && size < PIECE;) {
    got = pread(descriptor, piece + size, (size_t)(PIECE - size), offset + size);
    if (got < 0 && errno != EINTR) {
      return -1;
    }
    size += got > 0 ? got : 0;
  }
  return size;
}

bool have_same_bytes(int first, int second) {
  char left[PIECE];
  char right[PIECE];
  ssize_t got = PIECE;
  for (off_t at = 0; got == PIECE; at += got) {
    got = read_piece(first, left, at);
    if (got < 0 || read_piece(second, right, at) != got || memcmp(left, right, (size_t)got) != 0) {
      return false;
    }
  }
  return true;
}

uint64_t hash_of_file(const char *path) {
  char piece[PIECE];
  int descriptor = descriptor_lift(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  uint64_t hash = 0;
  ssize_t got = PIECE;
  for (off_t at = 0; got == PIECE; at += got) {
    got = read_piece(descriptor, piece, at);
    hash = got < 0 ? 0 : hash_bytes(hash_mix(hash, (uint64_t)got), piece, (size_t)got);
  }
  descriptor_close(&descriptor);
  return hash;
}
