// Ops that run as their pieces, and the order in which that is chosen.
#include "host/helpers.h"

#include <math.h>

static tn_graph *graph;

static void start(void) {
  start_observed(STRINGS(BUNDLED("reference"), FIXTURE("core"), TOY), NULL);
  assert_ok(tn_context_set_backend(context, "core"));
  graph = new_graph();
}

static void finish(void) {
  tn_graph_release(graph);
  stop_clean();
}

TestSuite(decompositions, .init = start, .fini = finish);

static const float one = 1;

static void assert_near(tn_tensor *got, tn_tensor *wanted) {
  float *values[2];
  assert_ok(tn_tensor_map(got, TN_ACCESS_READ, (void **)&values[0]));
  assert_ok(tn_tensor_map(wanted, TN_ACCESS_READ, (void **)&values[1]));
  cr_assert(tn_same_shape(tn_tensor_describe(got), tn_tensor_describe(wanted)));
  for (int64_t i = 0; i < tn_tensor_describe(got)->count; i++) {
    cr_assert(values[0][i] == values[1][i] ||
                  fabsf(values[0][i] - values[1][i]) <= 2e-5F * fmaxf(1, fabsf(values[1][i])),
              "element %ld is %g, not %g", (long)i, values[0][i], values[1][i]);
  }
}

// The call gives on `core`, with no fallback, what the oracle gives.
static void assert_as_oracle(const char *op, tn_tensor *const *inputs, uint32_t count,
                             const tn_attr *attrs, uint32_t attr_count) {
  assert_ok(tn_context_set_fallback(context, 0));
  assert_ok(tn_context_set_backend(context, "core"));
  tn_tensor *got = call_op(op, inputs, count, attrs, attr_count);
  assert_ok(tn_context_set_backend(context, "reference"));
  assert_near(got, call_op(op, inputs, count, attrs, attr_count));
}

static tn_tensor *waves(uint32_t rank, const int64_t *shape) {
  tn_tensor *tensor = floats(rank, shape, NULL);
  float *values = NULL;
  assert_ok(tn_tensor_map(tensor, TN_ACCESS_WRITE, (void **)&values));
  for (int64_t i = 0; i < tn_tensor_describe(tensor)->count; i++) {
    values[i] = (float)(i * 7919 % 1013) / 1013 - 0.5F;
  }
  return tensor;
}

Test(decompositions, the_template_has_a_kernel_for_each_core_op_and_no_more_than_32) {
  tn_list *ops = NULL;
  tn_list *kernels = NULL;
  size_t core = 0;
  assert_ok(tn_list_ops(runtime, NULL, &ops));
  assert_ok(tn_list_kernels(runtime, "core", &kernels));
  for (size_t i = 0; i < tn_list_count(ops); i++) {
    const tn_op_info *op = tn_list_at(ops, i);
    if (op->schema->traits & TN_OP_TRAIT_CORE) {
      cr_assert_str_eq(((const tn_kernel_info *)tn_list_at(kernels, core++))->op, op->schema->name);
      cr_assert(op->schema->first_revision == 0 && !(op->flags & TN_OP_INFO_DECOMPOSES));
    }
  }
  cr_assert(core == tn_list_count(kernels) && core <= 32);
  tn_list_release(ops);
  tn_list_release(kernels);
}

Test(decompositions, a_single_call_runs_as_pieces_and_is_no_fallback) {
  tn_tensor *x = floats(SHAPE(2), VALUES(1000, 1000));
  assert_floats(call_op("Softmax", TENSORS(x), NO_ATTRS), 0.5F, 0.5F);
  const uint64_t prepares = counters().prepares;
  assert_floats(call_op("Softmax", TENSORS(x), NO_ATTRS), 0.5F, 0.5F);
  cr_assert(counters().fallbacks == 0 && counters().prepares == prepares);
  tn_list *list = NULL;
  assert_ok(tn_call_explain(context, "Softmax", &x, 1, NO_ATTRS, 1, &list));
  const tn_candidate_info *first = tn_list_at(list, 0);
  cr_assert_eq(first->flags, TN_CANDIDATE_CHOSEN | TN_CANDIDATE_DECOMPOSED);
  tn_list_release(list);
}

