// Runs the passes in order, and makes a part of each stage.
#include "claim/claim.h"

enum { MOST_ROUNDS_OF_ADVICE = 4 };

static size_t count_claimed(const struct model *model) {
  size_t count = 0;
  EACH_NODE(node, model) {
    count += !node->reason;
  }
  return count;
}

// A node that leaves may have stood for a pattern of several, so what remains is asked about again.
static tn_status ask_backend(struct claim *claim) {
  size_t before = 0;
  for (int round = 0; round < MOST_ROUNDS_OF_ADVICE; round++) {
    leave_tied(&claim->model);
    const size_t claimed = count_claimed(&claim->model);
    if (claimed == 0 || claimed == before) {
      break;
    }
    before = claimed;
    TN_TRY(take_advice(claim));
  }
  return TN_OK;
}

static tn_status check_border(const struct values *values) {
  for (size_t i = 0; i < values->count; i++) {
    if (has_odd_4_bit_rows(values->items[i])) {
      return fail(TN_UNSUPPORTED, "Tenon cannot share a 4-bit tensor whose rows may be odd");
    }
  }
  return TN_OK;
}

// A part is loaded again when it first runs, and by then it is too late to leave it.
static tn_status check_part(struct claim *claim, const struct part *part) {
  tn_graph *graph = NULL;
  if (part->outputs.count == 0) {
    return fail(TN_UNSUPPORTED, "nothing reads its results");
  }
  TN_TRY(check_border(&part->inputs));
  TN_TRY(check_border(&part->outputs));
  TN_TRY(part_load(&claim->model, part, claim->context, &graph));
  tn_graph_release(graph);
  return TN_OK;
}

static tn_status gather_stages(struct claim *claim, size_t *out_count) {
  struct model *model = &claim->model;
  EACH_NODE(node, model) {
    *out_count = node->stage < *out_count ? *out_count : node->stage + 1;
  }
  claim->parts = ARENA_NEW(model->arena, struct part, *out_count);
  TN_TRY(arena_status(model->arena));
  EACH_NODE(node, model) {
    TN_TRY(node->reason ? TN_OK : part_add(model, &claim->parts[node->stage], node));
  }
  return TN_OK;
}

static tn_status make_parts(struct claim *claim) {
  size_t stage_count = 0;
  TN_TRY(gather_stages(claim, &stage_count));
  for (struct part *part = claim->parts; part < claim->parts + stage_count; part++) {
    if (part->node_count == 0) {
      continue;
    }
    TN_TRY(part_write(&claim->model, part, THOSE_READ_OUTSIDE));
    const tn_status status = check_part(claim, part);
    if (status == TN_OK) {
      TN_TRY(part_write_without_ranks(&claim->model, part));
      claim->parts[claim->part_count++] = *part;
    } else {
      TN_TRY(part_leave(&claim->model, part, status));
    }
  }
  return TN_OK;
}

tn_status claim_decide(struct claim *claim) {
  struct model *model = &claim->model;
  TN_TRY(screen(claim));
  TN_TRY(guess_shapes(claim));
  EACH_NODE(node, model) {
    leave(node, node->reason ? NULL : corner_of(model, node));
  }
  if (!claim->takes_all) {
    leave_varying(model);
  }
  TN_TRY(ask_backend(claim));
  leave_tied(model);
  find_stages(model);
  if (!claim->takes_all) {
    TN_TRY(leave_small_islands(claim));
    leave_tied(model);
    find_stages(model);
  }
  return make_parts(claim);
}

// The nodes of one op that were left for one reason.
struct tally {
  const struct node *first;
  size_t count;
};

static tn_status tally_left(struct model *model, struct tally *tallies, size_t *out_count) {
  name_map by_cause = {0};
  EACH_NODE(node, model) {
    if (!node->reason || node->is_taken) {
      continue;
    }
    const char *cause = arena_format(model->arena, "%s %s", node->op, node->reason);
    struct tally *tally = map_get(&by_cause, cause);
    if (!tally) {
      tally = &tallies[(*out_count)++];
      tally->first = node;
      TN_TRY(map_put(model->arena, &by_cause, cause, tally));
    }
    tally->count++;
  }
  return arena_status(model->arena);
}

tn_status claim_report(struct claim *claim, const struct ort_log *log) {
  struct model *model = &claim->model;
  struct tally *tallies = ARENA_NEW(model->arena, struct tally, model->node_count);
  size_t count = 0;
  TN_TRY(arena_status(model->arena));
  TN_TRY(tally_left(model, tallies, &count));
  ort_log(log, ORT_LOGGING_LEVEL_INFO,
          "Tenon claims %zu of the %s's %zu nodes for '%s', in %zu partition%s",
          count_claimed(model), model->is_subgraph ? "subgraph" : "graph", model->node_count,
          claim->backend, claim->part_count, claim->part_count == 1 ? "" : "s");
  for (const struct tally *tally = tallies; tally < tallies + count; tally++) {
    ort_log(log, ORT_LOGGING_LEVEL_INFO, "Tenon leaves %zu %s (%s'%s'): %s", tally->count,
            tally->first->op, tally->count == 1 ? "" : "first ", tally->first->proto.name,
            tally->first->reason);
  }
  return TN_OK;
}
