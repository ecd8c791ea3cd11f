// Definitions that give way, and revisions, against plugins that were built for 1.0.
#include "host/helpers.h"

static tn_graph *graph;

static void start(void) {
  start_observed(STRINGS(BUNDLED("reference")), NULL);
  assert_ok(tn_context_set_backend(context, "reference"));
  graph = new_graph();
}

static void finish(void) {
  tn_graph_release(graph);
  stop_clean();
}

TestSuite(yielding, .init = start, .fini = finish);

static tn_status scatter(tn_tensor **out) {
  return tn_call_by_name(
      context, "TensorScatter",
      TENSORS(floats(SHAPE(1, 2, 1), VALUES(1, 2)), floats(SHAPE(1, 1, 1), VALUES(5))), NO_ATTRS,
      out, 1);
}

static void assert_standard_op(void) {
  tn_tensor *y = NULL;
  assert_ok(scatter(&y));
  assert_floats(y, 5, 2);
}

// What `tn_list_kernels` says of one: why it is dormant, or else outdated.
static const char *state_of_kernel(const char *plugin, const char *op) {
  static char text[512];
  tn_list *list = NULL;
  assert_ok(tn_list_kernels(runtime, NULL, &list));
  for (size_t i = 0; i < tn_list_count(list); i++) {
    const tn_kernel_info *kernel = tn_list_at(list, i);
    if (strcmp(kernel->plugin, plugin) == 0 && strcmp(kernel->op, op) == 0) {
      (void)snprintf(text, sizeof text, "%s%s", kernel->dormant, kernel->outdated);
    }
  }
  tn_list_release(list);
  return text;
}

static void assert_vendors_op(void) {
  assert_floats(call_op("TensorScatter", TENSORS(filled(1, 0)), NO_ATTRS), 7);
  assert_contains(state_of_kernel("reference", "TensorScatter"), "as 'reference' defines it");
}

Test(yielding, a_standard_op_gives_way_to_a_vendors_and_comes_back) {
  assert_standard_op();
  assert_ok(tn_plugin_load(runtime, FIXTURE("elder_own_op")));
  assert_fails(
      tn_call_by_name(context, "TensorScatter", TENSORS(filled(1, 0)), NO_ATTRS, TENSORS(NULL)),
      TN_UNSUPPORTED, "no kernel");
  assert_ok(tn_plugin_load(runtime, FIXTURE("elder_kernel")));
  assert_vendors_op();
  assert_ok(tn_plugin_unload(runtime, "elder_op"));
  assert_standard_op();
}

Test(yielding, so_it_does_if_the_vendors_came_first) {
  assert_ok(tn_plugin_unload(runtime, "reference"));
  assert_ok(tn_plugin_load(runtime, FIXTURE("elder_own_op")));
  assert_ok(tn_plugin_load(runtime, FIXTURE("elder_kernel")));
  assert_ok(tn_plugin_load(runtime, BUNDLED("reference")));
  assert_vendors_op();
}

Test(yielding, an_old_kernel_does_not_wake_against_a_new_op_and_is_told_the_cure) {
  assert_ok(tn_plugin_load(runtime, FIXTURE("elder_kernel")));
  assert_standard_op();
  assert_contains(state_of_kernel("elder_kernel", "TensorScatter"),
                  "rebuild it, or set .revision = 1");
}

Test(yielding, a_new_kernel_need_not_know_of_first_revisions) {
  (void)register_fill("TensorScatter", "reference", VALUES(3));
  tn_tensor *y = NULL;
  assert_ok(scatter(&y));
  assert_floats(y, 3, 3);
}

Test(yielding, a_kernel_that_names_its_definer_sleeps_under_any_other) {
  static const float nine = 9;
  const tn_kernel_def kernels[] = {TN_KERNEL(.op = "TensorScatter", .backend = "reference",
                                             .priority = 9, .definer = "elder_op",
                                             .run = fill_with_data, .data = (void *)&nine)};
  assert_ok(LOAD_INLINE("rebuilt", TN_KERNELS(kernels)));
  assert_standard_op();
  assert_contains(state_of_kernel("rebuilt", "TensorScatter"), "as 'elder_op' defines it");
  assert_ok(tn_plugin_load(runtime, FIXTURE("elder_own_op")));
  assert_floats(call_op("TensorScatter", TENSORS(filled(1, 0)), NO_ATTRS), 9);
}

Test(yielding, a_backend_gives_way_with_its_kernels) {
  static const float values[] = {1, 2};
  const tn_backend_def ours[] = {TN_BACKEND(.name = "opencl", .traits = TN_BACKEND_TRAIT_YIELDS)};
  const tn_backend_def theirs[] = {TN_BACKEND(.name = "opencl")};
  const tn_kernel_def our_kernels[] = {TN_KERNEL(.op = "Exp", .backend = "opencl", .priority = 9,
                                                 .run = fill_with_data, .data = (void *)values)};
  const tn_kernel_def their_kernels[] = {TN_KERNEL(.op = "Exp", .backend = "opencl",
                                                   .run = fill_with_data,
                                                   .data = (void *)(values + 1))};
  assert_ok(LOAD_INLINE("ours", TN_BACKENDS(ours), TN_KERNELS(our_kernels)));
  assert_ok(tn_context_set_backend(context, "opencl"));
  assert_floats(call_op("Exp", TENSORS(filled(1, 0)), NO_ATTRS), 1);
  assert_ok(LOAD_INLINE("theirs", TN_BACKENDS(theirs), TN_KERNELS(their_kernels)));
  assert_floats(call_op("Exp", TENSORS(filled(1, 0)), NO_ATTRS), 2);
  assert_fails(LOAD_INLINE("third", TN_BACKENDS(theirs)), TN_CONFLICT, "defined by both");
  assert_ok(tn_plugin_unload(runtime, "theirs"));
  assert_floats(call_op("Exp", TENSORS(filled(1, 0)), NO_ATTRS), 1);
}

