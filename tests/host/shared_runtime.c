// The runtime that a whole process shares.
#include "host/helpers.h"

static tn_status share(const char *const *plugins, const char *const *settings,
                       tn_runtime **out_runtime) {
  const tn_runtime_options options = {.size = sizeof options,
                                      .flags = TN_RUNTIME_SHARED | TN_RUNTIME_NO_DISCOVERY,
                                      .plugins = plugins,
                                      .settings = settings};
  return tn_runtime_create(&options, out_runtime);
}

Test(shared_runtime, gains_each_owners_plugins_and_settings_and_ends_with_the_last) {
  tn_runtime *first = NULL;
  tn_runtime *second = NULL;
  uint32_t threads = 0;
  assert_ok(share(STRINGS(BUNDLED("reference")), NULL, &first));
  assert_ok(share(STRINGS(TOY), STRINGS("cpu.threads=7"), &second));
  cr_assert_eq(first, second);
  tn_runtime_release(second);
  assert_ok(tn_backend_start(first, "toy"));
  assert_ok(tn_context_create(first, &context));
  assert_ok(tn_context_get_threads(context, &threads));
  cr_assert_eq(threads, 7);
  tn_context_release(context);
  tn_runtime_release(first);

  assert_ok(share(NULL, NULL, &first));
  assert_fails(tn_backend_start(first, "toy"), TN_NOT_FOUND, "toy");
  tn_runtime_release(first);
}

Test(shared_runtime, serves_on_when_another_cannot_join) {
  tn_runtime *first = NULL;
  tn_runtime *second = NULL;
  assert_ok(share(STRINGS(TOY), NULL, &first));
  assert_fails(share(STRINGS("absent.so"), NULL, &second), TN_NOT_FOUND, "absent.so");
  assert_fails(share(NULL, STRINGS("cpu.threads"), &second), TN_INVALID_ARGUMENT, "NAME=VALUE");
  assert_ok(tn_backend_start(first, "toy"));
  tn_runtime_release(first);
}
