// Prints the schemas of a plugin's ops, one fact to a line, for comparing with a baseline.
#include <inttypes.h>
#include <stdio.h>
#include <tenon/tenon.h>

static const char *need(uint32_t optional) {
  return optional ? "optional" : "required";
}

static void print_types(const tn_dtype *types) {
  printf("types=%s", types ? "" : "any");
  for (const tn_dtype *type = types; type && *type; type++) {
    printf("%s%s", type == types ? "" : ",", tn_dtype_name(*type));
  }
  putchar('\n');
}

static void print_additions(const char *op, const char *side, const char *name,
                            const tn_addition *additions, uint64_t count) {
  for (uint64_t i = 0; i < count; i++) {
    const tn_addition *addition = TN_ARRAY_AT(tn_addition, additions, i);
    printf("%s %s %s gains revision %u optional ", op, side, name, addition->revision);
    if (addition->choices) {
      printf("choices=%s\n", addition->choices);
    } else {
      print_types(addition->types);
    }
  }
}

// A revision may add shapes or values alone, which no other line would show.
static void print_revisions(const tn_op_def *op) {
  for (uint32_t revision = 1; revision <= op->revision; revision++) {
    printf("%s op - has revision %u %s\n", op->name, revision, need(revision > op->first_revision));
  }
}

static void print_ports(const char *op, const char *side, const tn_port *ports, uint32_t count) {
  for (uint32_t i = 0; i < count; i++) {
    const tn_port *port = TN_ARRAY_AT(tn_port, ports, i);
    printf("%s %s %u %s revision %u %s flags=%u group=%u ", op, side, i, port->name, port->revision,
           need(port->flags & TN_PORT_OPTIONAL), port->flags, port->group);
    print_types(port->types);
    print_additions(op, side, port->name, port->additions, port->addition_count);
  }
}

static void print_attr(const char *op, uint32_t index, const tn_attr_def *attr) {
  printf("%s attribute %u %s revision %u %s flags=%u type=%u choices=%s default=", op, index,
         attr->name, attr->revision, need(!(attr->flags & TN_ATTR_REQUIRED)), attr->flags,
         attr->type, attr->choices ? attr->choices : "any");
  if (attr->type == TN_ATTR_INT) {
    printf("%" PRId64, attr->i);
  } else if (attr->type == TN_ATTR_FLOAT) {
    printf("%.17g", attr->f);
  } else if (attr->s) {
    printf("\"%s\"", attr->s);
  }
  if (attr->ints) {
    for (int64_t i = 0; i < attr->count; i++) {
      printf("%s%" PRId64, i ? "," : "", attr->ints[i]);
    }
  }
  putchar('\n');
  print_additions(op, "attribute", attr->name, attr->additions, attr->addition_count);
}

int main(int argc, char **argv) {
  const tn_runtime_options options = {.size = sizeof options,
                                      .flags = TN_RUNTIME_NO_DISCOVERY,
                                      .plugins = (const char *const *)argv + (argc > 0)};
  tn_runtime *runtime = NULL;
  tn_list *ops = NULL;
  if (tn_runtime_create(&options, &runtime) != TN_OK || tn_list_ops(runtime, NULL, &ops) != TN_OK) {
    (void)fprintf(stderr, "%s\n", tn_last_error());
    return 1;
  }
  for (size_t i = 0; i < tn_list_count(ops); i++) {
    const tn_op_def *op = ((const tn_op_info *)tn_list_at(ops, i))->schema;
    printf("%s op flags=%u\n", op->name, op->flags);
    print_revisions(op);
    print_ports(op->name, "input", op->inputs, op->input_count);
    print_ports(op->name, "output", op->outputs, op->output_count);
    for (uint32_t index = 0; index < op->attr_count; index++) {
      print_attr(op->name, index, TN_ARRAY_AT(tn_attr_def, op->attrs, index));
    }
  }
  tn_list_release(ops);
  tn_runtime_release(runtime);
  return 0;
}
