// Prints docs/ops.md, from the schemas that the statically linked reference plugin registers.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/tenon.h>

const tn_manifest *tn_reference_entry(const tn_host *host);

static const char preface[] =
    "# The standard ops\n"
    "\n"
    "<!-- Generated from the schemas: build the target op_reference. -->\n"
    "\n"
    "The `reference` plugin defines these ops. Names, attributes and meaning are those of the "
    "ONNX\n"
    "operators in opset 29, and the importer maps older spellings onto them.\n"
    "[`tenon check`](check.md) tests a backend against the reference's kernels.\n"
    "\n"
    "- A call is checked against its schema, shapes and attribute values included, before a "
    "kernel\n"
    "  sees it. Only the values of indices and of integer divisors are left for the kernel to "
    "check.\n"
    "- Inputs with the same letter in brackets have the same type. An output has the type of the\n"
    "  first such input, unless the op says otherwise.\n"
    "- An integer attribute that is a switch, such as `keepdims`, is on for any value but 0.\n"
    "- The values of a *host* input decide a shape, so a kernel always gets them in host memory.\n"
    "- A *view* op shares its input's storage and needs no kernel. A *decomposed* op is built "
    "from\n"
    "  others on a backend that lacks a kernel, and all of those end in the *core* ops. A "
    "*host-only*\n"
    "  op falls back to the reference there. See [backends.md](backends.md#decompositions).\n"
    "- What came with a later *revision* of an op never reaches a kernel for an earlier one.\n"
    "- The reference computes in 64 bits and rounds once. Where ONNX does not say what NaN does to "
    "a\n"
    "  minimum or a maximum, this page gives what the reference does, and a backend may differ.\n"
    "\n"
    "| Short for | Types |\n"
    "|---|---|\n"
    "| floats | float32, float64, float16, bfloat16 |\n"
    "| signed | int8, int16, int32, int64 |\n"
    "| unsigned | uint8, uint16, uint32, uint64 |\n"
    "| 4-bit | int4x2, uint4x2, which hold [pairs](tensors.md#narrow-types) |\n"
    "| float8 | float8_e4m3fn, float8_e4m3fnuz, float8_e5m2, float8_e5m2fnuz |\n";

static void print_types(const tn_dtype *types) {
  static const struct {
    const char *name;
    size_t count;
    tn_dtype types[4];
  } sets[] = {
      {"floats", 4, {TN_FLOAT32, TN_FLOAT64, TN_FLOAT16, TN_BFLOAT16}},
      {"signed", 4, {TN_INT8, TN_INT16, TN_INT32, TN_INT64}},
      {"unsigned", 4, {TN_UINT8, TN_UINT16, TN_UINT32, TN_UINT64}},
      {"4-bit", 2, {TN_INT4X2, TN_UINT4X2}},
      {"float8", 4, {TN_FLOAT8_E4M3FN, TN_FLOAT8_E4M3FNUZ, TN_FLOAT8_E5M2, TN_FLOAT8_E5M2FNUZ}}};
  size_t count = 0;
  while (types && types[count]) {
    count++;
  }
  fputs(types ? "" : "any type", stdout);
  for (size_t i = 0; i < count;) {
    const char *name = tn_dtype_name(types[i]);
    size_t covered = 1;
    for (size_t set = 0; set < sizeof sets / sizeof *sets; set++) {
      if (i + sets[set].count <= count &&
          memcmp(types + i, sets[set].types, sets[set].count * sizeof *types) == 0) {
        name = sets[set].name;
        covered = sets[set].count;
      }
    }
    printf("%s%s", i > 0 ? ", " : "", name);
    i += covered;
  }
}

static void print_port(const tn_port *port, int is_input) {
  printf("| %s%s%s%s | `%s` | ", port->flags & TN_PORT_OPTIONAL ? "optional " : "",
         port->flags & TN_PORT_VALUE ? "host " : "", is_input ? "input" : "output",
         port->flags & TN_PORT_VARIADIC ? "s" : "", port->name);
  if (is_input || port->types) {
    print_types(port->types);
  }
  if (port->group) {
    printf(" (%c)", (char)port->group);
  }
  for (uint32_t i = 0; i < port->addition_count; i++) {
    const tn_addition *addition = TN_ARRAY_AT(tn_addition, port->additions, i);
    printf("%sfrom revision %u also ", is_input || port->types ? "; " : "", addition->revision);
    print_types(addition->types);
  }
  if (port->revision != 0) {
    printf("; from revision %u", port->revision);
  }
  puts(port->flags & TN_PORT_SHAPE_ONLY ? "; only its shape is read |" : " |");
}

