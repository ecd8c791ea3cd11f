// The ops of a model that its backend lacks or only decomposes, and what each costs.
#include "gaps.h"

#include "profile.h"
#include "report.h"

#include <stdlib.h>
#include <string.h>

enum { PROFILE_BUDGET_MS = 300, MOST_RUNS = 10 };

typedef struct survey {
  cli_model *model;
  json_t *gaps;
  const char *path;
  tn_list *nodes, *placements, *pieces, *values;
  bool can_run;
  // By node, and borrowed from `gaps`: its own gap; and the gap that made one of its inputs, which
  // is why that has to be uploaded.
  json_t **own, **upstream;
} survey;

// The worst state of an op's nodes is the op's.
static void raise_state(json_t *gap, const char *state) {
  static const char *const states[] = {"decomposed", "fallback", "unsupported"};
  for (size_t i = COUNT(states); i-- > 0;) {
    if (strcmp(states[i], state) == 0 || strcmp(states[i], text_at(gap, "state")) == 0) {
      json_object_set_new(gap, "state", json_string(states[i]));
      return;
    }
  }
}

static json_t *gap_named(const survey *s, const char *op) {
  json_t *name = json_text(op);
  json_t *gap = json_object_get(s->gaps, json_string_value(name));
  if (!gap) {
    gap = json_pack("{sO si ss s[] sf sf si si s[] ss s[]}", "op", name, "nodes", 0, "state", "",
                    "dtypes", "ms", 0.0, "transfer_ms", 0.0, "transfers", 0, "bytes", 0, "lacks",
                    "reason", "", "models");
    json_object_set_new(s->gaps, json_string_value(name), gap);
  }
  json_decref(name);
  return gap;
}

static json_t *count_gap(const survey *s, const tn_node_info *info, const char *dtype) {
  json_t *gap = gap_named(s, info->op);
  add_to_integer(gap, "nodes", 1);
  add_once(json_object_get(gap, "models"), s->path);
  if (dtype) {
    add_once(json_object_get(gap, "dtypes"), dtype);
  }
  if (info->placement == TN_PLACED_NOWHERE) {
    raise_state(gap, "unsupported");
  } else {
    raise_state(gap, info->flags & TN_CANDIDATE_FALLBACK ? "fallback" : "decomposed");
  }
  if (!*text_at(gap, "reason") || info->placement == TN_PLACED_NOWHERE) {
    json_object_set_new(gap, "reason", json_text(info->reason));
  }
  return gap;
}

static bool is_gap(const tn_node_info *info) {
  return info->placement == TN_PLACED_NOWHERE ||
         (info->placement != TN_PLACED_CONTROL &&
          (info->flags & (TN_CANDIDATE_FALLBACK | TN_CANDIDATE_DECOMPOSED)));
}

// That of the first input, by which kernels are chosen.
static const char *dtype_of(const survey *s, const tn_graph_node *node) {
  const tn_view *view = node->input_count && node->inputs[0] >= 0
                            ? tn_list_at(s->values, (size_t)node->inputs[0])
                            : NULL;
  return view && view->dtype ? tn_dtype_name(view->dtype) : NULL;
}

static void find_own_gaps(const survey *s) {
  for (size_t i = 0; i < tn_list_count(s->nodes); i++) {
    const tn_node_info *info = tn_list_at(s->placements, i);
    if (is_gap(info)) {
      s->own[i] = count_gap(s, info, dtype_of(s, tn_list_at(s->nodes, i)));
    }
  }
  for (size_t i = 0; i < tn_list_count(s->pieces); i++) {
    const tn_node_info *piece = tn_list_at(s->pieces, i);
    const tn_node_info *whole = tn_list_at(s->placements, piece->node);
    if (!(piece->flags & TN_CANDIDATE_FALLBACK) || piece->placement == TN_PLACED_DECOMPOSED) {
      continue;
    }
    if (whole->placement == TN_PLACED_CONTROL) {
      (void)count_gap(s, piece, NULL);
    } else if (whole->placement == TN_PLACED_DECOMPOSED && s->own[piece->node]) {
      add_once(json_object_get(s->own[piece->node], "lacks"), piece->op);
    }
  }
}

static json_t *source_of_inputs(const tn_graph_node *node, json_t *const *sources) {
  for (uint32_t i = 0; i < node->input_count; i++) {
    if (node->inputs[i] >= 0 && sources[node->inputs[i]]) {
      return sources[node->inputs[i]];
    }
  }
  return NULL;
}

// A region's work is told of under one of its nodes, so they all share what any of them reads.
static void find_upstream_gaps(const survey *s) {
  const size_t count = tn_list_count(s->nodes);
  json_t **sources = allocate(tn_list_count(s->values), sizeof *sources);
  json_t *by_region = json_object();
  for (int pass = 0; pass < 2; pass++) {
    for (size_t i = 0; i < count; i++) {
      const tn_graph_node *node = tn_list_at(s->nodes, i);
      const tn_node_info *info = tn_list_at(s->placements, i);
      json_t *source = source_of_inputs(node, sources);
      char region[16];
      (void)snprintf(region, sizeof region, "%d", info->region);
      if (source && info->region >= 0) {
        json_object_set(by_region, region, source);
      }
      s->upstream[i] = source ? source : json_object_get(by_region, region);
      for (uint32_t k = 0; k < node->output_count; k++) {
        sources[node->first_output + (int32_t)k] =
            info->placement == TN_PLACED_VIEW ? source : s->own[i];
      }
    }
  }
  json_decref(by_region);
  free(sources);
}

