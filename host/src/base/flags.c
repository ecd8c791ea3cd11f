// The flags of a runtime: their declarations, their values, and where each value came from.
#include "base/flags.h"

#include "base/atom.h"
#include "base/list.h"
#include "base/text.h"
#include <sized.h>

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <tenon/query.h>

enum { NAME_SIZE = 256 };

#define HOST_FLAG_DEF(constant, flag, kind, preset, least, most, text)                             \
  {.size = sizeof(tn_flag_def),                                                                    \
   .type = (kind),                                                                                 \
   .name = (flag),                                                                                 \
   .doc = (text),                                                                                  \
   .value = (preset),                                                                              \
   .min = (least),                                                                                 \
   .max = (most)},
static const tn_flag_def host_flags[] = {HOST_FLAG_LIST(HOST_FLAG_DEF)};

// Its strings are atoms.
struct flag_value {
  struct link link;
  const char *name, *set, *detected;
  const char *consumed; // the value that a plugin read
};

struct reading {
  const char *text, *origin;
  char variable[NAME_SIZE];
};

void flags_init(tn_runtime *runtime) {
  lock_init_recursive(&runtime->flags->lock); // the application's get_env runs under it
  ring_init(&runtime->flags->values);
  ring_init(&runtime->flags->declarations);
}

void flags_destroy(tn_runtime *runtime) {
  RING_EACH(struct flag_value, value, &runtime->flags->values) {
    DELETE(runtime, value);
  }
}

static bool is_among(const char *text, const char *const words[4]) {
  bool found = false;
  for (size_t i = 0; i < 4; i++) {
    found = found || (starts_like(text, words[i]) && strlen(text) == strlen(words[i]));
  }
  return found;
}

static tn_status parse(const tn_flag_def *def, const char *text, int64_t *out_number) {
  static const char *const yes[] = {"1", "true", "on", "yes"};
  static const char *const no[] = {"0", "false", "off", "no"};
  *out_number = 0;
  if (def->type == TN_FLAG_BOOL) {
    *out_number = is_among(text, yes);
    return *out_number || is_among(text, no)
               ? TN_OK
               : invalid("flag '%s' is true or false, not '%s'", def->name, text);
  }
  if (def->type == TN_FLAG_INT) {
    char *end = NULL;
    errno = 0;
    *out_number = strtoll(text, &end, 10);
    if (errno != 0 || end == text || *end) {
      return invalid("flag '%s' is an integer, not '%s'", def->name, text);
    }
    if ((def->min != 0 || def->max != 0) && (*out_number < def->min || *out_number > def->max)) {
      return invalid("flag '%s' is between %" PRId64 " and %" PRId64 ", not %s", def->name,
                     def->min, def->max, text);
    }
  }
  return TN_OK;
}

// Blind to case, as the environment's names are. TENON_PLUGIN_PATH makes `plugin` one of them, and
// `tenon` is kept for whatever fits no other.
static bool is_in_host_namespace(const char *name) {
  static const char *const namespaces[] = {"call.",   "cpu.",    "graph.", "loader.",
                                           "memory.", "plugin.", "tenon."};
  bool found = false;
  for (size_t i = 0; i < COUNT(namespaces); i++) {
    found = found || starts_like(name, namespaces[i]);
  }
  return found;
}

tn_status flag_check(const tn_flag_def *def) {
  int64_t number = 0;
  if (is_in_host_namespace(def->name)) {
    return invalid("flag '%s' is in one of the host's own namespaces", def->name);
  }
  if (def->type < TN_FLAG_BOOL || def->type > TN_FLAG_STRING) {
    return invalid("flag '%s' has an unknown type", def->name);
  }
  return parse(def, or_empty(def->value), &number);
}

static const tn_flag_def *find_def(struct flags *flags, const char *name) {
  const tn_flag_def *found = NULL;
  for (size_t i = 0; i < COUNT(host_flags); i++) {
    found = strcmp(host_flags[i].name, name) == 0 ? &host_flags[i] : found;
  }
  RING_EACH(struct flag_declaration, declaration, &flags->declarations) {
    found = strcmp(declaration->def.name, name) == 0 ? &declaration->def : found;
  }
  return found;
}

static tn_status require_def(struct flags *flags, const char *name, const tn_flag_def **out_def) {
  *out_def = find_def(flags, name);
  if (*out_def) {
    return TN_OK;
  }
  struct suggestion suggestion = {.wanted = name};
  for (size_t i = 0; i < COUNT(host_flags); i++) {
    suggestion_offer(&suggestion, host_flags[i].name);
  }
  RING_EACH(struct flag_declaration, declaration, &flags->declarations) {
    suggestion_offer(&suggestion, declaration->def.name);
  }
  return fail(TN_NOT_FOUND, "unknown flag '%s'%s", name, suggestion_text(&suggestion));
}

static struct flag_value *find_value(struct flags *flags, const char *name) {
  RING_EACH(struct flag_value, value, &flags->values) {
    if (strcmp(value->name, name) == 0) {
      return value;
    }
  }
  return NULL;
}

