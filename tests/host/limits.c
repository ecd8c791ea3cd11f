// The limits of docs/limits.md that libtenon enforces, and graphs that are large but within them.
#include "helpers.h"

#include <elf.h>
#include <stdio.h>
#include <unistd.h>

static void start(void) {
  start_observed(STRINGS(BUNDLED("reference")), NULL);
}

TestSuite(limits, .init = start, .fini = stop_clean);

enum { MOST_PORTS = 65536 };

Test(limits, a_tensor_has_16_axes_and_64_tib) {
  const int64_t ones[] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
  tn_tensor *byte = tensor_of(TN_UINT8, 16, ones, NULL);
  tn_tensor *tensor = NULL;
  assert_fails(tn_tensor_create(context, TN_UINT8, 17, ones, NULL, &tensor), TN_INVALID_ARGUMENT,
               "limit of 16");
  assert_ok(tn_tensor_view(context, byte, SHAPE(1LL << 46), &(int64_t){0}, 0, &tensor));
  assert_fails(tn_tensor_create(context, TN_UINT8, SHAPE((1LL << 46) + 1), NULL, &tensor),
               TN_INVALID_ARGUMENT, "limit of 64 TiB");
}

Test(limits, a_call_has_65536_inputs_or_outputs) {
  static tn_tensor *inputs[MOST_PORTS + 1];
  static tn_tensor *outputs[MOST_PORTS + 1];
  for (size_t i = 0; i < TN_COUNT(inputs); i++) {
    inputs[i] = i == 0 ? filled(1, 1) : inputs[0];
  }
  assert_floats(call_op("Sum", inputs, MOST_PORTS, NO_ATTRS), MOST_PORTS);
  assert_fails(tn_call_by_name(context, "Sum", inputs, MOST_PORTS + 1, NO_ATTRS, outputs, 1),
               TN_INVALID_ARGUMENT, "at most 65536");
  assert_fails(tn_call_by_name(context, "Split", inputs, 1, NO_ATTRS, outputs, MOST_PORTS + 1),
               TN_INVALID_ARGUMENT, "at most 65536");
}

Test(limits, a_call_has_256_attributes) {
  tn_attr attrs[257];
  tn_tensor *output = NULL;
  for (size_t i = 0; i < TN_COUNT(attrs); i++) {
    attrs[i] = (tn_attr)TN_INT_ATTR("axis", 0);
  }
  assert_fails(tn_call_by_name(context, "Softmax", TENSORS(filled(1, 1)), attrs, 257, &output, 1),
               TN_INVALID_ARGUMENT, "at most 256 attributes");
}

Test(limits, an_attribute_lists_268_million_numbers) {
  const tn_attr perm = {.size = sizeof perm,
                        .type = TN_ATTR_INTS,
                        .name = "perm",
                        .ints = &(int64_t){0},
                        .count = (1 << 28) + 1};
  tn_tensor *output = NULL;
  assert_fails(tn_call_by_name(context, "Transpose", TENSORS(filled(1, 1)), &perm, 1, &output, 1),
               TN_INVALID_ARGUMENT, "limit of 268435456");
}

Test(limits, scopes_nest_65536_deep) {
  tn_status status = TN_OK;
  int depth = 1; // the suite's own
  while (depth <= 65536 && (status = tn_scope_begin(context)) == TN_OK) {
    depth++;
  }
  assert_fails(status, TN_WRONG_STATE, "at most 65536 deep");
  cr_assert_eq(depth, 65536);
}

Test(limits, a_context_has_4096_threads) {
  assert_ok(tn_context_set_threads(context, 4096));
  assert_fails(tn_context_set_threads(context, 4097), TN_INVALID_ARGUMENT, "at most 4096 threads");
}

// Adds nodes until one is refused, and returns how many were taken.
static int fill_graph(uint32_t outputs, bool has_distinct_ops, const char *message) {
  static tn_value_id values[MOST_PORTS];
  tn_graph *graph = new_graph();
  tn_status status = TN_OK;
  char op[32] = "Neg";
  int count = -1;
  while (status == TN_OK && ++count <= 1 << 22) {
    if (has_distinct_ops) {
      (void)snprintf(op, sizeof op, "Op%d", count);
    }
    status = tn_graph_add_node(graph, op, NULL, NULL, 0, NO_ATTRS, values, outputs);
  }
  assert_fails(status, TN_INVALID_ARGUMENT, message);
  tn_graph_release(graph);
  return count;
}

Test(limits, a_graph_has_so_many_nodes_values_and_ops) {
  cr_assert_eq(fill_graph(0, false, "at most 4194304 nodes"), 4194304);
  cr_assert_eq(fill_graph(MOST_PORTS, false, "16777216 values"), 16777216 / MOST_PORTS);
  cr_assert_eq(fill_graph(0, true, "at most 4096 different ops"), 4096);
}

