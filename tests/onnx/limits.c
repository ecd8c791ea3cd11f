// The limits on models and tensor files, and models that are large but within them.
#include "onnx/builder.h"

#include <stdio.h>
#include <unistd.h>

TestSuite(limits, .init = enter_scratch, .fini = leave_model);

static tn_status save_and_load(void) {
  save_model(17);
  return load_model(NULL);
}

static void repeat(int count, const char *text) {
  for (int i = 0; i < count; i++) {
    add_text("%s", text);
  }
}

static tn_status load_weight_of_rank(int rank) {
  add_text("initializer { name: 'y' data_type: 1 float_data: 1");
  repeat(rank, "dims: 1");
  add_text("}");
  return save_and_load();
}

Test(limits, a_weight_or_a_port_has_16_axes) {
  assert_ok(load_weight_of_rank(16));
  assert_fails(load_weight_of_rank(17), TN_UNSUPPORTED, "17 axes, and the limit is 16");
  add_input("y", FLOAT, "1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1");
  assert_fails(save_and_load(), TN_UNSUPPORTED, "more than 16 axes");
}

// The graph, its input and that input's type are the first three.
static tn_status load_nested_messages(int depth) {
  add_text("input { name: 'y' type {");
  for (int i = 3; i < depth; i++) {
    add_text(i % 2 ? "sequence_type {" : "elem_type {");
  }
  repeat(depth - 1, "}");
  return save_and_load();
}

Test(limits, messages_nest_64_deep) {
  assert_fails(load_nested_messages(64), TN_UNSUPPORTED, "sequences");
  assert_fails(load_nested_messages(65), TN_UNSUPPORTED, "nested more than 64 deep");
}

// Functions F0 and so on, each of which calls the next once or twice. The last has this body.
static tn_status load_functions(int count, int calls, const char *body) {
  add_input("x", FLOAT, NULL);
  add_nodes("y = F0 x", "domain: 'f'");
  end_graph("y");
  for (int i = 0; i < count; i++) {
    add_text("functions { domain: 'f' name: 'F%d' input: 'x' output: 'y'", i);
    if (i + 1 < count) {
      for (int call = 0; call < calls; call++) {
        add_text("node { domain: 'f' op_type: 'F%d' input: '%s' output: '%s' }", i + 1,
                 call == 0 ? "x" : "t", call + 1 == calls ? "y" : "t");
      }
    }
    add_text("%s }", i + 1 < count ? "" : body);
  }
  return save_and_load();
}

#define NEGATION "node { op_type: 'Neg' input: 'x' output: 'y' "

Test(limits, functions_nest_64_deep) {
  assert_ok(load_functions(64, 1, NEGATION "}"));
  assert_fails(load_functions(65, 1, NEGATION "}"), TN_UNSUPPORTED, "nested more than 64 deep");
  assert_fails(load_functions(2, 1, "node { domain: 'f' op_type: 'F0' input: 'x' output: 'y' }"),
               TN_UNSUPPORTED, "recursive");
}

// The text lasts until the next call.
static const char *with_filler(const char *before, int bytes, const char *after) {
  static char text[2 << 20];
  snprintf(text, sizeof text, "%s%0*d%s", before, bytes, 0, after);
  return text;
}

Test(limits, functions_expand_to_two_million_items_however_they_are_spent) {
  const char *message = "functions expand to more than 2097152";
  assert_fails(load_functions(40, 2, NEGATION "}"), TN_UNSUPPORTED, message);
  assert_fails(load_functions(9, 2, with_filler(NEGATION "name: '", 1 << 20, "' }")),
               TN_UNSUPPORTED, message);
  const char *tensor = NEGATION "attribute { name: 't' t { data_type: 2 dims: 1048576 raw_data: '";
  assert_fails(load_functions(9, 2, with_filler(tensor, 1 << 20, "' } } }")), TN_UNSUPPORTED,
               message);
}

Test(limits, the_calls_of_a_function_share_its_constants) {
  assert_ok(load_functions(9, 2,
                           "node { op_type: 'Add' input: ['x', 'k'] output: 'y' }"
                           "node { op_type: 'Constant' output: 'k' attribute { name: 'value'"
                           "  t { data_type: 1 float_data: 2 } } }"));
  tn_list *spaces = NULL;
  assert_ok(tn_list_spaces(runtime, &spaces));
  cr_assert_eq(((const tn_space_info *)tn_list_at(spaces, 0))->storages, 1);
  tn_list_release(spaces);
  assert_floats(run_model(TENSORS(floats(SHAPE(1), VALUES(1)))), 513);
}

