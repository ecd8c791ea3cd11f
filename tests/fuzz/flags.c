// Fuzzes flags, from each of their sources. The input is lines, whose first letter says what to do:
//   oNAME=VALUE  a setting in the runtime's options
//   eNAME=VALUE  a variable of the environment
//   sNAME=VALUE  tn_flag_set
//   b            start the backend, which reads its flags
#include "fuzz.h"

enum { MOST_LINES = 32 };

typedef struct script {
  char *lines[MOST_LINES + 1];
  const char *settings[MOST_LINES + 1];
} script;

static void split(char *text, script *input) {
  const char **setting = input->settings;
  for (size_t i = 0; text && i < MOST_LINES; i++) {
    input->lines[i] = strsep(&text, "\n");
    if (input->lines[i][0] == 'o') {
      *setting++ = input->lines[i] + 1;
    }
  }
}

static const char *get_env(void *data, const char *name) {
  const size_t length = strlen(name);
  for (char *const *line = ((const script *)data)->lines; *line; line++) {
    if (**line == 'e' && strncmp(*line + 1, name, length) == 0 && (*line)[1 + length] == '=') {
      return *line + length + 2;
    }
  }
  return NULL;
}

static const tn_flag_info *find(const tn_list *flags, const char *name) {
  for (size_t i = 0; i < tn_list_count(flags); i++) {
    const tn_flag_info *flag = tn_list_at(flags, i);
    if (strcmp(flag->name, name) == 0) {
      return flag;
    }
  }
  return NULL;
}

static tn_list *list_flags(tn_runtime *runtime) {
  tn_list *flags = NULL;
  CHECK(tn_list_flags(runtime, &flags) == TN_OK);
  return flags;
}

// A value that is taken reads back, and one that is refused changes nothing.
static void set(tn_runtime *runtime, char *value) {
  const char *name = strsep(&value, "=");
  tn_list *before = list_flags(runtime);
  const bool is_taken = SUCCEEDS(tn_flag_set(runtime, name, value));
  tn_list *after = list_flags(runtime);
  const tn_flag_info *flag = find(after, name);
  if (is_taken) {
    CHECK(flag && value && strcmp(flag->value, value) == 0 && strcmp(flag->origin, "api") == 0);
  } else if (flag) {
    CHECK(strcmp(flag->value, find(before, name)->value) == 0);
  }
  tn_list_release(before);
  tn_list_release(after);
}

// Whatever its source, a value that is in force is one that can be set.
static void check_values(tn_runtime *runtime) {
  tn_list *flags = list_flags(runtime);
  for (size_t i = 0; i < tn_list_count(flags); i++) {
    const tn_flag_info *flag = tn_list_at(flags, i);
    CHECK(tn_flag_set(runtime, flag->name, flag->value) == TN_OK);
  }
  tn_list_release(flags);
}

static void follow(const script *input, tn_runtime *runtime) {
  for (char *const *line = input->lines; *line; line++) {
    if (**line == 's') {
      set(runtime, *line + 1);
    } else if (**line == 'b') {
      CHECK(tn_backend_start(runtime, "knobs") == TN_OK);
    }
  }
  check_values(runtime);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  script input = {0};
  char *text = strndup((const char *)data, size);
  split(text, &input);
  tn_platform platform = small_machine;
  platform.data = &input;
  platform.get_env = get_env;
  const tn_runtime_options options = {.size = sizeof options,
                                      .flags = TN_RUNTIME_NO_DISCOVERY,
                                      .platform = &platform,
                                      .plugins = (const char *[]){KNOBS_PLUGIN, NULL},
                                      .settings = input.settings};
  tn_runtime *runtime = NULL;
  if (SUCCEEDS(tn_runtime_create(&options, &runtime))) {
    follow(&input, runtime);
  }
  tn_runtime_release(runtime);
  free(text);
  return 0;
}
