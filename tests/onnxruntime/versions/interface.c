// Compiles only if each slot, signature, field and constant that the provider declares is as ONNX
// Runtime's own headers have it.
#include <onnxruntime_c_api.h>

#include <interface.h>
#include <stddef.h>

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of declarations
#define MEMBER(type, name) (((type *)0)->name)
#define SAME_TYPE(a, b) __builtin_types_compatible_p(__typeof__(a), __typeof__(b))

#define CHECK_CONSTANT(name, value) _Static_assert(name == value, #name);
ORT_CONSTANTS(CHECK_CONSTANT)

#define CHECK_SLOT(table, slot, result, name, parameters)                                          \
  _Static_assert(offsetof(table, name) == slot * sizeof(void *), "the slot of " #name);            \
  _Static_assert(SAME_TYPE(MEMBER(table, name), result(*) parameters), "the type of " #name);
#define CHECK_FUNCTION(...) CHECK_SLOT(OrtApi, __VA_ARGS__)
#define CHECK_EP_FUNCTION(...) CHECK_SLOT(OrtEpApi, __VA_ARGS__)
ORT_FUNCTIONS(CHECK_FUNCTION)
ORT_FUNCTIONS_24(CHECK_FUNCTION)
ORT_EP_FUNCTIONS(CHECK_EP_FUNCTION)

#define CHECK_PLACE(name)                                                                          \
  _Static_assert(offsetof(ours, name) == offsetof(theirs, name), "the place of " #name);
#define CHECK_FIELD(name)                                                                          \
  CHECK_PLACE(name)                                                                                \
  _Static_assert(SAME_TYPE(MEMBER(ours, name), MEMBER(theirs, name)), "the type of " #name);
#define CHECK_CALLBACK(result, name, parameters) CHECK_FIELD(name)
#define CHECK_STRUCT(name, members)                                                                \
  void check_##name(void) {                                                                        \
    typedef struct name theirs;                                                                    \
    typedef struct {                                                                               \
      ORT_MEMBERS(members)                                                                         \
    } ours;                                                                                        \
    _Static_assert(sizeof(ours) == sizeof(theirs), "the size of " #name);                          \
    members(CHECK_FIELD, CHECK_CALLBACK, CHECK_PLACE)                                              \
  }
ORT_STRUCTS(CHECK_STRUCT)

#define DECLARE_ENTRY(result, name, parameters) result name parameters;
ORT_ENTRIES(DECLARE_ENTRY)
_Static_assert(SAME_TYPE(&CreateEpFactories, CreateEpApiFactoriesFn), "CreateEpFactories");
_Static_assert(SAME_TYPE(&ReleaseEpFactory, ReleaseEpApiFactoryFn), "ReleaseEpFactory");
_Static_assert(SAME_TYPE(&RegisterCustomOps, RegisterCustomOpsFn), "RegisterCustomOps");
// NOLINTEND(bugprone-macro-parentheses)
