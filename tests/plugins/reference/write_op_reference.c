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
    "- A *view* op shares its input's storage and needs no kernel.\n"
    "- The reference computes in 64 bits and rounds once. Where ONNX does not say what NaN does to "
    "a\n"
    "  minimum or a maximum, this page gives what the reference does, and a backend may differ.\n"
    "\n"
    "| Short for | Types |\n"
    "|---|---|\n"
    "| floats | float32, float64, float16, bfloat16 |\n"
    "| signed | int8, int16, int32, int64 |\n"
    "| unsigned | uint8, uint16, uint32, uint64 |\n";

static void print_types(const tn_dtype *types) {
  static const struct {
    const char *name;
    tn_dtype types[4];
  } sets[] = {{"floats", {TN_FLOAT32, TN_FLOAT64, TN_FLOAT16, TN_BFLOAT16}},
              {"signed", {TN_INT8, TN_INT16, TN_INT32, TN_INT64}},
              {"unsigned", {TN_UINT8, TN_UINT16, TN_UINT32, TN_UINT64}}};
  size_t count = 0;
  while (types && types[count]) {
    count++;
  }
  fputs(types ? "" : "any type", stdout);
  for (size_t i = 0; i < count;) {
    const char *name = tn_dtype_name(types[i]);
    size_t covered = 1;
    for (size_t set = 0; set < sizeof sets / sizeof *sets && i + 4 <= count; set++) {
      if (memcmp(types + i, sets[set].types, sizeof sets[set].types) == 0) {
        name = sets[set].name;
        covered = 4;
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
  puts(port->flags & TN_PORT_SHAPE_ONLY ? "; only its shape is read |" : " |");
}

static void print_attr(const tn_attr_def *attr) {
  static const char *const kinds[] = {"", "int", "float", "string", "ints", "floats", "tensor"};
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

static void print_op(const tn_op_def *op) {
  printf("\n## %s\n\n%s%s%s\n\n| | Name | Takes |\n|---|---|---|\n", op->name, op->doc,
         op->flags & TN_OP_VIEW ? " A view." : "",
         op->flags & TN_OP_DYNAMIC ? " The kernel allocates the output." : "");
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
  for (size_t i = 0; i < tn_list_count(ops); i++) {
    print_op(((const tn_op_info *)tn_list_at(ops, i))->schema);
  }
  tn_list_release(ops);
  tn_runtime_release(runtime);
  return EXIT_SUCCESS;
}
