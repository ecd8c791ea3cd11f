// The SDK's disk cache.
#include "plain_host.h"

#include <criterion/criterion.h>
#include <ftw.h>
#include <sys/wait.h>
#include <tenon/sdk/disk_cache.h>

static char folder[] = "/tmp/tenon-cache-XXXXXX";
static tn_disk_cache cache;

#define KEY(a, b) (const tn_bytes[]){{a, strlen(a)}, {b, strlen(b)}}, 2

static void begin(void) {
  cr_assert_not_null(mkdtemp(folder));
  cr_assert_eq(chdir(folder), 0);
  cr_assert_eq(tn_disk_cache_open(&cache, &plain_host, "acme", folder, 1 << 20), TN_OK);
}

static int remove_item(const char *path, const struct stat *status, int kind, struct FTW *at) {
  (void)status;
  (void)kind;
  (void)at;
  return remove(path);
}

static void end(void) {
  nftw(folder, remove_item, 8, FTW_DEPTH | FTW_PHYS);
}

TestSuite(disk_cache, .init = begin, .fini = end);

static void store(const tn_bytes *key, size_t parts, const char *text) {
  cr_assert_eq(tn_disk_cache_store(&cache, key, parts, text, strlen(text)), TN_OK);
}

static const char *load(const tn_bytes *key, size_t parts) {
  static char text[64];
  size_t size = 0;
  char *value = tn_disk_cache_load(&cache, key, parts, &size);
  (void)snprintf(text, sizeof text, "%.*s", value ? (int)size : 4, value ? value : "miss");
  free(value);
  return text;
}

static const char *path_of(const tn_bytes *key, size_t parts, char *path) {
  tni_cache_entry_path(&cache, key, parts, "", path);
  return path;
}

#define PATH(...) path_of(__VA_ARGS__, (char[TNI_CACHE_PATH_SIZE]){0})

Test(disk_cache, a_value_is_found_under_its_own_key_alone) {
  store(KEY("ab", "c"), "old");
  store(KEY("ab", "c"), "new");
  store(KEY("", ""), "");
  cr_assert_str_eq(load(KEY("ab", "c")), "new");
  cr_assert_str_eq(load(KEY("", "")), "");
  cr_assert_str_eq(load(KEY("a", "bc")), "miss");
  // As if the two keys had one hash.
  cr_assert_eq(rename(PATH(KEY("ab", "c")), PATH(KEY("ab", "d"))), 0);
  cr_assert_str_eq(load(KEY("ab", "d")), "miss");
}

Test(disk_cache, any_changed_byte_and_any_cut_is_a_miss) {
  store(KEY("a", "b"), "value");
  const int file = open(PATH(KEY("a", "b")), O_RDWR);
  const off_t size = lseek(file, 0, SEEK_END);
  for (off_t at = 0; at < size; at++) {
    unsigned char byte = 0;
    cr_assert(pread(file, &byte, 1, at) == 1 && pwrite(file, &(char){(char)~byte}, 1, at) == 1);
    cr_assert_str_eq(load(KEY("a", "b")), "miss");
    cr_assert_eq(pwrite(file, &byte, 1, at), 1);
  }
  cr_assert_str_eq(load(KEY("a", "b")), "value");
  for (off_t length = size; length-- > 0;) {
    cr_assert_eq(ftruncate(file, length), 0);
    cr_assert_str_eq(load(KEY("a", "b")), "miss");
  }
  close(file);
}

static void age(const char *path, time_t seconds) {
  const struct timespec times[2] = {{.tv_sec = seconds}, {.tv_sec = seconds}};
  cr_assert_eq(utimensat(AT_FDCWD, path, times, 0), 0);
}

Test(disk_cache, the_least_recently_used_entry_goes_and_other_files_stay) {
  cache.max_bytes = 100; // two entries of 45 bytes
  close(creat("notes", 0600));
  age("notes", 1);
  store(KEY("k", "1"), "one");
  store(KEY("k", "2"), "two");
  age(PATH(KEY("k", "1")), 10);
  age(PATH(KEY("k", "2")), 20);
  cr_assert_str_eq(load(KEY("k", "1")), "one");
  store(KEY("k", "3"), "six");
  store(KEY("k", "4"), "a value that could never fit, and so must not push out those that do");
  cr_assert_str_eq(load(KEY("k", "1")), "one");
  cr_assert_str_eq(load(KEY("k", "2")), "miss");
  cr_assert_str_eq(load(KEY("k", "3")), "six");
  cr_assert_eq(access("notes", F_OK), 0);
}

// Writes its own value and reads anyone's, which must be whole.
static int compete(char letter) {
  static char value[50000];
  memset(value, letter, sizeof value);
  for (int i = 0; i < 100; i++) {
    size_t size = 0;
    const tn_status status = tn_disk_cache_store(&cache, KEY("k", ""), value, sizeof value);
    char *got = tn_disk_cache_load(&cache, KEY("k", ""), &size);
    const bool whole = got && size == sizeof value && memcmp(got, got + 1, size - 1) == 0;
    free(got);
    if (status != TN_OK || !whole) {
      return 1;
    }
  }
  return 0;
}

Test(disk_cache, processes_that_write_at_once_never_show_a_partial_entry) {
  for (int i = 0; i < 3; i++) {
    if (fork() == 0) {
      _exit(compete((char)('a' + i)));
    }
  }
  for (int i = 0; i < 3; i++) {
    int status = -1;
    wait(&status);
    cr_expect_eq(status, 0);
  }
}

Test(disk_cache, the_default_folder_follows_the_environment) {
  setenv("HOME", folder, 1);
  setenv("XDG_CACHE_HOME", "relative", 1);
  cr_assert_eq(tn_disk_cache_open(&cache, &plain_host, "acme", NULL, 100), TN_OK);
  cr_assert_eq(access(".cache/tenon/acme", W_OK), 0);
  setenv("XDG_CACHE_HOME", folder, 1);
  cr_assert_eq(tn_disk_cache_open(&cache, &plain_host, "acme", "", 100), TN_OK);
  cr_assert_eq(access("tenon/acme", W_OK), 0);
  unsetenv("HOME");
  unsetenv("XDG_CACHE_HOME");
  cr_assert_eq(tn_disk_cache_open(&cache, &plain_host, "acme", NULL, 100), TN_IO_ERROR);
}

Test(disk_cache, a_folder_that_others_may_write_to_turns_it_off) {
  store(KEY("a", "b"), "value");
  chmod(folder, 0777);
  cr_assert_eq(tn_disk_cache_open(&cache, &plain_host, "acme", folder, 100), TN_IO_ERROR);
  cr_assert_not_null(strstr(plain_error, "chmod go-w"));
  store(KEY("a", "b"), "value");
  cr_assert_str_eq(load(KEY("a", "b")), "miss");
}

Test(disk_cache, a_failed_store_says_why) {
  cr_assert_eq(rmdir(folder), 0);
  cr_assert_eq(tn_disk_cache_store(&cache, KEY("a", "b"), "value", 5), TN_IO_ERROR);
  cr_assert_not_null(strstr(plain_error, "No such file"));
}
