// Where a model's nodes run, as members of the report of `run`.
#include "placement.h"

#include "report.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_SUMMED_UP_OPS = 12 };

static const struct placement {
  const char *name;
  bool runs; // views and folded nodes run nowhere
} placements[] = {
    [0] = {"", false},
    [TN_PLACED_KERNEL] = {"kernel", true},
    [TN_PLACED_REGION] = {"region", true},
    [TN_PLACED_VIEW] = {"view", false},
    [TN_PLACED_FOLDED] = {"folded", false},
    [TN_PLACED_UNUSED] = {"unused", false},
    [TN_PLACED_DYNAMIC] = {"dynamic", true},
    [TN_PLACED_DECOMPOSED] = {"decomposed", true},
    [TN_PLACED_CONTROL] = {"control", true},
    [TN_PLACED_NOWHERE] = {"nowhere", false},
};

static const struct placement *placement_of(const tn_node_info *node) {
  return &placements[node->placement < COUNT(placements) ? node->placement : 0];
}

static bool is_compound(const tn_node_info *node) {
  return node->placement == TN_PLACED_DECOMPOSED || node->placement == TN_PLACED_CONTROL;
}

static json_t *node_json(const tn_node_info *node) {
  return json_pack("{so so ss so so so so so sb sb so so so sI}", "name", json_text(node->name),
                   "op", json_text(node->op), "placement", placement_of(node)->name, "region",
                   node->region >= 0 ? json_integer(node->region) : json_null(), "backend",
                   json_text(node->backend), "plugin", json_text(node->plugin), "kernel",
                   json_text(node->kernel), "implementation", json_text(node->implementation),
                   "inherited", (node->flags & TN_CANDIDATE_INHERITED) != 0, "fallback",
                   (node->flags & TN_CANDIDATE_FALLBACK) != 0, "outputs", json_text(node->outputs),
                   "reason", json_text(node->reason), "copies", json_text(node->copies),
                   "copied_bytes", (json_int_t)node->copied_bytes);
}

// For each node that runs as pieces, the backend of the first that falls back; else null.
static const char **find_fallbacks(const tn_list *nodes, const tn_list *pieces) {
  const char **fallbacks = allocate(tn_list_count(nodes), sizeof *fallbacks);
  for (size_t i = tn_list_count(pieces); i-- > 0;) {
    const tn_node_info *piece = tn_list_at(pieces, i);
    if ((piece->flags & TN_CANDIDATE_FALLBACK) && is_compound(tn_list_at(nodes, piece->node))) {
      fallbacks[piece->node] = piece->backend;
    }
  }
  return fallbacks;
}

// A node is the chosen backend's only if all its pieces are, so that no fallback can hide.
static json_t *count_by_backend(const tn_list *nodes, const char *const *fallbacks) {
  json_t *counts = json_object();
  for (size_t i = 0; i < tn_list_count(nodes); i++) {
    const tn_node_info *node = tn_list_at(nodes, i);
    if (placement_of(node)->runs && *node->backend) {
      add_to_integer(counts, fallbacks[i] ? fallbacks[i] : node->backend, 1);
    }
  }
  return counts;
}

static json_t *nodes_json(const tn_list *nodes, const tn_list *pieces,
                          const char *const *fallbacks) {
  json_t *items = json_array();
  for (size_t i = 0; i < tn_list_count(nodes); i++) {
    json_t *item = node_json(tn_list_at(nodes, i));
    json_object_set_new(item, "pieces", json_array());
    if (fallbacks[i]) {
      json_object_set_new(item, "fallback", json_true());
    }
    json_array_append_new(items, item);
  }
  for (size_t i = 0; i < tn_list_count(pieces); i++) {
    const tn_node_info *piece = tn_list_at(pieces, i);
    json_t *item = node_json(piece);
    json_object_set_new(item, "depth", json_integer(piece->depth));
    json_array_append_new(json_object_get(json_array_get(items, piece->node), "pieces"), item);
  }
  return items;
}

static bool has_compound(const tn_list *nodes) {
  for (size_t i = 0; i < tn_list_count(nodes); i++) {
    if (is_compound(tn_list_at(nodes, i))) {
      return true;
    }
  }
  return false;
}

tn_status add_placement(const cli_model *model, bool with_nodes, json_t *report) {
  tn_context *context = model->session->context;
  tn_list *nodes = NULL;
  tn_list *pieces = NULL;
  TN_TRY(tn_graph_explain(context, model->graph, model->inputs, model->input_count, &nodes));
  tn_status status = TN_OK;
  if (with_nodes || has_compound(nodes)) {
    status =
        tn_graph_explain_pieces(context, model->graph, model->inputs, model->input_count, &pieces);
  }
  const char **fallbacks = find_fallbacks(nodes, pieces);
  json_object_set_new(report, "placement", count_by_backend(nodes, fallbacks));
  if (with_nodes) {
    json_object_set_new(report, "nodes", nodes_json(nodes, pieces, fallbacks));
  }
  free(fallbacks);
  tn_list_release(pieces);
  tn_list_release(nodes);
  return status;
}