Test(decompositions, an_output_may_be_the_input_or_have_strides) {
  tn_tensor *x = floats(SHAPE(2, 2), VALUES(-1, 2, -3, 4));
  tn_tensor *turned = call_op("Transpose", TENSORS(x), NO_ATTRS);
  assert_ok(tn_call_by_name(context, "Abs", &x, 1, NO_ATTRS, &turned, 1));
  assert_floats(x, 1, 3, 2, 4);
  tn_tensor *same = call_op("Dropout", TENSORS(x), NO_ATTRS);
  cr_assert_neq(state_of(same).storage, state_of(x).storage);
}

Test(decompositions, a_node_keeps_its_entry_and_its_pieces_have_a_list) {
  add_output(graph,
             add_node(graph, "Softmax", IDS(add_node(graph, "Exp", IDS(add_input(graph, "x"))))));
  cr_assert_str_eq(placements(graph, TENSORS(filled(4, 1))), "kernel@core pieces");
  cr_assert_str_eq(pieces_of(graph, TENSORS(filled(4, 1))),
                   "ReduceMax@core Sub@core Exp@core ReduceSum@core Div@core");
  assert_floats(run_graph(graph, TENSORS(filled(4, 1))), 0.25F, 0.25F, 0.25F, 0.25F);
}

Test(decompositions, a_kernel_that_comes_takes_over_from_the_pieces_and_gives_back) {
  add_output(graph, add_node(graph, "Relu", IDS(add_input(graph, "x"))));
  const char *const ops[] = {"Relu", "Max"}; // the op itself, and its piece
  for (size_t i = 0; i < TN_COUNT(ops); i++) {
    assert_floats(run_graph(graph, TENSORS(filled(1, -3))), 0);
    assert_floats(call_op("Relu", TENSORS(filled(1, -3)), NO_ATTRS), 0);
    const uint64_t id = register_fill(ops[i], "core", &one);
    assert_floats(run_graph(graph, TENSORS(filled(1, -3))), 1);
    assert_floats(call_op("Relu", TENSORS(filled(1, -3)), NO_ATTRS), 1);
    assert_ok(tn_unregister(runtime, id));
  }
  assert_floats(run_graph(graph, TENSORS(filled(1, -3))), 0);
}

static tn_status decline(tn_call *call) {
  return tn_decline(call, "not today");
}

Test(decompositions, a_kernel_that_declines_leaves_the_node_to_its_pieces) {
  const tn_kernel_def kernel =
      TN_KERNEL(.op = "Relu", .backend = "core", .prepare = decline, .run = fill_with_data);
  assert_ok(tn_register_kernel(runtime, &kernel, NULL, NULL));
  assert_ok(tn_context_set_fallback(context, 0));
  add_output(graph, add_node(graph, "Relu", IDS(add_input(graph, "x"))));
  assert_floats(run_graph(graph, TENSORS(floats(SHAPE(2), VALUES(-1, 2)))), 0, 2);
  cr_assert_str_eq(pieces_of(graph, TENSORS(filled(2, 0))), "Max@core");
}

Test(decompositions, the_order_is_whole_pieces_other_kernels_any_pieces_and_the_oracle) {
  const tn_backend_def backends[] = {TN_BACKEND(.name = "bare", .priority = -3000),
                                     TN_BACKEND(.name = "other", .priority = -10)};
  assert_ok(LOAD_INLINE("two", TN_BACKENDS(backends)));
  assert_ok(tn_plugin_unload(runtime, "core"));
  assert_ok(tn_context_set_backend(context, "bare"));
  add_output(graph, add_node(graph, "Reciprocal",
                             IDS(add_node(graph, "Ceil", IDS(add_input(graph, "x"))))));
  tn_tensor *x = filled(1, 2);
  cr_assert_str_eq(placements(graph, &x, 1), "kernel@reference kernel@reference");
  (void)register_fill("Floor", "bare", &one);
  cr_assert_str_eq(pieces_of(graph, &x, 1), "Neg@reference Floor@bare Neg@reference");
  (void)register_fill("Ceil", "other", &one);
  cr_assert_str_eq(placements(graph, &x, 1), "kernel@other kernel@reference");
  (void)register_fill("Mul", "bare", &one);
  cr_assert_str_eq(pieces_of(graph, &x, 1), "Mul@bare Floor@bare Mul@bare");
}

