// The few services of a host that the SDK's pool and disk cache use, over the C library.
#ifndef TESTS_SDK_PLAIN_HOST_H
#define TESTS_SDK_PLAIN_HOST_H

#include <stdlib.h>
#include <tenon/plugin.h>

static _Thread_local char plain_error[TNI_MESSAGE_SIZE];

static tn_status plain_fail(const tn_host *host, tn_status status, const char *message) {
  (void)host;
  (void)snprintf(plain_error, sizeof plain_error, "%s", message);
  return status;
}

static void *plain_allocate(const tn_host *host, uint64_t bytes) {
  (void)host;
  return malloc(bytes);
}

static void plain_free(const tn_host *host, void *memory) {
  (void)host;
  free(memory);
}

static const char *plain_get_env(const tn_host *host, const char *name) {
  (void)host;
  return getenv(name);
}

static const tn_host plain_host = {.size = sizeof(tn_host),
                                   .fail = plain_fail,
                                   .allocate = plain_allocate,
                                   .free = plain_free,
                                   .get_env = plain_get_env};

#endif
