// What the C tests share: a runtime with a context, small tensors, and assertions on statuses.
#ifndef TESTS_SUPPORT_H
#define TESTS_SUPPORT_H

#include <criterion/criterion.h>
#include <string.h>
#include <tenon/plugin.h>
#include <tenon/tenon.h>

#define FIXTURE(name) FIXTURE_DIR "/" name ".so"
#define BUNDLED(name) BUILD_DIR "/lib/tenon/plugins/" name ".so"

// Lists, as two arguments or one: floats(SHAPE(2, 3), VALUES(1, 2, 3, 4, 5, 6)).
#define SHAPE(...) TN_COUNT(((const int64_t[]){__VA_ARGS__})), ((const int64_t[]){__VA_ARGS__})
#define TENSORS(...) ((tn_tensor *[]){__VA_ARGS__}), TN_COUNT(((tn_tensor *[]){__VA_ARGS__}))
#define ATTRS(...) ((const tn_attr[]){__VA_ARGS__}), TN_COUNT(((const tn_attr[]){__VA_ARGS__}))
#define VALUES(...) ((const float[]){__VA_ARGS__})
#define STRINGS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define NO_ATTRS NULL, 0

#define assert_ok(expression) check_status(expression, TN_OK, "", __FILE__, __LINE__)
// The call must fail with that status, and with a message that contains `text`.
#define assert_fails(expression, status, text)                                                     \
  check_status(expression, status, text, __FILE__, __LINE__)
// The tensor must hold exactly these float32 values.
#define assert_floats(tensor, ...)                                                                 \
  check_floats(tensor, VALUES(__VA_ARGS__), TN_COUNT(VALUES(__VA_ARGS__)), __FILE__, __LINE__)
#define assert_contains(text, part)                                                                \
  cr_assert_not_null(strstr(text, part), "'%s' lacks '%s'", text, part)

void check_status(tn_status got, tn_status wanted, const char *text, const char *file, int line);
void check_floats(tn_tensor *tensor, const float *wanted, size_t count, const char *file, int line);

// Each test has its own process, and so its own pair.
extern tn_runtime *runtime;
extern tn_context *context;

// Makes that pair with these plugin files and flags, and no others. Either list may be null.
void start_with(const char *const *plugins, const char *const *settings);
// The same with the reference plugin alone: a suite's `.init`.
void start_reference(void);
// Releases the pair: a suite's `.fini`.
void stop(void);

// These make tensors that live until stop(), since start_with opens a scope.
tn_tensor *tensor_of(tn_dtype dtype, uint32_t rank, const int64_t *shape, const void *data);
tn_tensor *floats(uint32_t rank, const int64_t *shape, const float *values);
// The one output of a call that must succeed.
tn_tensor *call_op(const char *op, tn_tensor *const *inputs, uint32_t input_count,
                   const tn_attr *attrs, uint32_t attr_count);

tn_counters counters(void);

#endif