Test(decompositions, with_fallback_forbidden_the_error_names_the_missing_piece) {
  assert_ok(tn_context_set_backend(context, "toy"));
  assert_ok(tn_context_set_fallback(context, 0));
  assert_fails(tn_call_by_name(context, "Ceil", TENSORS(filled(1, 1)), NO_ATTRS, TENSORS(NULL)),
               TN_UNSUPPORTED, "its decomposition does not serve");
}

static tn_status claim_maxima(const tn_offer *offer) {
  for (uint32_t i = 0; i < offer->graph->node_count; i++) {
    const tn_node *node = offer->graph->nodes[i];
    if (node->flags & TN_NODE_OFFERED &&
        (strcmp(node->op, "Max") == 0 || strcmp(node->op, "Sigmoid") == 0)) {
      TN_TRY(offer->host->claim_region(offer, &i, 1, 0));
    }
  }
  return TN_OK;
}

static tn_status accept(tn_call *call) {
  (void)call;
  return TN_OK;
}

static tn_status write_nine(const tn_call *call) {
  tn_out(call, 0, float)[0] = 9;
  return TN_OK;
}

static void load_hook(bool has_kernel) {
  static const tn_claim_def hook = {
      .size = sizeof hook, .claim = claim_maxima, .prepare = accept, .run = write_nine};
  const tn_backend_def backends[] = {TN_BACKEND(.name = "hook", .priority = 50, .claim = &hook)};
  const tn_kernel_def kernels[] = {
      TN_KERNEL(.op = "Max", .backend = "hook", .types = TN_TYPES(TN_FLOAT32), .run = write_nine)};
  assert_ok(
      LOAD_INLINE("hook", TN_BACKENDS(backends), .kernels = kernels, .kernel_count = has_kernel));
}

Test(decompositions, a_claim_hook_is_offered_the_whole_op_and_then_its_pieces) {
  load_hook(false);
  assert_ok(tn_context_set_backend(context, "hook"));
  assert_ok(tn_context_set_fallback(context, 0));
  add_output(graph,
             add_node(graph, "Relu", IDS(add_node(graph, "Sigmoid", IDS(add_input(graph, "x"))))));
  cr_assert_str_eq(placements(graph, TENSORS(filled(1, 0))), "region@hook pieces");
  cr_assert_str_eq(pieces_of(graph, TENSORS(filled(1, 0))), "Max@hook");
  assert_floats(call_op("Relu", TENSORS(filled(1, 0)), NO_ATTRS), 9);
}

Test(decompositions, what_a_backend_leaves_is_offered_to_the_fallbacks_hook) {
  load_hook(true);
  assert_ok(tn_context_set_backend(context, "toy"));
  const tn_value_id x = add_input(graph, "x");
  add_output(graph, add_node(graph, "Max", IDS(x, x)));
  cr_assert_str_eq(placements(graph, TENSORS(filled(1, 0))), "region@hook");
  assert_floats(run_graph(graph, TENSORS(filled(1, 0))), 9);
  cr_assert_eq(counters().fallbacks, 1);
}

static tn_status twice(const tn_call *call) {
  return tn_build_result(call, 0, tn_build(call, "Add", 0, 0));
}

static tn_status itself(const tn_call *call) {
  return tn_build_result(call, 0, tn_build(call, call->op, 0));
}

static tn_status wrong_shape(const tn_call *call) {
  return tn_build_result(call, 0, tn_build(call, "ReduceSum", 0));
}

static tn_status unknown_piece(const tn_call *call) {
  return tn_build_result(call, 0, tn_build(call, "Neg", tn_build(call, "Nothing", 0)));
}

static void define(const char *name, tn_status (*decompose)(const tn_call *)) {
  const tn_op_def op = TN_OP(.name = name, .decompose = decompose, TN_INPUTS(TN_PORT(.name = "X")),
                             TN_OUTPUTS(TN_PORT(.name = "Y")));
  assert_ok(tn_register_op(runtime, &op, NULL, NULL));
}

