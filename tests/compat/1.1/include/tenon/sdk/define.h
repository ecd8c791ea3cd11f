// Macros that write a plugin's definitions, its note, its manifest and its entry symbol.
#ifndef TENON_SDK_DEFINE_H
#define TENON_SDK_DEFINE_H

#include <stdlib.h>
#include <tenon/sdk/services.h>

// Define these before the include to state what the plugin needs, and whether it yields.
#ifndef TN_NEEDS_CPU
#define TN_NEEDS_CPU "" // such as "avx2 fma"
#endif
#ifndef TN_YIELDS
#define TN_YIELDS "0" // with "1", it stands by while another plugin of its name is loaded
#endif
#ifndef TN_NEEDS_ABI
#define TN_NEEDS_ABI TNI_QUOTE(TN_ABI_MAJOR) ".0"
#endif

#define TNI_QUOTE_TEXT(text) #text
#define TNI_QUOTE(macro) TNI_QUOTE_TEXT(macro)
#define TN_COUNT(array) ((uint32_t)(sizeof(array) / sizeof((array)[0])))

// A plugin that is linked in has no note for the host to judge, so its entry asks this.
static inline int tni_host_suffices(const tn_host *host, const char *needed) {
  char *rest = NULL;
  const unsigned long major = strtoul(needed, &rest, 10);
  if (major == host->abi_major && *rest == '.' && strtoul(rest + 1, NULL, 10) <= host->abi_minor) {
    return 1;
  }
  tn_set_message(host, "it needs ABI %s, and this host has %d.%d", needed, host->abi_major,
                 host->abi_minor);
  return 0;
}

// clang-format off

// Each takes designated fields, and adds the size: TN_KERNEL(.op = "Relu", .run = relu, ...).
#define TN_KERNEL(...) {.size = sizeof(tn_kernel_def), __VA_ARGS__}
#define TN_OP(...) {.size = sizeof(tn_op_def), __VA_ARGS__}
#define TN_PORT(...) {.size = sizeof(tn_port), __VA_ARGS__}
#define TN_ATTR(...) {.size = sizeof(tn_attr_def), __VA_ARGS__}
#define TN_ADDITION(...) {.size = sizeof(tn_addition), __VA_ARGS__}
#define TN_BACKEND(...) {.size = sizeof(tn_backend_def), __VA_ARGS__}
#define TN_FLAG(...) {.size = sizeof(tn_flag_def), __VA_ARGS__}
#define TN_PART(...) {.size = sizeof(tn_manifest), __VA_ARGS__}

// A list of element types: .types = TN_TYPES(TN_FLOAT32, TN_FLOAT64).
#define TN_TYPES(...) ((const tn_dtype[]){__VA_ARGS__, 0})

// A schema's lists, written in place: TN_INPUTS(TN_PORT(.name = "X"), ...).
#define TNI_LIST_FIELDS(type, list, count, ...) \
  .list = (const type[]){__VA_ARGS__}, .count = sizeof((const type[]){__VA_ARGS__}) / sizeof(type)
#define TN_INPUTS(...) TNI_LIST_FIELDS(tn_port, inputs, input_count, __VA_ARGS__)
#define TN_OUTPUTS(...) TNI_LIST_FIELDS(tn_port, outputs, output_count, __VA_ARGS__)
#define TN_ATTRS(...) TNI_LIST_FIELDS(tn_attr_def, attrs, attr_count, __VA_ARGS__)
// For a port or an attribute: TN_ADDITIONS(TN_ADDITION(.revision = 1, .types = ...)).
#define TN_ADDITIONS(...) TNI_LIST_FIELDS(tn_addition, additions, addition_count, __VA_ARGS__)

// A manifest's lists, from arrays.
#define TN_OPS(array) .ops = (array), .op_count = TN_COUNT(array)
#define TN_BACKENDS(array) .backends = (array), .backend_count = TN_COUNT(array)
#define TN_KERNELS(array) .kernels = (array), .kernel_count = TN_COUNT(array)
#define TN_FLAGS(array) .flag_defs = (array), .flag_count = TN_COUNT(array)

#ifdef __cplusplus
#define TNI_EXTERN_C extern "C"
#else
#define TNI_EXTERN_C
#endif

// To link a plugin into a program, compile it with -DTN_STATIC_ENTRY=some_name, and pass that
// function to tn_plugin_load_static.
#ifdef TN_STATIC_ENTRY
#define TN_ENTRY TNI_EXTERN_C const tn_manifest *TN_STATIC_ENTRY(const tn_host *host)
#define TN_NOTE(name, version)
#else
#define TN_ENTRY \
  TNI_EXTERN_C __attribute__((visibility("default"))) \
  const tn_manifest *tn_plugin_entry(const tn_host *host)
// In assembly, because sanitizers pad a C struct, and linkers drop one that nothing refers to.
#define TN_NOTE(name, version) \
  __asm__(".pushsection " TN_NOTE_SECTION ",\"a\",%note\n" \
          ".balign 4\n" \
          ".long 2f - 1f, 4f - 3f, " TNI_QUOTE(TN_NOTE_TYPE) "\n" \
          "1: .asciz \"" TN_NOTE_OWNER "\"\n" \
          "2: .balign 4\n" \
          "3: .asciz \"name=" name "\"\n" \
          ".asciz \"version=" version "\"\n" \
          ".asciz \"abi=" TNI_QUOTE(TN_ABI_MAJOR) "." TNI_QUOTE(TN_ABI_MINOR) "\"\n" \
          ".asciz \"needs_abi=" TN_NEEDS_ABI "\"\n" \
          ".asciz \"cpu=" TN_NEEDS_CPU "\"\n" \
          ".asciz \"yields=" TN_YIELDS "\"\n" \
          "4: .balign 4\n" \
          ".popsection");
#endif

// Writes the note, the manifest and the entry. Name and version are string literals, and the rest
// are fields of the manifest: TN_PLUGIN("acme", "1.0", TN_BACKENDS(backends), .start = start)
#define TN_PLUGIN(plugin_name, plugin_version, ...) \
  TN_NOTE(plugin_name, plugin_version) \
  static const tn_manifest tni_this_manifest = { \
      .size = sizeof(tn_manifest), .name = (plugin_name), .version = (plugin_version), __VA_ARGS__}; \
  TN_ENTRY; \
  TN_ENTRY { \
    return tni_host_suffices(host, TN_NEEDS_ABI) ? &tni_this_manifest : NULL; \
  }

// The priority of a TN_KERNEL_PLUGIN: above a backend's own kernels, which usually leave it at 0.
#define TN_OVERRIDE_PRIORITY 100

// A whole plugin of one kernel. The rest are that kernel's fields, all but the priority.
#define TN_KERNEL_PLUGIN(plugin_name, plugin_version, ...) \
  static const tn_kernel_def tni_this_kernel[] = { \
      TN_KERNEL(.priority = TN_OVERRIDE_PRIORITY, __VA_ARGS__)}; \
  TN_PLUGIN(plugin_name, plugin_version, TN_KERNELS(tni_this_kernel))

// clang-format on

#endif
