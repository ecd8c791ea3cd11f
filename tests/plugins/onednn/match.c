// The SDK's pattern matcher, on graphs built in memory.
#include <criterion/criterion.h>
#include <tenon/sdk/match.h>

enum { MOST = 16, X = 1, WEIGHTS, BIAS, ENDING };

// Value i is the output of node i. A node with no op stands for an input or a constant.
static tn_node nodes[MOST];
static tn_value values[MOST];
static int32_t edges[MOST][3];
static uint32_t users[MOST][MOST];
static const tn_node *node_list[MOST];
static const tn_value *value_list[MOST];
static tn_graph_view graph = {.size = sizeof graph, .nodes = node_list, .values = value_list};

static int32_t add(const char *op, int32_t a, int32_t b) {
  static const tn_view view = {.size = sizeof view};
  const uint32_t index = graph.node_count++;
  graph.value_count++;
  memcpy(edges[index], (int32_t[]){a, b, (int32_t)index}, sizeof edges[index]);
  nodes[index] = (tn_node){.flags = TN_NODE_OFFERED,
                           .op = op ? op : "",
                           .inputs = edges[index],
                           .input_count = 2,
                           .outputs = edges[index] + 2,
                           .output_count = 1};
  values[index] =
      (tn_value){.view = &view, .producer = op ? (int32_t)index : -1, .users = users[index]};
  node_list[index] = &nodes[index];
  value_list[index] = &values[index];
  for (int i = 0; i < 2 && edges[index][i] >= 0; i++) {
    users[edges[index][i]][values[edges[index][i]].user_count++] = index;
  }
  return (int32_t)index;
}

static int32_t leaf(uint32_t flags) {
  const int32_t value = add(NULL, -1, -1);
  values[value].flags = flags;
  return value;
}

static int32_t product(void) {
  const int32_t x = leaf(0);
  return add("MatMul", x, leaf(TN_VALUE_FOLDABLE));
}

// clang-format off
static const tn_pattern *const dense =
    TN_MATCH("Relu|Gelu", .flags = TN_MATCH_OPTIONAL, .slot = ENDING, TN_FROM(
        TN_MATCH("Add", .flags = TN_MATCH_COMMUTES, TN_FROM(
            TN_MATCH("MatMul", TN_FROM(TN_ANY(X), TN_CONSTANT(WEIGHTS))), TN_ANY(BIAS)))));
// clang-format on

static tn_match match;

Test(match, finds_commuted_inputs_and_lists_nodes_in_order) {
  const int32_t y = product();
  const int32_t bias = leaf(0);
  const int32_t last = add("Gelu", add("Add", bias, y), -1);
  cr_assert(tn_match_node(&graph, last, dense, &match));
  cr_assert_eq(match.node_count, 3);
  cr_assert_arr_eq(match.nodes, ((uint32_t[]){y, last - 1, last}), 3 * sizeof(uint32_t));
  cr_assert(match.values[BIAS] == bias && match.values[ENDING] == last);
}

Test(match, an_optional_node_may_be_missing_but_not_another) {
  const int32_t y = product();
  const int32_t sum = add("Add", y, leaf(0));
  cr_assert(tn_match_node(&graph, sum, dense, &match));
  cr_assert(match.node_count == 2 && match.values[ENDING] == -1);
  cr_assert_not(tn_match_node(&graph, add("Rel", sum, -1), dense, &match));
}

Test(match, inner_values_must_be_hidden_and_nodes_offered) {
  const int32_t y = product();
  const int32_t sum = add("Add", y, leaf(0));
  values[y].flags = TN_VALUE_OUTPUT;
  cr_assert_not(tn_match_node(&graph, sum, dense, &match));
  values[y].flags = nodes[y].flags = 0;
  cr_assert_not(tn_match_node(&graph, sum, dense, &match));
  nodes[y].flags = TN_NODE_OFFERED;
  cr_assert(tn_match_node(&graph, sum, dense, &match));
  add("Neg", y, -1);
  cr_assert_not(tn_match_node(&graph, sum, dense, &match));
}

Test(match, an_input_is_never_an_inner_value_unless_they_share_a_slot) {
  const int32_t y = product();
  const int32_t sum = add("Add", y, y);
  cr_assert_not(tn_match_node(&graph, sum, dense, &match));
  cr_assert(tn_match_node(
      &graph, sum, TN_MATCH("Add", TN_FROM(TN_ANY(X), TN_MATCH("MatMul", .slot = X))), &match));
}

Test(match, a_constant_is_required_where_the_pattern_says) {
  const int32_t x = leaf(0);
  cr_assert_not(tn_match_node(&graph, add("Add", add("MatMul", x, x), x), dense, &match));
}

Test(match, a_region_bounds_the_search) {
  const uint32_t y = product();
  const uint32_t sum = add("Add", (int32_t)y, leaf(0));
  tn_region region = {.graph = &graph, .nodes = (uint32_t[]){y, sum}, .node_count = 2};
  nodes[y].flags = nodes[sum].flags = 0;
  cr_assert(tn_match_region(&region, sum, dense, &match));
  region.nodes++;
  region.node_count--;
  cr_assert_not(tn_match_region(&region, sum, dense, &match));
}
