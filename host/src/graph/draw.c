// Draws a plan as a Graphviz picture.
#include "base/report.h"
#include "graph/plan.h"

struct picture {
  const tn_graph *graph;
  const tn_list *nodes;
};

static bool is_drawn(const struct picture *picture, size_t index) {
  const tn_node_info *node = tn_list_at(picture->nodes, index);
  return node->placement != TN_PLACED_FOLDED && node->placement != TN_PLACED_UNUSED;
}

// Backends take the colours in the order in which they first appear.
static const char *colour_of(const char **seen, size_t most, const char *backend) {
  static const char *const colours[] = {"#a6cee3", "#fdbf6f", "#b2df8a", "#fb9a99",
                                        "#cab2d6", "#ffff99", "#8dd3c7", "#d9d9d9"};
  size_t i = 0;
  while (i + 1 < most && seen[i] && strcmp(seen[i], backend) != 0) {
    i++;
  }
  seen[i] = backend;
  return colours[i % COUNT(colours)];
}

static const char *where_it_runs(const tn_node_info *node) {
  return node->placement == TN_PLACED_VIEW ? "view" : node->backend;
}

// A node that runs as several has a shape of its own.
static void draw_outline(FILE *file, const tn_node_info *node) {
  if (node->placement == TN_PLACED_CONTROL) {
    (void)fputs("shape=box3d, ", file);
  } else if (node->placement == TN_PLACED_DECOMPOSED) {
    (void)fputs("peripheries=2, ", file);
  }
}

static void draw_node(FILE *file, size_t index, const tn_node_info *node, const char *colour) {
  if (node->region >= 0) {
    (void)fprintf(file, "  subgraph cluster_%d { style=dashed; n%zu }\n", node->region, index);
  }
  (void)fprintf(file, "  n%zu [", index);
  draw_outline(file, node);
  (void)fprintf(file, "fillcolor=\"%s\", label=\"", colour);
  const char *lines[] = {node->op, where_it_runs(node), node->outputs};
  for (size_t i = 0; i < COUNT(lines); i++) {
    (void)fputs(i ? "\\n" : "", file);
    report_label(file, lines[i]);
  }
  if (node->placement == TN_PLACED_DECOMPOSED) {
    (void)fputs("\\ndecomposed", file);
    (void)fputs(node->flags & TN_CANDIDATE_FALLBACK ? ", with fallback" : "", file);
  }
  (void)fputs("\", tooltip=\"", file);
  report_label(file, node->name);
  (void)fputs("\"]\n", file);
}

static void draw_edge(FILE *file, const struct picture *picture, tn_value_id value, char kind,
                      size_t to) {
  const tn_graph *graph = picture->graph;
  const int32_t producer = value < 0 ? -1 : graph->values.items[value].producer;
  if (producer >= 0 && is_drawn(picture, (size_t)producer)) {
    (void)fprintf(file, "  n%d -> %c%zu\n", producer, kind, to);
  } else if (value >= 0 && producer < 0 && !graph->values.items[value].constant) {
    (void)fprintf(file, "  i%d -> %c%zu\n", value, kind, to);
  }
}

static void draw_port(FILE *file, char kind, size_t number, const char *name) {
  (void)fprintf(file, "  %c%zu [shape=ellipse, fillcolor=white, label=\"", kind, number);
  report_label(file, name);
  (void)fputs("\"]\n", file);
}

static void draw(FILE *file, const void *data) {
  const struct picture *picture = data;
  const tn_graph *graph = picture->graph;
  const char *backends[32] = {0};
  (void)fputs("digraph plan {\n  node [shape=box, style=filled, fontname=\"sans-serif\"]\n", file);
  for (size_t i = 0; i < graph->inputs.count; i++) {
    draw_port(file, 'i', (size_t)graph->inputs.items[i].value, graph->inputs.items[i].port.name);
  }
  for (size_t i = 0; i < graph->nodes.count; i++) {
    const tn_node_info *node = tn_list_at(picture->nodes, i);
    if (!is_drawn(picture, i)) {
      continue;
    }
    draw_node(file, i, node,
              node->placement == TN_PLACED_VIEW
                  ? "white"
                  : colour_of(backends, COUNT(backends), node->backend));
    for (uint32_t input = 0; input < graph->nodes.items[i].input_count; input++) {
      draw_edge(file, picture, graph->nodes.items[i].inputs[input], 'n', i);
    }
  }
  for (size_t i = 0; i < graph->outputs.count; i++) {
    draw_port(file, 'o', i, graph->outputs.items[i].port.name);
    draw_edge(file, picture, graph->outputs.items[i].value, 'o', i);
  }
  (void)fputs("}\n", file);
}

tn_status tn_graph_draw(tn_context *context, tn_graph *graph, tn_tensor *const *inputs,
                        uint32_t input_count, const char *path) {
  REQUIRE(path);
  tn_list *nodes = NULL;
  TN_TRY(tn_graph_explain(context, graph, inputs, input_count, &nodes));
  const tn_status status = report_write(path, draw, &(struct picture){graph, nodes});
  tn_list_release(nodes);
  return status;
}
