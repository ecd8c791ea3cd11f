// Builds small ONNX models for tests.
#include "onnx/builder.h"

#include <ctype.h>
#include <math.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>

tn_graph *graph;

static FILE *text;
static bool is_graph_ended;

void add_text(const char *format, ...) {
  text = text ? text : fopen("body.txt", "w");
  cr_assert_not_null(text);
  va_list arguments;
  va_start(arguments, format);
  vfprintf(text, format, arguments);
  va_end(arguments);
  fputc('\n', text);
}

// Copies the next word, or ';', and moves past it.
static bool next_word(const char **rest, char word[64]) {
  *rest += strspn(*rest, " ");
  const size_t length = **rest == ';' ? 1 : strcspn(*rest, " ;");
  snprintf(word, 64, "%.*s", (int)length, *rest);
  *rest += length;
  return length > 0;
}

void add_input(const char *name, int type, const char *shape) {
  add_text("input { name: '%s' type { tensor_type { elem_type: %d %s", name, type,
           shape ? "shape {" : "");
  for (char size[64]; shape && next_word(&shape, size);) {
    add_text(isalpha(size[0]) ? "dim { dim_param: '%s' }" : "dim { dim_value: %s }", size);
  }
  add_text("%s } } }", shape ? "}" : "");
}

void add_floats(const char *name, const char *shape, const char *values) {
  add_text("initializer { name: '%s' data_type: 1 dims: [%s] float_data: [%s] }", name, shape,
           values);
}

void add_ints(const char *name, const char *shape, const char *values) {
  add_text("initializer { name: '%s' data_type: 7 dims: [%s] int64_data: [%s] }", name, shape,
           values);
}

void begin_node(const char *nodes, const char *fields) {
  const char *role = "output";
  add_text("node {");
  for (char word[64]; next_word(&nodes, word);) {
    if (word[0] == ';') {
      add_text("} node {");
      role = "output";
    } else if (word[0] == '=') {
      next_word(&nodes, word);
      add_text("op_type: '%s'", word);
      role = "input";
    } else {
      add_text("%s: '%s'", role, strcmp(word, "_") == 0 ? "" : word);
    }
  }
  add_text("%s", fields);
}

void end_node(void) {
  add_text("}");
}

void add_nodes(const char *nodes, const char *fields) {
  begin_node(nodes, fields);
  end_node();
}

static void add_ports(const char *role, const char *names) {
  for (char name[64]; next_word(&names, name);) {
    add_text("%s { name: '%s' }", role, name);
  }
}

void begin_body(const char *attribute, const char *inputs) {
  add_text("attribute { name: '%s' type: GRAPH g {", attribute);
  add_ports("input", inputs);
}

void end_body(const char *outputs) {
  add_ports("output", outputs);
  add_text("} }");
}

void end_graph(const char *outputs) {
  add_ports("output", outputs);
  add_text("}");
  is_graph_ended = true;
}

static void encode(const char *opening, const char *type, const char *path) {
  cr_assert_eq(fclose(text), 0);
  text = NULL;
  is_graph_ended = false;
  cr_assert_eq(shell("echo '%s' | cat - body.txt | " ENCODER
                     " --encode=onnx.%s >'%s' && rm body.txt",
                     opening, type, path),
               0);
}

void save_message(const char *type, const char *path) {
  encode("", type, path);
}

void save_model(int opset) {
  if (!is_graph_ended) {
    end_graph("y");
  }
  add_text("ir_version: 8 opset_import { version: %d }", opset);
  encode("graph {", "ModelProto", "model.onnx");
}

tn_status load_model(const tn_onnx_options *options) {
  tn_graph_release(graph);
  graph = NULL;
  return tn_onnx_load(runtime, "model.onnx", options, &graph);
}

void leave_model(void) {
  tn_graph_release(graph);
  leave_scratch();
}

void make_model(int opset) {
  save_model(opset);
  assert_ok(load_model(NULL));
}

tn_tensor *run_model(tn_tensor *const *inputs, uint32_t count) {
  tn_tensor *output = NULL;
  assert_ok(tn_graph_run(context, graph, inputs, count, &output, 1));
  return output;
}

const char *ops_of_model(tn_tensor *const *inputs, uint32_t count) {
  static char ops[1024];
  tn_list *nodes = NULL;
  assert_ok(tn_graph_explain(context, graph, inputs, count, &nodes));
  ops[0] = '\0';
  for (size_t i = 0; i < tn_list_count(nodes); i++) {
    const tn_node_info *node = tn_list_at(nodes, i);
    if (node->placement != TN_PLACED_FOLDED) {
      snprintf(ops + strlen(ops), sizeof ops - strlen(ops), "%s%s", *ops ? " " : "", node->op);
    }
  }
  tn_list_release(nodes);
  return ops;
}

void check_near(tn_tensor *tensor, const float *wanted, size_t count) {
  float got[64];
  cr_assert_leq(count, TN_COUNT(got));
  assert_ok(tn_tensor_read(tensor, got, count * sizeof *got));
  for (size_t i = 0; i < count; i++) {
    cr_assert(fabsf(got[i] - wanted[i]) < 1e-5F, "element %zu is %g, not %g", i, got[i], wanted[i]);
  }
}

void check_shape(tn_tensor *tensor, uint32_t rank, const int64_t *shape) {
  cr_assert_eq(tn_tensor_describe(tensor)->rank, rank);
  cr_assert_arr_eq(tn_tensor_describe(tensor)->shape, shape, rank * sizeof *shape);
}

void save_cached_attention(void) {
  add_input("past_key_values.0.key", FLOAT, "batch 1 past 1");
  add_input("past_key_values.0.value", FLOAT, "batch 1 past 1");
  add_nodes("present.0.key = Concat past_key_values.0.key k", A_INT(axis, 2));
  add_nodes("present.0.value = Concat past_key_values.0.value v", A_INT(axis, 2));
  add_nodes("keys = Transpose present.0.key", A_INTS(perm, 0, 1, 3, 2));
  add_nodes("scores = MatMul v keys; weights = Softmax scores; y = MatMul weights present.0.value",
            "");
  end_graph("y present.0.key present.0.value");
  save_model(18);
}