Test(decompositions, a_vendors_op_needs_no_kernel_on_any_backend) {
  define("acme.Twice", twice);
  assert_ok(tn_context_set_fallback(context, 0));
  const tn_value_id folded = add_node(graph, "acme.Twice", IDS(add_constant(graph, filled(2, 5))));
  add_output(graph,
             add_node(graph, "Add",
                      IDS(add_node(graph, "acme.Twice", IDS(add_input(graph, "x"))), folded)));
  for (const char *const *backend = STRINGS("core", "reference", "toy"); *backend; backend++) {
    assert_ok(tn_context_set_backend(context, *backend));
    assert_floats(call_op("acme.Twice", TENSORS(filled(2, 3)), NO_ATTRS), 6, 6);
    assert_floats(run_graph(graph, TENSORS(filled(2, 3))), 16, 16);
    assert_contains(placements(graph, TENSORS(filled(2, 3))), "folded pieces kernel@");
  }
}

Test(decompositions, a_faulty_one_is_an_error_that_says_why) {
  define("acme.Circle", itself);
  define("acme.Shape", wrong_shape);
  define("acme.Unknown", unknown_piece);
  tn_tensor *x = filled(2, 1);
  assert_fails(tn_call_by_name(context, "acme.Circle", &x, 1, NO_ATTRS, TENSORS(NULL)),
               TN_BAD_PLUGIN, "in a circle");
  assert_fails(tn_call_by_name(context, "acme.Shape", &x, 1, NO_ATTRS, TENSORS(NULL)),
               TN_UNSUPPORTED, "its output 0 is float32[1], but the op's is float32[2]");
  assert_fails(tn_call_by_name(context, "acme.Unknown", &x, 1, NO_ATTRS, TENSORS(NULL)),
               TN_UNSUPPORTED, "unknown op 'Nothing'");
  add_output(graph, add_node(graph, "acme.Circle", IDS(add_input(graph, "x"))));
  assert_fails(tn_graph_run(context, graph, &x, 1, TENSORS(NULL)), TN_BAD_PLUGIN, "in a circle");
}

Test(decompositions, a_vendors_kernel_on_reference_is_no_fallback_for_a_backend_in_host_memory) {
  define("acme.Plain", NULL);
  (void)register_fill("acme.Plain", "reference", &one);
  assert_ok(tn_context_set_fallback(context, 0));
  assert_floats(call_op("acme.Plain", TENSORS(filled(1, 0)), NO_ATTRS), 1);
  cr_assert_eq(counters().fallbacks, 0);
  assert_ok(tn_context_set_backend(context, "toy"));
  assert_fails(
      tn_call_by_name(context, "acme.Plain", TENSORS(filled(1, 0)), NO_ATTRS, TENSORS(NULL)),
      TN_UNSUPPORTED, "fallback is forbidden");
}

Test(decompositions, large_windows_go_in_bands_of_bounded_size) {
  tn_tensor *x = waves(SHAPE(1, 2, 640, 512));
  tn_tensor *w = frozen(waves(SHAPE(1, 2, 3, 3)));
  assert_as_oracle("Conv", TENSORS(x, w), ATTRS(TN_INTS_ATTR("pads", 1, 1, 1, 1)));
  assert_as_oracle("MaxPool", TENSORS(waves(SHAPE(1, 1, 4400))),
                   ATTRS(TN_INTS_ATTR("kernel_shape", 2048)));
  tn_graph *pieces = NULL;
  tn_list *values = NULL;
  assert_ok(tn_graph_from_decomposition(context, "Conv", TENSORS(x, w), NO_ATTRS, 1, &pieces));
  assert_ok(tn_graph_infer(context, pieces,
                           (const tn_view *[]){tn_tensor_describe(x), tn_tensor_describe(w)}, 2, 1,
                           &values));
  for (size_t i = 0; i < tn_list_count(values); i++) {
    cr_assert_lt(((const tn_view *)tn_list_at(values, i))->count,
                 4300000); // all the patches are 5.9 million
  }
  tn_list_release(values);
  tn_graph_release(pieces);
}

