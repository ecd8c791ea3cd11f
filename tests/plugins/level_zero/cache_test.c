// Modules are built on first use, and their native binaries are kept on disk.
#include "gpu.h"

#include <dlfcn.h>
#include <glob.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utime.h>

static char folder[] = "/tmp/tenon-modules-XXXXXX";

static void each_entry(int (*action)(const char *path)) {
  char pattern[sizeof folder + 2];
  glob_t found = {0};
  (void)snprintf(pattern, sizeof pattern, "%s/*", folder);
  (void)glob(pattern, 0, NULL, &found);
  for (size_t i = 0; i < found.gl_pathc; i++) {
    action(found.gl_pathv[i]);
  }
  globfree(&found);
}

static void begin(void) {
  cr_assert_not_null(mkdtemp(folder));
}

static void end(void) {
  each_entry(unlink);
  rmdir(folder);
}

TestSuite(cache, .init = begin, .fini = end);

// Runs two ops of one module in a new runtime, and says whether that had to be compiled.
static bool compiles(const char *backend, const char *setting) {
  start_with(PLUGINS, STRINGS(setting));
  assert_ok(tn_flag_set(runtime, "level_zero.cache_folder", folder));
  const driver_counters before = COUNTED;
  use_gpu(backend);
  cr_assert_eq(COUNTED.spirv_builds + COUNTED.native_builds,
               before.spirv_builds + before.native_builds);
  tn_tensor *x = call_op("Neg", TENSORS(floats(SHAPE(1), VALUES(3))), NO_ATTRS);
  assert_floats(call_op("Mul", TENSORS(x, x), NO_ATTRS), 9);
  const tn_level_zero_stats stats = gpu_stats(backend);
  cr_assert_eq(stats.modules_compiled, COUNTED.spirv_builds - before.spirv_builds);
  cr_assert_eq(stats.modules_from_cache, COUNTED.native_builds - before.native_builds);
  cr_assert_eq(stats.modules_compiled + stats.modules_from_cache, 1);
  stop_gpu();
  return stats.modules_compiled;
}

Test(cache, a_module_is_compiled_once_for_each_device_and_version_of_the_driver) {
  cr_assert(compiles("level_zero", NULL));
  cr_assert_not(compiles("level_zero", NULL));
  cr_assert(compiles("level_zero:1", NULL));
  driver()->version++;
  cr_assert(compiles("level_zero", NULL));
  cr_assert_not(compiles("level_zero", NULL));
}

Test(cache, a_new_compiler_compiles_it_again) {
  char path[sizeof folder + 16];
  char command[4096];
  (void)snprintf(path, sizeof path, "%s/compiler", folder);
  (void)snprintf(command, sizeof command, "cp '%s' %s", COMPILER, path);
  cr_assert(system(command) == 0 && dlopen(path, RTLD_NOW));
  cr_assert(compiles("level_zero", NULL));
  cr_assert_not(compiles("level_zero", NULL));
  driver()->compiler++;
  cr_assert_eq(utime(path, &(struct utimbuf){0}), 0);
  cr_assert(compiles("level_zero", NULL));
}

static int cut_short(const char *path) {
  return truncate(path, 30000);
}

Test(cache, a_damaged_entry_is_replaced) {
  cr_assert(compiles("level_zero", NULL));
  each_entry(cut_short);
  cr_assert(compiles("level_zero", NULL));
  cr_assert_not(compiles("level_zero", NULL));
}

Test(cache, it_can_be_turned_off_and_an_unsafe_folder_only_costs_time) {
  cr_assert(compiles("level_zero", NULL));
  cr_assert(compiles("level_zero", "level_zero.cache_bytes=0"));
  chmod(folder, 0777);
  cr_assert(compiles("level_zero", NULL));
}