static tn_status make_value(tn_runtime *runtime, const char *name, struct flag_value **out_value) {
  *out_value = find_value(runtime->flags, name);
  if (*out_value) {
    return TN_OK;
  }
  TN_TRY(atom_intern_text(runtime, name, &name));
  struct flag_value *value = NEW(runtime, struct flag_value);
  if (!value) {
    return out_of_memory();
  }
  value->name = name;
  ring_append(&runtime->flags->values, &value->link);
  *out_value = value;
  return TN_OK;
}

static void name_variable(char variable[NAME_SIZE], const char *flag) {
  (void)snprintf(variable, NAME_SIZE, "TENON_%s", flag);
  for (char *c = variable; *c; c++) {
    *c = ascii_upper(*c);
    if ((*c < 'A' || *c > 'Z') && (*c < '0' || *c > '9')) {
      *c = '_';
    }
  }
}

static void read_flag(tn_runtime *runtime, const tn_flag_def *def, struct reading *reading) {
  name_variable(reading->variable, def->name);
  const struct flag_value *value = find_value(runtime->flags, def->name);
  const char *environment = get_env(runtime, reading->variable);
  const struct {
    const char *text, *origin;
  } sources[] = {{value ? value->set : NULL, "api"},
                 {environment && *environment ? environment : NULL, "environment"},
                 {value ? value->detected : NULL, "detected"},
                 {or_empty(def->value), "default"}};
  size_t source = 0;
  while (!sources[source].text) {
    source++;
  }
  reading->text = sources[source].text;
  reading->origin = sources[source].origin;
}

static tn_status read_checked(tn_runtime *runtime, const tn_flag_def *def, struct reading *reading,
                              int64_t *out_number) {
  read_flag(runtime, def, reading);
  const tn_status status = parse(def, reading->text, out_number);
  const bool from_environment = status != TN_OK && strcmp(reading->origin, "environment") == 0;
  return from_environment ? fail_within(status, "%s", reading->variable) : status;
}

void flag_declare(tn_runtime *runtime, struct flag_declaration *declaration) {
  lock(&runtime->flags->lock);
  ring_append(&runtime->flags->declarations, &declaration->link);
  unlock(&runtime->flags->lock);
}

void flag_withdraw(tn_runtime *runtime, struct flag_declaration *declaration) {
  lock(&runtime->flags->lock);
  ring_remove(&declaration->link);
  struct flag_value *value = find_value(runtime->flags, declaration->def.name);
  if (value && !find_def(runtime->flags, value->name)) {
    value->consumed = value->detected = NULL;
  }
  unlock(&runtime->flags->lock);
}

tn_status flag_preset(tn_runtime *runtime, const char *setting) {
  const char *equals = strchr(setting, '=');
  if (!equals || equals == setting || equals - setting >= NAME_SIZE) {
    return invalid("a flag is set as NAME=VALUE, not as '%s'", setting);
  }
  char name[NAME_SIZE];
  (void)snprintf(name, sizeof name, "%.*s", (int)(equals - setting), setting);
  struct flag_value *value = NULL;
  TN_TRY(make_value(runtime, name, &value));
  return atom_intern_text(runtime, equals + 1, &value->set);
}

// It runs while the runtime is made, so no other thread is about.
tn_status flags_verify(tn_runtime *runtime, bool complete) {
  struct reading reading;
  int64_t number = 0;
  for (size_t i = 0; i < COUNT(host_flags); i++) {
    TN_TRY(read_checked(runtime, &host_flags[i], &reading, &number));
  }
  RING_EACH(struct flag_declaration, declaration, &runtime->flags->declarations) {
    TN_TRY(read_checked(runtime, &declaration->def, &reading, &number));
  }
  RING_EACH(struct flag_value, value, &runtime->flags->values) {
    const tn_flag_def *def = NULL;
    if (complete && value->set) {
      TN_TRY(require_def(runtime->flags, value->name, &def));
    }
  }
  return TN_OK;
}

int64_t flag_host(tn_runtime *runtime, enum host_flag flag) {
  struct reading reading;
  int64_t number = 0;
  lock(&runtime->flags->lock);
  // Only an environment that changed after the runtime was made can be wrong here.
  if (read_checked(runtime, &host_flags[flag], &reading, &number) != TN_OK) {
    (void)parse(&host_flags[flag], host_flags[flag].value, &number);
  }
  unlock(&runtime->flags->lock);
  return number;
}

tn_status flag_host_text(tn_runtime *runtime, enum host_flag flag, const char **out_text) {
  struct reading reading;
  lock(&runtime->flags->lock);
  read_flag(runtime, &host_flags[flag], &reading);
  unlock(&runtime->flags->lock);
  *out_text = "";
  return *reading.text ? atom_intern_text(runtime, reading.text, out_text) : TN_OK;
}