static json_t *gap_to_charge(const survey *s, const tn_profile_entry *entry) {
  if (entry->node < 0) {
    return NULL;
  }
  const tn_node_info *info = tn_list_at(s->placements, (size_t)entry->node);
  if (info->placement == TN_PLACED_CONTROL && (entry->flags & TN_STEP_FALLBACK)) {
    return json_object_get(s->gaps, entry->op);
  }
  if (s->own[entry->node]) {
    return s->own[entry->node];
  }
  return entry->kind == TN_WORK_UPLOAD ? s->upstream[entry->node] : NULL;
}

static void charge(const survey *s, const tn_profile_entry *entry, uint32_t runs) {
  json_t *gap = gap_to_charge(s, entry);
  if (!gap) {
    return;
  }
  const double ms = (double)entry->ns / 1e6 / runs;
  add_to_real(gap, "ms", ms);
  if (entry->kind == TN_WORK_UPLOAD || entry->kind == TN_WORK_DOWNLOAD) {
    add_to_real(gap, "transfer_ms", ms);
    add_to_integer(gap, "transfers", (json_int_t)(entry->count / runs));
    add_to_integer(gap, "bytes", (json_int_t)(entry->bytes / runs));
  }
}

// The first run packs and uploads the weights, which no kernel would save.
static tn_status measure(const survey *s, json_t *summary) {
  double ms = 0;
  TN_TRY(model_time(s->model, &ms));
  const uint32_t runs =
      ms * MOST_RUNS < PROFILE_BUDGET_MS ? MOST_RUNS : 1 + (uint32_t)(PROFILE_BUDGET_MS / ms);
  tn_list *entries = NULL;
  TN_TRY(profile_runs(s->model, runs, &entries, &ms));
  find_upstream_gaps(s);
  for (size_t i = 0; i < tn_list_count(entries); i++) {
    charge(s, tn_list_at(entries, i), runs);
  }
  tn_list_release(entries);
  json_object_set_new(summary, "ms", json_real(ms / runs));
  return TN_OK;
}

static tn_status place(survey *s, const tn_view *const *views, json_t *summary) {
  const cli_model *model = s->model;
  tn_context *context = model->session->context;
  const tn_status status =
      tn_graph_explain(context, model->graph, model->inputs, model->input_count, &s->placements);
  s->can_run = status == TN_OK;
  if (status == TN_UNSUPPORTED || status == TN_NOT_FOUND) {
    json_object_set_new(summary, "problem", json_text(tn_last_error()));
    TN_TRY(tn_graph_advise(context, model->graph, views, model->input_count, 1, &s->placements));
    // Without an op's schema there may be no types to be had, and then none are named.
    (void)tn_graph_infer(context, model->graph, views, model->input_count, 1, &s->values);
    return TN_OK;
  }
  TN_TRY(status);
  TN_TRY(tn_graph_explain_pieces(context, model->graph, model->inputs, model->input_count,
                                 &s->pieces));
  return tn_graph_infer(context, model->graph, views, model->input_count, 1, &s->values);
}

static void count_nodes(const survey *s, json_t *summary) {
  for (size_t i = 0; i < tn_list_count(s->placements); i++) {
    const tn_node_info *info = tn_list_at(s->placements, i);
    const bool runs = info->placement != TN_PLACED_VIEW && info->placement != TN_PLACED_FOLDED &&
                      info->placement != TN_PLACED_UNUSED;
    add_to_integer(summary, "nodes", runs);
    add_to_integer(summary, "covered",
                   runs && !s->own[i] && !(info->flags & TN_CANDIDATE_FALLBACK));
  }
}

static tn_status run_survey(survey *s, const tn_view **views, json_t *summary) {
  for (uint32_t i = 0; i < s->model->input_count; i++) {
    views[i] = tn_tensor_describe(s->model->inputs[i]);
  }
  TN_TRY(tn_graph_list_nodes(s->model->graph, &s->nodes));
  TN_TRY(place(s, views, summary));
  s->own = allocate(tn_list_count(s->nodes), sizeof *s->own);
  s->upstream = allocate(tn_list_count(s->nodes), sizeof *s->upstream);
  find_own_gaps(s);
  count_nodes(s, summary);
  return s->can_run ? measure(s, summary) : TN_OK;
}

tn_status find_gaps(cli_model *model, json_t *gaps, json_t *summary) {
  survey s = {.model = model, .gaps = gaps, .path = text_at(summary, "path")};
  const tn_view **views = allocate(model->input_count, sizeof *views);
  const tn_status status = run_survey(&s, views, summary);
  free(views);
  free(s.upstream);
  free(s.own);
  tn_list_release(s.values);
  tn_list_release(s.pieces);
  tn_list_release(s.placements);
  tn_list_release(s.nodes);
  return status;
}
