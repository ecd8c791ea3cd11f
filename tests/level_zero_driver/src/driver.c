// The test driver's start and end, its lock, its settings, and how it reports a fault.
#include "driver.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

EXPORT driver_control test_driver_control;
order host_knows;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int exit_status;

int driver_lock(void) {
  return pthread_mutex_lock(&lock);
}

void driver_unlock(const int *unused) {
  (void)unused;
  pthread_mutex_unlock(&lock);
}

void driver_pause(void) {
  pthread_mutex_unlock(&lock);
  usleep(1000);
  pthread_mutex_lock(&lock);
}

void fault(const char *format, ...) {
  char message[512];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  (void)dprintf(STDERR_FILENO, "level_zero_driver: fault: %s\n", message);
  _exit(DRIVER_FAULT_STATUS);
}

void *resized(void *block, size_t size) {
  void *result = realloc(block, size ? size : 1);
  if (!result) {
    fault("the driver itself is out of memory");
  }
  return result;
}

void *copy_of(const void *data, size_t size) {
  return size ? memcpy(resized(NULL, size), data, size) : NULL;
}

bool request_fails(void) {
  return control.fail_at && --control.fail_at == 0;
}

void check_type(const void *structure, ze_structure_type_t wanted) {
  const ze_structure_type_t given = ((const ze_base_desc_t *)structure)->stype;
  if (given != wanted) {
    fault("a structure has stype %#x where %#x is needed", given, wanted);
  }
}

static uint64_t setting(const char *variable, uint64_t otherwise) {
  const char *text = getenv(variable);
  if (!text || !text[0]) {
    return otherwise;
  }
  char *end = NULL;
  const uint64_t value = strtoull(text, &end, 0);
  if (*end) {
    fault("%s must be a number, not '%s'", variable, text);
  }
  return value;
}

static void note_exit_status(int status, void *unused) {
  (void)unused;
  exit_status = status;
}

__attribute__((constructor)) static void load(void) {
#define READ_SETTING(name, variable, value) control.name = setting(variable, value);
  DRIVER_SETTINGS(READ_SETTING)
  on_exit(note_exit_status, NULL);
}

// A program that has failed keeps its own status, whatever it left behind.
__attribute__((destructor)) static void unload(void) {
  if (control.report) {
#define PRINT_COUNTER(name)                                                                        \
  (void)dprintf(STDERR_FILENO, "level_zero_driver: " #name " %" PRIu64 "\n", control.counted.name);
    DRIVER_COUNTERS(PRINT_COUNTER)
  }
  if (exit_status == 0 && living_objects) {
    (void)fflush(NULL);
    objects_report_leaks();
  }
}

static ze_result_t init(ze_init_flags_t flags) {
  LOCKED;
  (void)flags;
  return memory_start() ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_UNINITIALIZED;
}

TABLE(Global, global, .pfnInit = init)