static void print_attr(const tn_attr_def *attr) {
  static const char *const kinds[] = {"",     "int",    "float",  "string",
                                      "ints", "floats", "tensor", "strings"};
  printf("| attribute | `%s` | %s", attr->name, kinds[attr->type]);
  for (const char *choice = attr->choices; choice && *choice;) {
    const int length = (int)strcspn(choice, "|");
    printf("%s`%.*s`", choice == attr->choices ? ": " : ", ", length, choice);
    choice += length + (choice[length] == '|');
  }
  if (attr->flags & (TN_ATTR_REQUIRED | TN_ATTR_NO_DEFAULT)) {
    puts(attr->flags & TN_ATTR_REQUIRED ? "; required |" : "; optional |");
  } else if (attr->type == TN_ATTR_STRING) {
    printf("; default `%s` |\n", attr->s);
  } else {
    printf("; default %g |\n", attr->type == TN_ATTR_INT ? (double)attr->i : attr->f);
  }
}

enum { CORE, DECOMPOSED, VIEW, HOST_ONLY, KINDS };
static const char *const kind_names[KINDS] = {"Core", "Decomposed", "View", "Host-only"};

static int kind_of(const tn_op_info *info) {
  if (info->schema->flags & TN_OP_VIEW) {
    return VIEW;
  }
  if (info->schema->traits & TN_OP_TRAIT_CORE) {
    return CORE;
  }
  return info->flags & TN_OP_INFO_DECOMPOSES ? DECOMPOSED : HOST_ONLY;
}

static void print_kinds(const tn_list *ops) {
  puts("\n| Kind | Ops |\n|---|---|");
  for (int kind = 0; kind < KINDS; kind++) {
    printf("| %s |", kind_names[kind]);
    const char *separator = " ";
    for (size_t i = 0; i < tn_list_count(ops); i++) {
      const tn_op_info *info = tn_list_at(ops, i);
      if (kind_of(info) == kind) {
        printf("%s%s", separator, info->schema->name);
        separator = ", ";
      }
    }
    puts(" |");
  }
}

static void print_op(const tn_op_info *info) {
  const tn_op_def *op = info->schema;
  printf("\n## %s\n\n%s%s *%s%s.*\n\n| | Name | Takes |\n|---|---|---|\n", op->name, op->doc,
         op->flags & TN_OP_DYNAMIC ? " The kernel allocates the output." : "",
         kind_names[kind_of(info)],
         op->traits & TN_OP_TRAIT_YIELDS ? ", and yields to another plugin's op of its name" : "");
  for (uint32_t i = 0; i < op->input_count; i++) {
    print_port(TN_ARRAY_AT(tn_port, op->inputs, i), 1);
  }
  for (uint32_t i = 0; i < op->output_count; i++) {
    print_port(TN_ARRAY_AT(tn_port, op->outputs, i), 0);
  }
  for (uint32_t i = 0; i < op->attr_count; i++) {
    print_attr(TN_ARRAY_AT(tn_attr_def, op->attrs, i));
  }
}

int main(void) {
  const tn_runtime_options options = {.size = sizeof options, .flags = TN_RUNTIME_NO_DISCOVERY};
  tn_runtime *runtime = NULL;
  tn_list *ops = NULL;
  if (tn_runtime_create(&options, &runtime) != TN_OK ||
      tn_plugin_load_static(runtime, tn_reference_entry) != TN_OK ||
      tn_list_ops(runtime, NULL, &ops) != TN_OK) {
    fprintf(stderr, "%s\n", tn_last_error());
    return EXIT_FAILURE;
  }
  fputs(preface, stdout);
  print_kinds(ops);
  for (size_t i = 0; i < tn_list_count(ops); i++) {
    print_op(tn_list_at(ops, i));
  }
  tn_list_release(ops);
  tn_runtime_release(runtime);
  return EXIT_SUCCESS;
}