Test(yielding, a_plugin_stands_by_for_another_of_its_name_in_either_order) {
  assert_ok(tn_context_set_backend(context, NULL));
  assert_ok(tn_plugin_load(runtime, FIXTURE("hot_1")));
  assert_ok(tn_plugin_load(runtime, FIXTURE("yielding")));
  for (int round = 0; round < 2; round++) {
    cr_assert_eq(version_of("hot.AddVersion"), 1);
    cr_assert_neq(plugin_in(TN_PLUGIN_STATE_SHADOWED, "hot").size, 0);
    assert_ok(tn_plugin_unload(runtime, "hot"));
    cr_assert_eq(version_of("hot.AddVersion"), 5);
    assert_ok(tn_plugin_load(runtime, FIXTURE("hot_1")));
  }
}

static void choose_elder(void) {
  assert_ok(tn_plugin_load(runtime, FIXTURE("elder_backend")));
  assert_ok(tn_context_set_backend(context, "elder"));
  assert_ok(tn_context_set_fallback(context, 0));
}

Test(yielding, an_old_backend_gains_the_decompositions_even_of_new_ops) {
  choose_elder();
  const tn_value_id image = add_node(
      graph, "Conv",
      IDS(add_input(graph, "x"), add_constant(graph, floats(SHAPE(1, 1, 2), VALUES(1, -1)))));
  const tn_value_id pooled =
      add_node_with(graph, "MaxPool", IDS(add_node(graph, "Relu", IDS(image))),
                    ATTRS(TN_INTS_ATTR("kernel_shape", 2)));
  add_output(graph, add_node(graph, "Softmax", IDS(add_node(graph, "Gelu", IDS(pooled)))));
  assert_floats(run_graph(graph, TENSORS(floats(SHAPE(1, 1, 4), VALUES(1, 5, 2, 9)))), 0.5F, 0.5F);
  assert_standard_op();
  cr_assert_eq(counters().fallbacks, 0);
}

Test(yielding, an_old_cast_is_never_given_a_narrow_type) {
  choose_elder();
  tn_tensor *x = filled(2, 3);
  tn_tensor *narrow = tensor_of(TN_FLOAT8_E5M2, SHAPE(1), NULL);
  assert_floats(cast(cast(x, TN_INT8), TN_FLOAT32), 3, 3);
  assert_fails(tn_call_by_name(context, "Cast", &x, 1, ATTRS(TN_INT_ATTR("to", 17)), TENSORS(NULL)),
               TN_UNSUPPORTED, "the call needs 1");
  assert_fails(
      tn_call_by_name(context, "Cast", &narrow, 1, ATTRS(TN_INT_ATTR("to", 1)), TENSORS(NULL)),
      TN_UNSUPPORTED, "the call needs 1");
  assert_contains(state_of_kernel("elder", "Cast"), "set .revision = 1");
}

Test(yielding, an_added_choice_passes_older_kernels_by) {
  const tn_op_def op =
      TN_OP(.name = "acme.Mix", .revision = 2, TN_INPUTS(TN_PORT(.name = "X")),
            TN_OUTPUTS(TN_PORT(.name = "Y")),
            TN_ATTRS(TN_ATTR(.name = "mode", .type = TN_ATTR_STRING, .s = "a", .choices = "a|b",
                             TN_ADDITIONS(TN_ADDITION(.revision = 2, .choices = "c"))),
                     TN_ATTR(.name = "steps", .type = TN_ATTR_STRINGS, .choices = "up|",
                             TN_ADDITIONS(TN_ADDITION(.revision = 1, .choices = "down")))));
  assert_ok(tn_register_op(runtime, &op, NULL, NULL));
  (void)register_fill("acme.Mix", "reference", VALUES(1));
  tn_tensor *x = filled(1, 0);
  assert_floats(call_op("acme.Mix", &x, 1,
                        ATTRS(TN_STRING_ATTR("mode", "b"), TN_STRINGS_ATTR("steps", 2, "up\0up"))),
                1);
  assert_fails(tn_call_by_name(context, "acme.Mix", &x, 1, ATTRS(TN_STRING_ATTR("mode", "c")),
                               TENSORS(NULL)),
               TN_UNSUPPORTED, "the call needs 2");
  assert_fails(tn_call_by_name(context, "acme.Mix", &x, 1,
                               ATTRS(TN_STRINGS_ATTR("steps", 2, "up\0down")), TENSORS(NULL)),
               TN_UNSUPPORTED, "the call needs 1");
  assert_fails(tn_call_by_name(context, "acme.Mix", &x, 1, ATTRS(TN_STRING_ATTR("mode", "d")),
                               TENSORS(NULL)),
               TN_INVALID_ARGUMENT, "one of a|b|c, not 'd'");
}
