// A cache on disk for what is slow to make, such as compiled kernels. Needs POSIX 2008.
//
// Any number of threads and processes may share a folder. An entry appears whole or not at all,
// holds its full key and a checksum, and is a miss if either is wrong. Put in the key all that the
// value depends on: the source, the options, the device and the driver's version.
#ifndef TENON_SDK_DISK_CACHE_H
#define TENON_SDK_DISK_CACHE_H

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <tenon/sdk/services.h>
#include <unistd.h>

enum { TNI_CACHE_PATH_SIZE = 4096, TNI_CACHE_NAME_SIZE = 64 };

#define TNI_CACHE_PREFIX "tenon-entry-"
#define TNI_CACHE_SEED UINT64_C(0xcbf29ce484222325)

// One part of a key.
typedef struct tn_bytes {
  const void *data;
  size_t size;
} tn_bytes;

// It holds no resource. A zeroed one is off: it misses, and stores nothing.
typedef struct tn_disk_cache {
  const tn_host *host;
  uint64_t max_bytes;
  char folder[TNI_CACHE_PATH_SIZE - TNI_CACHE_NAME_SIZE];
} tn_disk_cache;

// FNV-1a. It guards against accidents; the folder's permissions guard against people.
static inline uint64_t tni_cache_hash(uint64_t hash, const void *data, size_t size) {
  for (size_t i = 0; i < size; i++) {
    hash = (hash ^ ((const unsigned char *)data)[i]) * UINT64_C(0x100000001b3);
  }
  return hash;
}

static inline void tni_cache_make_folders(char *path) {
  for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    (void)mkdir(path, 0700);
    *slash = '/';
  }
  (void)mkdir(path, 0700);
}

// Why the folder cannot be used, or null. Entries are code, so nobody else may be able to add one.
static inline const char *tni_cache_folder_problem(const char *folder) {
  struct stat status;
  if (stat(folder, &status) != 0 || !S_ISDIR(status.st_mode)) {
    return "it is not a folder, and cannot be made";
  }
  if (status.st_uid != geteuid() && status.st_uid != 0) {
    return "it belongs to another user";
  }
  return status.st_mode & (S_IWGRP | S_IWOTH) ? "others may write to it; chmod go-w cures that"
                                              : NULL;
}

// Uses `folder`, or if that is null or empty $XDG_CACHE_HOME/tenon/NAME or ~/.cache/tenon/NAME, and
// makes it. The least recently used entries go when all take more than `max_bytes`. After a failure
// the cache is off, and can still be called.
static inline tn_status tn_disk_cache_open(tn_disk_cache *cache, const tn_host *host,
                                           const char *name, const char *folder,
                                           uint64_t max_bytes) {
  memset(cache, 0, sizeof *cache);
  cache->host = host;
  cache->max_bytes = max_bytes;
  const char *xdg = host->get_env(host, "XDG_CACHE_HOME");
  const char *home = host->get_env(host, "HOME");
  char path[sizeof cache->folder];
  int length = 0;
  if (folder && folder[0]) {
    length = snprintf(path, sizeof path, "%s", folder);
  } else if (xdg && xdg[0] == '/') {
    length = snprintf(path, sizeof path, "%s/tenon/%s", xdg, name);
  } else if (home && home[0] == '/') {
    length = snprintf(path, sizeof path, "%s/.cache/tenon/%s", home, name);
  } else {
    return tn_fail(cache, TN_IO_ERROR, "no cache folder: neither XDG_CACHE_HOME nor HOME is set");
  }
  if (length < 0 || (size_t)length >= sizeof path) {
    return tn_fail(cache, TN_IO_ERROR, "the cache folder's path is too long");
  }
  tni_cache_make_folders(path);
  const char *problem = tni_cache_folder_problem(path);
  if (problem) {
    return tn_fail(cache, TN_IO_ERROR, "cannot cache in %.800s: %s", path, problem);
  }
  memcpy(cache->folder, path, (size_t)length + 1);
  return TN_OK;
}

static inline void tni_cache_entry_path(const tn_disk_cache *cache, const tn_bytes *key,
                                        size_t parts, const char *suffix, char *path) {
  uint64_t hash = TNI_CACHE_SEED;
  for (size_t i = 0; i < parts; i++) {
    hash = tni_cache_hash(hash, &key[i].size, sizeof key[i].size);
    hash = tni_cache_hash(hash, key[i].data, key[i].size);
  }
  (void)snprintf(path, TNI_CACHE_PATH_SIZE, "%s/" TNI_CACHE_PREFIX "%016llx%.8s", cache->folder,
                 (unsigned long long)hash, suffix);
}

// A file is a run of fields, each after its size: the key's parts, the value's checksum, the value.
static inline int tni_cache_write_field(FILE *file, const void *data, uint64_t size) {
  return fwrite(&size, sizeof size, 1, file) == 1 && (!size || fwrite(data, size, 1, file) == 1);
}

// Takes the next field off the front of `rest`.
static inline int tni_cache_read_field(tn_bytes *rest, tn_bytes *field) {
  uint64_t size = 0;
  if (rest->size < sizeof size) {
    return 0;
  }
  memcpy(&size, rest->data, sizeof size);
  if (size > rest->size - sizeof size) {
    return 0;
  }
  field->data = (const char *)rest->data + sizeof size;
  field->size = (size_t)size;
  rest->data = (const char *)field->data + size;
  rest->size -= sizeof size + size;
  return 1;
}

