// tenon doctor: the machine, the search path, what is unavailable, and the cure for each problem.
#include "inventory.h"
#include "report.h"
#include "session.h"

#include <cpuinfo.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

// The first row whose symptom is in a reason gives its cure. Each table ends with a catch-all.
typedef struct remedy {
  const char *symptom;
  const char *cure;
} remedy;

static const remedy folder_remedies[] = {
    {"chmod", "run that chmod, so that not everyone may write there"},
    {"privileged", "install the plugins in the bundled folder, or name them with --plugin"},
    {"Permission denied", "let this user read the folder"},
    {"", "make the folder, or take it off the search path"},
};

static const remedy plugin_remedies[] = {
    {"chmod", "run that chmod, or name the file with --plugin"},
    {"Permission denied", "let this user read the file"},
    {"this CPU lacks", "get a build of the plugin for this CPU"},
    {"another architecture", "get a build of the plugin for this architecture"},
    {"cut short", "copy or build the file again"},
    {"damaged", "copy or build the file again"},
    {"cannot start the probe", "install tenon-worker, or pass --flag loader.probe=false"},
    {"hung", "if it is only slow to load, raise the probe's time limit among the loader's flags"},
    {"private copy", "pass --flag loader.private_copy=false"},
    {"this host", "update Tenon, or rebuild the plugin with this version's SDK"},
    {"GLIBC", "rebuild the plugin on this system, or on an older one"},
    {"needs the library", "install that library, or add its folder to LD_LIBRARY_PATH"},
    {"undefined symbol", "link the plugin with the library that defines the symbol"},
    {"SONAME", "have the plugin's author link that library with a SONAME of its own"},
    {"not a shared object", "move the file out of the folder"},
    {"note", "move the file out of the folder, or build it with the SDK's TN_PLUGIN"},
    {"export", "build it with the SDK's TN_PLUGIN and tenon_add_plugin"},
    {"already", "remove one of the two plugins"},
    {"", "remove the file, or send this reason and what 'tenon inspect' prints to its author"},
};

static const remedy backend_remedies[] = {
    {"flag", "correct that flag: 'tenon list' shows where its value comes from"},
    {"extends", "install the plugin of the backend that it extends"},
    {"", "install the device's driver and let this user open the device; without such a device, "
         "ignore this, as the next backend is used"},
};

static const char *cure_for(const remedy *remedies, const char *reason) {
  while (!strstr(reason, remedies->symptom)) {
    remedies++;
  }
  return remedies->cure;
}

static void add_problem(json_t *problems, json_t *subject, const char *problem, const char *cure) {
  json_array_append_new(problems, json_pack("{so so ss}", "subject", subject, "problem",
                                            json_text(problem), "cure", cure));
}

static void examine_folder(const json_t *folder, json_t *problems) {
  const char *problem = text_at(folder, "problem");
  if (*problem) {
    add_problem(problems, json_format("folder %s", text_at(folder, "path")), problem,
                cure_for(folder_remedies, problem));
  }
}

static void examine_plugin(const json_t *plugin, json_t *problems) {
  const char *reason = text_at(plugin, "reason");
  if (json_is_true(json_object_get(plugin, "stands_by"))) {
    return; // it was built to give way
  }
  const bool is_shadowed = strcmp(text_at(plugin, "state"), "shadowed") == 0;
  if (is_shadowed || strcmp(text_at(plugin, "state"), "refused") == 0) {
    add_problem(problems, json_format("plugin %s", text_at(plugin, "path")), reason,
                is_shadowed ? "remove one of the two files, or put this one earlier on the path"
                            : cure_for(plugin_remedies, reason));
  }
}

static void examine_backend(const json_t *backend, json_t *problems) {
  const char *reason = text_at(backend, "reason");
  if (json_is_false(json_object_get(backend, "available"))) {
    add_problem(problems, json_format("backend %s", text_at(backend, "name")), reason,
                cure_for(backend_remedies, reason));
  }
}

// A plugin's dormant kernels usually wait for one thing, so each cause is named once.
static void examine_kernel(const json_t *kernel, json_t *problems) {
  const char *awaited = text_at(kernel, "reason");
  const json_t *last = json_array_get(problems, json_array_size(problems) - 1);
  const bool name_is_taken = strstr(awaited, "' defines it") != NULL;
  if (*awaited && strcmp(text_at(last, "problem"), awaited) != 0) {
    add_problem(
        problems, json_format("dormant kernel of %s", text_at(kernel, "plugin")), awaited,
        name_is_taken
            ? "none is needed, if another plugin is meant to have that name"
            : "install the plugin that provides it, or add its folder to TENON_PLUGIN_PATH");
  }
}