Test(decompositions, a_long_filter_keeps_one_table_and_a_flat_image_is_cut_too) {
  tn_tensor *signal = waves(SHAPE(1, 1, 20000));
  assert_as_oracle("Conv", TENSORS(signal, waves(SHAPE(1, 1, 512))),
                   ATTRS(TN_INTS_ATTR("pads", 300, 300)));
  cr_assert_lt(space("host").bytes, 9 << 20); // a table for each band would be 82 MB
  assert_as_oracle("Conv", TENSORS(waves(SHAPE(1, 16, 1, 16000)), waves(SHAPE(1, 16, 1, 63))),
                   NO_ATTRS);
  cr_assert_lt(space("host").peak_bytes, 48 << 20); // all the patches are 64 MB
}

Test(decompositions, bands_meet_exactly_whatever_the_strides_and_the_padding) {
  const tn_attr attrs[] = {TN_INTS_ATTR("strides", 2, 3), TN_INTS_ATTR("dilations", 1, 2),
                           TN_INTS_ATTR("pads", 1, 70, 2, 5), TN_INTS_ATTR("kernel_shape", 2, 128)};
  tn_tensor *w = waves(SHAPE(1, 1, 2, 128));
  assert_as_oracle("Conv", TENSORS(waves(SHAPE(1, 1, 4, 7000)), w), attrs, 4);
  assert_as_oracle("ConvTranspose", TENSORS(waves(SHAPE(1, 1, 4, 800)), w), attrs, 4);
  assert_as_oracle("AveragePool", TENSORS(waves(SHAPE(1, 1, 3, 14000))),
                   ATTRS(attrs[0], attrs[1], TN_INTS_ATTR("pads", 1, 70, 0, 5), attrs[3]));
}

Test(decompositions, they_are_as_stable_as_their_ops) {
  assert_as_oracle("ReduceL2", TENSORS(floats(SHAPE(2), VALUES(3e30F, 4e30F))), NO_ATTRS);
  assert_as_oracle("LogSoftmax", TENSORS(floats(SHAPE(2), VALUES(-1e4F, 1e4F))), NO_ATTRS);
  assert_as_oracle(
      "LayerNormalization",
      TENSORS(floats(SHAPE(4), VALUES(1e5F, 1e5F + 1, 1e5F + 2, 1e5F + 3)), filled(4, 1)),
      NO_ATTRS);
  assert_ok(tn_context_set_backend(context, "core"));
  cr_assert_float_eq(first_float(call_op("Elu", TENSORS(filled(1, -1e-20F)), NO_ATTRS)) * 1e20F, -1,
                     1e-6);
  cr_assert_float_eq(
      first_float(call_op("Softplus", TENSORS(filled(1, -40)), NO_ATTRS)) / expf(-40), 1, 1e-6);
}

Test(decompositions, what_the_kit_does_not_draw_agrees_with_the_oracle_too) {
  tn_tensor *image = waves(SHAPE(1, 1, 4, 5));
  tn_tensor *sizes = tensor_of(TN_INT64, SHAPE(4), (int64_t[]){1, 1, 7, 3});
  tn_tensor *region = frozen(floats(SHAPE(8), VALUES(0, 0, 0.25F, -0.2F, 1, 1, 1.3F, 0.8F)));
  add_output(
      graph,
      add_node_with(graph, "Resize",
                    IDS(add_input(graph, "x"), add_constant(graph, region), TN_NO_VALUE,
                        add_constant(graph, sizes)),
                    ATTRS(TN_STRING_ATTR("mode", "linear"), TN_FLOAT_ATTR("extrapolation_value", 9),
                          TN_STRING_ATTR("coordinate_transformation_mode", "tf_crop_and_resize"))));
  assert_ok(tn_context_set_fallback(context, 0));
  tn_tensor *cropped = run_graph(graph, &image, 1);
  assert_ok(tn_context_set_backend(context, "reference"));
  assert_near(cropped, run_graph(graph, &image, 1));
  assert_as_oracle("Resize", TENSORS(floats(SHAPE(3), VALUES(1, 2, INFINITY)), NULL, filled(1, 2)),
                   ATTRS(TN_STRING_ATTR("mode", "linear"),
                         TN_STRING_ATTR("coordinate_transformation_mode", "asymmetric")));
  assert_as_oracle(
      "Pad", TENSORS(waves(SHAPE(3)), tensor_of(TN_INT64, SHAPE(2), (int64_t[]){5, -6})), NO_ATTRS);
  assert_as_oracle("Pad",
                   TENSORS(waves(SHAPE(3)), tensor_of(TN_INT64, SHAPE(2), (int64_t[]){-1, 7})),
                   ATTRS(TN_STRING_ATTR("mode", "reflect")));
  assert_as_oracle("Conv", TENSORS(waves(SHAPE(1, 0, 3)), waves(SHAPE(2, 0, 1)), filled(2, 4)),
                   NO_ATTRS);
  assert_as_oracle("Range",
                   TENSORS(floats(0, NULL, VALUES(0)), floats(0, NULL, VALUES(3000)),
                           floats(0, NULL, VALUES(0.75F))),
                   NO_ATTRS);
}