bool flag_host_is_set(tn_runtime *runtime, enum host_flag flag) {
  struct reading reading;
  lock(&runtime->flags->lock);
  read_flag(runtime, &host_flags[flag], &reading);
  unlock(&runtime->flags->lock);
  return strcmp(reading.origin, "default") != 0;
}

tn_status flags_as_variables(tn_runtime *runtime, struct arena *arena, const char ***out_settings,
                             uint32_t *out_count) {
  const char **settings = NULL;
  size_t count = 0;
  size_t room = 0;
  lock(&runtime->flags->lock);
  RING_EACH(struct flag_value, value, &runtime->flags->values) {
    char variable[NAME_SIZE];
    name_variable(variable, value->name);
    settings = arena_grow(arena, (void *)settings, sizeof *settings, count, count + 1, &room);
    if (settings && value->set) {
      settings[count++] = arena_format(arena, "%s=%s", variable, value->set);
    }
  }
  unlock(&runtime->flags->lock);
  *out_settings = settings;
  *out_count = (uint32_t)count;
  return arena_status(arena);
}

static tn_status consume(tn_runtime *runtime, const char *name, tn_attr *out_value) {
  const tn_flag_def *def = NULL;
  struct flag_value *value = NULL;
  struct reading reading;
  tn_attr result = {.size = sizeof result};
  TN_TRY(require_def(runtime->flags, name, &def));
  TN_TRY(make_value(runtime, name, &value));
  TN_TRY(read_checked(runtime, def, &reading, &result.i));
  TN_TRY(atom_intern_text(runtime, reading.text, &value->consumed));
  result.type = def->type == TN_FLAG_STRING ? TN_ATTR_STRING : TN_ATTR_INT;
  result.name = value->name;
  result.s = value->consumed;
  return sized_write(out_value, &result) ? TN_OK : invalid("the flag's value has no size");
}

tn_status flag_consume(tn_runtime *runtime, const char *name, tn_attr *out_value) {
  REQUIRE(name && out_value);
  lock(&runtime->flags->lock);
  const tn_status status = consume(runtime, name, out_value);
  unlock(&runtime->flags->lock);
  return status;
}

static tn_status assign(tn_runtime *runtime, const char *name, const char *text, bool detected) {
  const tn_flag_def *def = NULL;
  struct flag_value *value = NULL;
  int64_t number = 0;
  int64_t used = 0;
  TN_TRY(require_def(runtime->flags, name, &def));
  TN_TRY(parse(def, text, &number));
  TN_TRY(make_value(runtime, name, &value));
  if (detected && value->consumed) {
    return TN_OK;
  }
  if (value->consumed) {
    (void)parse(def, value->consumed, &used);
    if (def->type == TN_FLAG_STRING ? strcmp(text, value->consumed) != 0 : number != used) {
      return fail(TN_WRONG_STATE,
                  "flag '%s' is already in use as '%s'; set it before its backend starts", name,
                  value->consumed);
    }
  }
  const char **place = detected ? &value->detected : &value->set;
  atomic_fetch_add(&runtime->flags->changes, !*place || strcmp(*place, text) != 0);
  return atom_intern_text(runtime, text, place);
}

static tn_status assign_locked(tn_runtime *runtime, const char *name, const char *text,
                               bool detected) {
  lock(&runtime->flags->lock);
  const tn_status status = assign(runtime, name, text, detected);
  unlock(&runtime->flags->lock);
  return status;
}

tn_status flag_detect(tn_runtime *runtime, const char *name, const char *value) {
  REQUIRE(name && value);
  return assign_locked(runtime, name, value, true);
}

tn_status flag_set(tn_runtime *runtime, const char *name, const char *value) {
  return assign_locked(runtime, name, value, false);
}

static void list_flag(tn_runtime *runtime, tn_list *list, const tn_flag_def *def) {
  struct reading reading;
  read_flag(runtime, def, &reading);
  int64_t number = 0;
  (void)parse(def, reading.text, &number); // a wrong value was refused when it was given
  list_add(list, &(tn_flag_info){.size = sizeof(tn_flag_info),
                                 .type = def->type,
                                 .name = list_string(list, def->name),
                                 .doc = list_string(list, def->doc),
                                 .value = list_string(list, reading.text),
                                 .origin = reading.origin,
                                 .variable = list_string(list, reading.variable),
                                 .number = number});
}

tn_status tn_list_flags(tn_runtime *runtime, tn_list **out_list) {
  REQUIRE(runtime && out_list);
  tn_list *list = NULL;
  TN_TRY(list_create(&runtime->platform, &list));
  lock(&runtime->flags->lock);
  for (size_t i = 0; i < COUNT(host_flags); i++) {
    list_flag(runtime, list, &host_flags[i]);
  }
  RING_EACH(struct flag_declaration, declaration, &runtime->flags->declarations) {
    if (find_def(runtime->flags, declaration->def.name) == &declaration->def) {
      list_flag(runtime, list, &declaration->def);
    }
  }
  unlock(&runtime->flags->lock);
  return list_finish(list, TN_OK, out_list);
}