Test(limits, a_node_has_65536_inputs_or_outputs) {
  static tn_value_id values[MOST_PORTS + 1];
  tn_graph *graph = new_graph();
  add_input(graph, "x");
  assert_fails(tn_graph_add_node(graph, "Sum", NULL, values, MOST_PORTS + 1, NO_ATTRS, values, 1),
               TN_INVALID_ARGUMENT, "at most 65536");
  assert_fails(tn_graph_add_node(graph, "Split", NULL, values, 1, NO_ATTRS, values, MOST_PORTS + 1),
               TN_INVALID_ARGUMENT, "at most 65536");
  tn_graph_release(graph);
}

// The first Sum frees every other value, which leaves as many gaps in the arena as can be.
Test(limits, a_graph_as_wide_as_a_node_allows_runs) {
  static tn_value_id halves[2][MOST_PORTS];
  tn_graph *graph = new_graph();
  const tn_value_id x = add_input(graph, "x");
  for (int i = 0; i < 2 * MOST_PORTS; i++) {
    halves[i % 2][i / 2] = add_node(graph, i % 2 ? "Neg" : "Relu", IDS(x));
  }
  const tn_value_id plus =
      add_node(graph, "Abs", IDS(add_node(graph, "Sum", halves[0], MOST_PORTS)));
  const tn_value_id minus = add_node(graph, "Sum", halves[1], MOST_PORTS);
  add_output(graph, add_node(graph, "Sub", IDS(plus, minus)));
  assert_floats(run_graph(graph, TENSORS(filled(1, 1))), 2 * MOST_PORTS);
  tn_graph_release(graph);
}

static tn_value_id add_integer(tn_graph *graph, int64_t value) {
  return add_constant(graph, tensor_of(TN_INT64, SHAPE(1), &value));
}

Test(limits, a_shape_at_the_end_of_a_long_chain_of_constants_is_folded) {
  tn_graph *graph = new_graph();
  tn_value_id size = add_integer(graph, 2);
  for (int i = 0; i < 50000; i++) {
    size = add_node(graph, "Neg", IDS(size));
  }
  add_output(graph, add_node(graph, "ConstantOfShape", IDS(size)));
  assert_floats(run_graph(graph, NULL, 0), 0, 0);
  tn_graph_release(graph);
}

Test(limits, a_huge_constant_is_left_to_the_run) {
  tn_graph *graph = new_graph();
  const tn_value_id one = add_integer(graph, 1);
  const tn_value_id many = add_integer(graph, 1LL << 40);
  add_output(graph, add_node(graph, "Range", IDS(one, many, one)));
  const tn_value_id zeros = add_node(graph, "ConstantOfShape", IDS(many));
  add_output(graph, add_node(graph, "NonZero", IDS(zeros)));
  const tn_value_id ones = add_node(graph, "Expand", IDS(one, many));
  add_output(graph, add_node(graph, "Neg", IDS(ones)));
  add_output(graph, add_node(graph, "Shape", IDS(ones)));
  cr_assert_str_eq(placements(graph, NULL, 0), "kernel@reference kernel@reference kernel@reference "
                                               "view kernel@reference folded");
  tn_graph_release(graph);
}

Test(limits, folding_stops_at_256_mib_and_what_is_left_still_runs) {
  tn_graph *graph = new_graph();
  const tn_value_id one = add_constant(graph, filled(1, 1));
  const tn_value_id size = add_integer(graph, 100 << 18);
  const tn_value_id last = add_integer(graph, -1);
  tn_value_id picks[3];
  for (size_t i = 0; i < TN_COUNT(picks); i++) {
    const tn_value_id zeros = add_node(graph, "ConstantOfShape", IDS(size));
    picks[i] = add_node(graph, "Gather", IDS(zeros, last));
  }
  add_output(graph, add_node(graph, "Sum", IDS(one, picks[0], picks[1], picks[2])));
  cr_assert_str_eq(
      placements(graph, NULL, 0),
      "folded folded folded folded kernel@reference kernel@reference kernel@reference");
  assert_floats(run_graph(graph, NULL, 0), 1);
  tn_graph_release(graph);
}

Test(limits, a_plugin_file_has_4_gib) {
  const char *path = copy_file(FIXTURE("hot_1"), "large.so", -1);
  tn_list *list = NULL;
  cr_assert_eq(truncate(path, (4LL << 30) + 1), 0);
  assert_fails(tn_plugin_load(runtime, path), TN_BAD_PLUGIN, "limit of 4 GiB");
  assert_fails(tn_plugin_inspect(path, &list), TN_BAD_PLUGIN, "limit of 4 GiB");
}