static bool has_backend(const json_t *report) {
  const json_t *backends = json_object_get(report, "backends");
  for (size_t i = 0; i < json_array_size(backends); i++) {
    if (json_is_true(json_object_get(json_array_get(backends, i), "available"))) {
      return true;
    }
  }
  return false;
}

static json_t *find_problems(const json_t *report) {
  static const struct {
    const char *key;
    void (*examine)(const json_t *item, json_t *problems);
  } parts[] = {{"folders", examine_folder},
               {"plugins", examine_plugin},
               {"backends", examine_backend},
               {"kernels", examine_kernel}};
  json_t *problems = json_array();
  for (size_t i = 0; i < COUNT(parts); i++) {
    const json_t *items = json_object_get(report, parts[i].key);
    for (size_t j = 0; j < json_array_size(items); j++) {
      parts[i].examine(json_array_get(items, j), problems);
    }
  }
  if (!has_backend(report)) {
    add_problem(problems, json_string("this installation"), "no backend is available",
                "put reference.so in the bundled folder, or its folder in TENON_PLUGIN_PATH");
  }
  return problems;
}

// The kernel's names, since those are the ones that a plugin's note must use.
static json_t *cpu_features(void) {
  static const char notable[] = "avx2 fma avx512f avx512_vnni avx512_bf16 amx_tile"
                                " asimd asimdhp asimddp i8mm bf16 sve sve2 sme";
  json_t *features = json_array();
  char line[CPUINFO_LINE_SIZE];
  cpuinfo_read_features(line);
  for (char *name = strtok(line, " "); name; name = strtok(NULL, " ")) {
    if (cpuinfo_has_feature(notable, name, strlen(name))) {
      json_array_append_new(features, json_text(name));
    }
  }
  return features;
}

static json_t *describe_machine(const cli_session *session) {
  struct utsname system = {0};
  uname(&system);
  char libc[64] = "";
  confstr(_CS_GNU_LIBC_VERSION, libc, sizeof libc);
  uint32_t threads = 0;
  tn_context_get_threads(session->context, &threads);
  return json_pack("{so so so so so si si}", "tenon", json_text(tn_version()), "abi",
                   json_format("%d.%d", TN_ABI_MAJOR, (int)tn_abi_minor()), "system",
                   json_format("%s %s %s", system.sysname, system.release, system.machine), "libc",
                   json_text(libc), "cpu_features", cpu_features(), "processors",
                   (int)sysconf(_SC_NPROCESSORS_ONLN), "threads", (int)threads);
}

static void print_diagnosis(const json_t *report) {
  print_members(json_object_get(report, "machine"),
                COLUMNS("tenon", "abi", "system", "libc", "cpu_features", "processors", "threads"));
  print_table("\nSearch path", json_object_get(report, "folders"), COLUMNS("origin", "path"));
  print_table("\nPlugins", json_object_get(report, "plugins"), COLUMNS("name", "state", "path"));
  print_table("\nBackends", json_object_get(report, "backends"),
              COLUMNS("name", "available", "description"));
  const json_t *problems = json_object_get(report, "problems");
  printf("\nProblems:%s\n", json_array_size(problems) ? "" : " none");
  for (size_t i = 0; i < json_array_size(problems); i++) {
    const json_t *problem = json_array_get(problems, i);
    print_line(stdout, "  %s: %s", text_at(problem, "subject"), text_at(problem, "problem"));
    print_line(stdout, "    cure: %s", text_at(problem, "cure"));
  }
}

static tn_status gather(const cli_session *session, json_t *report) {
  json_object_set_new(report, "machine", describe_machine(session));
  TN_TRY(add_plugins(session->runtime, report));
  TN_TRY(add_backends(session->runtime, report));
  TN_TRY(add_kernels(session->runtime, NULL, report));
  json_object_set_new(report, "problems", find_problems(report));
  json_object_del(report, "ops");
  json_object_del(report, "kernels");
  return TN_OK;
}

static tn_status diagnose(const cli_session *session) {
  json_t *report = json_object();
  const tn_status status = gather(session, report);
  const bool can_work = has_backend(report);
  TN_TRY(report_finish(session->args, status, report, print_diagnosis));
  return can_work ? TN_OK : tn_set_error(TN_UNAVAILABLE, "no backend is available");
}

static tn_status run(const cli_args *args) {
  return session_run(args, diagnose);
}

const cli_command doctor_command = {
    .name = "doctor",
    .operands = "",
    .summary = "examines this installation, and gives the cure for each problem",
    .options = OPTIONS(RUNTIME_OPTIONS, &json_option),
    .run = run};