Test(limits, a_model_has_a_million_nodes) {
  add_input("y", FLOAT, NULL);
  repeat(1024, "node { domain: 'f' op_type: 'F' }");
  add_text("node { op_type: 'A' }");
  end_graph("y");
  add_text("functions { domain: 'f' name: 'F'");
  repeat(1024, "node { op_type: 'A' }");
  add_text("}");
  assert_fails(save_and_load(), TN_UNSUPPORTED, "more than 1048576 nodes");
}

Test(limits, a_node_has_256_attributes) {
  add_input("y", FLOAT, NULL);
  add_text("node { op_type: 'Neg'");
  repeat(257, A_INT(a, 1));
  add_text("}");
  assert_fails(save_and_load(), TN_UNSUPPORTED, "more than 256 attributes");
}

Test(limits, sparse_tensors_take_4_gib_together) {
  static const char *const sizes[][2] = {{"a", "1"}, {"b", "4294967296"}};
  for (int i = 0; i < 2; i++) {
    add_text("sparse_initializer { dims: %s indices { data_type: 7 dims: 0 }", sizes[i][1]);
    add_text("values { name: '%s' data_type: 2 dims: 0 } }", sizes[i][0]);
  }
  end_graph("a b");
  assert_fails(save_and_load(), TN_UNSUPPORTED, "at most 4 GiB");
}

Test(limits, a_model_file_has_1_gib_besides_its_weights) {
  // The producer's name, in a file that is all a hole.
  write_file("model.onnx", "\x12\x81\x80\x80\x80\x04", 6);
  cr_assert_eq(truncate("model.onnx", 6 + (1 << 30) + 1), 0);
  assert_fails(load_model(NULL), TN_UNSUPPORTED, "at most 1 GiB");
}

Test(limits, a_model_file_has_16_million_fields) {
  const size_t bytes = 2 * (((size_t)1 << 24) + 1);
  void *versions = NULL;
  assert_ok(tn_tensor_map(tensor_of(TN_UINT8, SHAPE(bytes), NULL), TN_ACCESS_WRITE, &versions));
  memset(versions, 8, bytes);
  assert_fails(tn_onnx_load_memory(runtime, versions, bytes, NULL, &graph), TN_UNSUPPORTED,
               "at most 16777216 fields");
}

static tn_status read_output_of(const char *command, tn_tensor **out_tensor) {
  char path[32];
  FILE *output = popen(command, "r");
  snprintf(path, sizeof path, "/dev/fd/%d", fileno(output));
  const tn_status status = tn_onnx_read_tensor(context, path, out_tensor);
  cr_assert_eq(pclose(output), 0);
  return status;
}

Test(limits, a_pipe_brings_2_gib) {
  enum { COUNT = 300001 };
  static float values[COUNT];
  for (int i = 0; i < COUNT; i++) {
    values[i] = (float)i;
  }
  tn_tensor *tensor = NULL;
  assert_ok(tn_onnx_write_npy(floats(SHAPE(COUNT), values), "long.npy"));
  assert_ok(read_output_of("cat long.npy", &tensor));
  check_floats(tensor, values, COUNT, __FILE__, __LINE__);
  assert_fails(read_output_of("head -c 2147483649 /dev/zero", &tensor), TN_UNSUPPORTED,
               "at most 2 GiB");
}

static tn_status read_npy(const char *shape, uint32_t header_bytes) {
  tn_tensor *array = NULL;
  FILE *file = fopen("array", "wb");
  fwrite("\x93NUMPY\2", 1, 8, file);
  fwrite(&header_bytes, sizeof header_bytes, 1, file);
  const int used = fprintf(file, "{'descr': 'u1', 'fortran_order': False, 'shape': (%s)}", shape);
  fprintf(file, "%*s\7", (int)header_bytes - used, "");
  cr_assert_eq(fclose(file), 0);
  return tn_onnx_read_tensor(context, "array", &array);
}

Test(limits, an_array_has_16_axes_and_a_header_of_1_mib) {
  assert_ok(read_npy("1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1", 1 << 20));
  assert_fails(read_npy("1,", (1 << 20) + 1), TN_UNSUPPORTED, "limit of 1 MiB");
  assert_fails(read_npy("1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1", 128), TN_UNSUPPORTED, "limit of 16");
}

Test(limits, a_long_chain_in_reverse_order_with_a_weight_for_each_node_runs) {
  enum { COUNT = 100000 };
  add_input("v0", FLOAT, NULL);
  for (int i = COUNT; i > 0; i--) {
    add_text("node { op_type: 'Add' input: ['v%d', 'w%d'] output: 'v%d' }", i - 1, i, i);
    add_text("initializer { name: 'w%d' data_type: 1 float_data: 1 }", i);
  }
  end_graph("v100000");
  make_model(17);
  assert_floats(run_model(TENSORS(floats(SHAPE(1), VALUES(5)))), COUNT + 5);
}