Test(decompositions, an_index_out_of_range_is_still_an_error) {
  tn_tensor *index = tensor_of(TN_INT64, SHAPE(1, 1), (int64_t[]){2});
  assert_fails(tn_call_by_name(context, "GatherElements", TENSORS(waves(SHAPE(2, 2)), index),
                               ATTRS(TN_INT_ATTR("axis", 1)), TENSORS(NULL)),
               TN_INVALID_ARGUMENT, "index 2");
}

Test(decompositions, the_template_serves_only_those_who_name_it) {
  (void)register_fill("Sin", "core", &one);
  assert_floats(call_op("Sin", TENSORS(filled(1, 0)), NO_ATTRS), 1);
  for (const char *const *backend = STRINGS("reference", "toy"); *backend; backend++) {
    assert_ok(tn_context_set_backend(context, *backend));
    assert_floats(call_op("Sin", TENSORS(filled(1, 0)), NO_ATTRS), 0);
  }
  assert_ok(tn_plugin_unload(runtime, "toy"));
  assert_ok(tn_context_set_backend(context, NULL));
  assert_floats(call_op("Sin", TENSORS(filled(1, 0)), NO_ATTRS), 0);

  const tn_op_def op =
      TN_OP(.name = "acme.Own", TN_INPUTS(TN_PORT(.name = "X")), TN_OUTPUTS(TN_PORT(.name = "Y")));
  assert_ok(tn_register_op(runtime, &op, NULL, NULL));
  (void)register_fill("acme.Own", "core", &one);
  assert_fails(tn_call_by_name(context, "acme.Own", TENSORS(filled(1, 0)), NO_ATTRS, TENSORS(NULL)),
               TN_UNSUPPORTED, "'core' has one, but it serves only those who name it");

  // That is beside the point where one that does not opt in would serve.
  const tn_backend_def plain[] = {TN_BACKEND(.name = "plain")};
  assert_ok(LOAD_INLINE("plain", TN_BACKENDS(plain)));
  (void)register_fill("acme.Own", "plain", &one);
  assert_ok(tn_context_set_backend(context, "reference"));
  assert_ok(tn_context_set_fallback(context, 0));
  assert_fails(tn_call_by_name(context, "acme.Own", TENSORS(filled(1, 0)), NO_ATTRS, TENSORS(NULL)),
               TN_UNSUPPORTED, "has no kernel for it, and fallback is forbidden");
}

Test(decompositions, folding_takes_the_chosen_backends_kernel_or_the_oracles_before_a_thirds) {
  static const tn_backend_def backends[] = {TN_BACKEND(.name = "third", .priority = 500)};
  assert_ok(LOAD_INLINE("third", TN_BACKENDS(backends)));
  (void)register_fill("Sin", "third", &one);
  add_output(graph, add_node(graph, "Sin", IDS(add_constant(graph, filled(1, 0)))));
  for (const char *const *backend = STRINGS("toy", "core", "reference", "third"); *backend;
       backend++) {
    assert_ok(tn_context_set_backend(context, *backend));
    assert_floats(run_graph(graph, NULL, 0), strcmp(*backend, "third") == 0 ? 1.0F : 0.0F);
  }
}