static bool is_placed(const json_t *node, const char *placement) {
  return strcmp(text_at(node, "placement"), placement) == 0;
}

// How many there are of each op, with the backend where that is not the node's.
static json_t *count_pieces(const json_t *node) {
  const json_t *pieces = json_object_get(node, "pieces");
  json_t *counts = json_object();
  for (size_t i = 0; i < json_array_size(pieces); i++) {
    const json_t *piece = json_array_get(pieces, i);
    const char *backend = is_placed(piece, "nowhere") ? "no backend" : text_at(piece, "backend");
    if (is_placed(piece, "folded")) {
      continue;
    }
    const bool is_elsewhere = *backend && strcmp(backend, text_at(node, "backend")) != 0;
    json_t *label = is_elsewhere ? json_format("%s on %s", text_at(piece, "op"), backend)
                                 : json_text(text_at(piece, "op"));
    add_to_integer(counts, json_string_value(label), 1);
    json_decref(label);
  }
  return counts;
}

// One line, however many pieces there are. A node whose one piece is its own op needs none.
static void note_pieces(const json_t *node, json_t *notes) {
  json_t *counts = count_pieces(node);
  json_t *parts = json_array();
  const char *label = NULL;
  json_t *count = NULL;
  json_int_t total = 0;
  json_object_foreach(counts, label, count) {
    total += json_integer_value(count);
    if (json_array_size(parts) < MAX_SUMMED_UP_OPS) {
      json_array_append_new(
          parts, json_format("%" JSON_INTEGER_FORMAT " %s", json_integer_value(count), label));
    }
  }
  if (total > 1 || (total == 1 && !json_object_get(counts, text_at(node, "op")))) {
    char *text = cell_text(parts);
    json_array_append_new(
        notes, json_format("pieces: %s%s", text,
                           json_object_size(counts) > MAX_SUMMED_UP_OPS ? ", and others" : ""));
    free(text);
  }
  json_decref(parts);
  json_decref(counts);
}

static json_int_t copied_bytes(const json_t *node) {
  return json_integer_value(json_object_get(node, "copied_bytes"));
}

// A body may run any number of times, so its copies are in no total.
static void note_copies(const json_t *node, json_t *notes) {
  if (copied_bytes(node) > 0) {
    json_array_append_new(notes, json_format("copies %" JSON_INTEGER_FORMAT " bytes: %s",
                                             copied_bytes(node), text_at(node, "copies")));
  }
  const json_t *pieces = is_placed(node, "control") ? json_object_get(node, "pieces") : NULL;
  json_int_t bytes = 0;
  for (size_t i = 0; i < json_array_size(pieces); i++) {
    bytes += copied_bytes(json_array_get(pieces, i));
  }
  if (bytes > 0 && copied_bytes(node) == 0) {
    json_array_append_new(
        notes, json_format("its pieces copy %" JSON_INTEGER_FORMAT " bytes in one pass", bytes));
  }
}

// A plugin is named only where it says more than the backend does, as for an overridden kernel.
static json_t *node_row(json_t *node) {
  json_t *row = json_copy(node);
  json_t *notes = json_array();
  const bool has_kernel = is_placed(node, "kernel") || is_placed(node, "region");
  if (!has_kernel || strcmp(text_at(node, "plugin"), text_at(node, "backend")) == 0) {
    json_object_set_new(row, "plugin", json_text(""));
  }
  note_pieces(node, notes);
  note_copies(node, notes);
  json_object_set_new(row, ROW_NOTES, notes);
  return row;
}

void print_placement(const json_t *report) {
  const json_t *nodes = json_object_get(report, "nodes");
  json_t *rows = json_array();
  json_int_t bytes = 0;
  for (size_t i = 0; i < json_array_size(nodes); i++) {
    json_array_append_new(rows, node_row(json_array_get(nodes, i)));
    bytes += copied_bytes(json_array_get(nodes, i));
  }
  print_table("Nodes", rows,
              COLUMNS("op", "placement", "region", "backend", "plugin", "implementation", "outputs",
                      "name", "reason"));
  json_decref(rows);
  const char *backend = NULL;
  json_t *count = NULL;
  json_object_foreach(json_object_get(report, "placement"), backend, count) {
    print_line(stdout, "%s runs %" JSON_INTEGER_FORMAT " of them", backend,
               json_integer_value(count));
  }
  if (bytes > 0) {
    printf("strided views cost each run %" JSON_INTEGER_FORMAT " bytes of copies\n", bytes);
  }
  putchar('\n');
}