// Writes a shared object with that many segments, all of which are this one.
static const char *write_elf(uint16_t segments, uint32_t type, const void *content, size_t bytes) {
  Elf64_Ehdr header;
  memcpy(&header, read_file(FIXTURE("hot_1")), sizeof header);
  header.e_phoff = sizeof header;
  header.e_phnum = segments;
  header.e_shoff = header.e_shnum = 0;
  const Elf64_Phdr segment = {
      .p_type = type, .p_offset = sizeof header + segments * sizeof segment, .p_filesz = bytes};
  const char *path = scratch_path("made.so");
  FILE *file = fopen(path, "wb");
  (void)fwrite(&header, sizeof header, 1, file);
  for (uint16_t i = 0; i < segments; i++) {
    (void)fwrite(&segment, sizeof segment, 1, file);
  }
  (void)fwrite(content, 1, bytes, file);
  cr_assert_eq(fclose(file), 0);
  return path;
}

// Its last words are the ones that refuse it.
static const char *write_note(uint32_t bytes) {
  static struct {
    Elf64_Nhdr header;
    char owner[8];
    char text[(1 << 16) + 4];
  } note = {.owner = TN_NOTE_OWNER};
  note.header = (Elf64_Nhdr){sizeof TN_NOTE_OWNER, bytes, TN_NOTE_TYPE};
  char *next = note.text;
  for (int i = 0; i < 1000; i++) {
    next = stpcpy(next, "unknown=key") + 1;
  }
  next = stpcpy(stpcpy(next, "name=long") + 1, "abi=1.0") + 1;
  (void)sprintf(next, "cpu=%*s", (int)(note.text + bytes - next - sizeof "cpu="), "avx4096");
  return write_elf(1, PT_NOTE, &note, sizeof note);
}

Test(limits, a_note_has_64_kib_and_is_read_to_its_end) {
  assert_fails(tn_plugin_load(runtime, write_note(65536)), TN_BAD_PLUGIN, "it needs avx4096");
  assert_fails(tn_plugin_load(runtime, write_note(65537)), TN_BAD_PLUGIN, "the limit is 65536");
}

Test(limits, a_plugin_file_has_256_segments_and_4096_dynamic_entries) {
  static Elf64_Dyn entries[4098];
  for (size_t i = 0; i < 4096; i++) {
    entries[i].d_tag = DT_DEBUG;
  }
  assert_fails(tn_plugin_load(runtime, write_elf(256, PT_DYNAMIC, entries, sizeof entries)),
               TN_BAD_PLUGIN, "no Tenon note");
  assert_fails(tn_plugin_load(runtime, write_elf(257, PT_DYNAMIC, entries, sizeof entries)),
               TN_BAD_PLUGIN, "more segments than the limit of 256");
  entries[4096].d_tag = DT_DEBUG;
  assert_fails(tn_plugin_load(runtime, write_elf(1, PT_DYNAMIC, entries, sizeof entries)),
               TN_BAD_PLUGIN, "more entries than the limit of 4096");
}

Test(limits, a_name_has_128_characters) {
  char name[130];
  (void)snprintf(name, sizeof name, "n%0128d", 0);
  assert_fails(LOAD_INLINE(name, .version = "1"), TN_BAD_PLUGIN, "at most 128");
  name[128] = '\0';
  assert_ok(LOAD_INLINE(name, .version = "1"));
}

Test(limits, a_schema_has_256_inputs_outputs_or_attributes) {
  static tn_port ports[257];
  const tn_op_def op = TN_OP(.name = "test.Wide", .inputs = ports, .input_count = TN_COUNT(ports));
  assert_fails(tn_register_op(runtime, &op, NULL, NULL), TN_INVALID_ARGUMENT, "more than 256");
}

Test(limits, a_manifest_has_a_million_definitions_in_1024_parts) {
  static const tn_manifest empty = TN_PART();
  static const tn_manifest *parts[1026];
  static const tn_kernel_def kernel = TN_KERNEL();
  assert_fails(LOAD_INLINE("large", .kernels = &kernel, .kernel_count = (1 << 20) + 1),
               TN_BAD_PLUGIN, "more than 1048576");
  for (size_t i = 0; i < 1025; i++) {
    parts[i] = &empty;
  }
  assert_fails(LOAD_INLINE("parted", .parts = parts), TN_BAD_PLUGIN, "more than 1024 parts");
  assert_ok(LOAD_INLINE("parted", .parts = parts + 1));
}

Test(limits, a_backend_has_1024_devices_and_16_native_objects) {
  static const tn_backend_def backends[] = {TN_BACKEND(.name = "idle")};
  assert_ok(LOAD_INLINE("idle", TN_BACKENDS(backends)));
  assert_fails(tn_backend_start(runtime, "idle:1024"), TN_INVALID_ARGUMENT, "below 1024");
  char kind[] = "a";
  for (; kind[0] < 'a' + 16; kind[0]++) {
    assert_ok(tn_backend_set_native(runtime, "idle", kind, kind));
  }
  assert_fails(tn_backend_set_native(runtime, "idle", kind, kind), TN_INVALID_ARGUMENT,
               "at most 16 native objects");
}