static inline int tni_cache_parse(tn_bytes rest, const tn_bytes *key, size_t parts,
                                  tn_bytes *value) {
  tn_bytes field;
  for (size_t i = 0; i < parts; i++) {
    if (!tni_cache_read_field(&rest, &field) || field.size != key[i].size ||
        (field.size && memcmp(field.data, key[i].data, field.size) != 0)) {
      return 0;
    }
  }
  if (!tni_cache_read_field(&rest, &field) || !tni_cache_read_field(&rest, value) || rest.size) {
    return 0;
  }
  const uint64_t checksum = tni_cache_hash(TNI_CACHE_SEED, value->data, value->size);
  return field.size == sizeof checksum && memcmp(field.data, &checksum, sizeof checksum) == 0;
}

// The value of that key, to be freed with tn_free, or null for a miss.
static inline void *tn_disk_cache_load(const tn_disk_cache *cache, const tn_bytes *key,
                                       size_t parts, size_t *out_size) {
  char path[TNI_CACHE_PATH_SIZE];
  tni_cache_entry_path(cache, key, parts, "", path);
  FILE *file = cache->folder[0] ? fopen(path, "rbe") : NULL;
  if (!file) {
    return NULL;
  }
  struct stat status;
  void *contents = NULL;
  tn_bytes whole = {NULL, 0};
  if (fstat(fileno(file), &status) == 0 && (uint64_t)status.st_size <= cache->max_bytes) {
    whole.size = (size_t)status.st_size;
    whole.data = contents = cache->host->allocate(cache->host, whole.size + 1);
  }
  tn_bytes value;
  if (contents && fread(contents, 1, whole.size, file) == whole.size &&
      tni_cache_parse(whole, key, parts, &value)) {
    memmove(contents, value.data, value.size);
    *out_size = value.size;
    (void)futimens(fileno(file), NULL);
  } else if (contents) {
    tn_free(cache->host, contents);
    contents = NULL;
  }
  (void)fclose(file);
  return contents;
}

// Removes the least recently used entry if all take too much, and says whether it did. What a
// writer that died left behind has the same prefix, and so goes in its turn.
static inline int tni_cache_evict_one(const tn_disk_cache *cache, DIR *folder) {
  char oldest[TNI_CACHE_NAME_SIZE] = "";
  int64_t oldest_time = INT64_MAX;
  uint64_t total = 0;
  rewinddir(folder);
  for (const struct dirent *item = readdir(folder); item; item = readdir(folder)) {
    struct stat status;
    const size_t length = strlen(item->d_name);
    if (strncmp(item->d_name, TNI_CACHE_PREFIX, strlen(TNI_CACHE_PREFIX)) != 0 ||
        length >= sizeof oldest ||
        fstatat(dirfd(folder), item->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0) {
      continue;
    }
    total += (uint64_t)status.st_size;
    const int64_t used = (int64_t)status.st_mtim.tv_sec * 1000000 + status.st_mtim.tv_nsec / 1000;
    if (used < oldest_time) {
      oldest_time = used;
      memcpy(oldest, item->d_name, length + 1);
    }
  }
  return total > cache->max_bytes && unlinkat(dirfd(folder), oldest, 0) == 0;
}

// Takes over the descriptor.
static inline int tni_cache_write(int descriptor, const tn_bytes *key, size_t parts,
                                  const void *value, size_t size) {
  FILE *file = fdopen(descriptor, "wb");
  if (!file) {
    (void)close(descriptor);
    return 0;
  }
  const uint64_t checksum = tni_cache_hash(TNI_CACHE_SEED, value, size);
  int written = 1;
  for (size_t i = 0; i < parts; i++) {
    written = written && tni_cache_write_field(file, key[i].data, key[i].size);
  }
  written = written && tni_cache_write_field(file, &checksum, sizeof checksum) &&
            tni_cache_write_field(file, value, size);
  return fclose(file) == 0 && written;
}

// Stores a value, in place of any that the key had. One that could never fit is left out.
static inline tn_status tn_disk_cache_store(const tn_disk_cache *cache, const tn_bytes *key,
                                            size_t parts, const void *value, size_t size) {
  uint64_t file_size = size + (parts + 3) * sizeof(uint64_t);
  for (size_t i = 0; i < parts; i++) {
    file_size += key[i].size;
  }
  if (!cache->folder[0] || file_size > cache->max_bytes) {
    return TN_OK;
  }
  char path[TNI_CACHE_PATH_SIZE];
  char draft[TNI_CACHE_PATH_SIZE];
  tni_cache_entry_path(cache, key, parts, "", path);
  tni_cache_entry_path(cache, key, parts, ".XXXXXX", draft);
  const int descriptor = mkstemp(draft);
  if (descriptor < 0 || !tni_cache_write(descriptor, key, parts, value, size) ||
      rename(draft, path) != 0) {
    const int cause = errno;
    if (descriptor >= 0) {
      (void)unlink(draft);
    }
    return tn_fail(cache, TN_IO_ERROR, "cannot write %.800s: %s", path, strerror(cause));
  }
  DIR *folder = opendir(cache->folder);
  if (folder) {
    while (tni_cache_evict_one(cache, folder)) {
    }
    (void)closedir(folder);
  }
  return TN_OK;
}

#endif
