// Finds when each value dies, and gives each intermediate one a place in a tensor arena until then.
//
// It walks the steps as a run would, with a best-fit allocator for each memory space. A step's
// outputs are placed before its inputs are freed, so two values that are alive together never
// overlap. A view keeps its root alive. What the graph returns is in no arena.
#include "graph/planner.h"
#include "graph/undo.h"

#define NEVER UINT32_MAX

// Each bounds the work for one value, at the price of a larger arena for a graph that is very wide.
enum { MOST_SEARCHED = 64, MOST_GAPS = 512 };

struct life {
  tn_value_id root; // whose memory it uses
  uint32_t last;    // step that reads it
  // Of a root: the last step that reads it or a view of it, and its place.
  uint32_t memory_last;
  uint32_t tensor_arena;
  uint64_t offset, bytes;
  tn_value_id next_to_free; // after the same step
  uint32_t input;           // 1 more than the graph's input in whose memory it may lie, or 0
};

struct gap {
  uint64_t offset, bytes;
};

// An arena's free parts, in order of their offsets.
struct gaps {
  VECTOR(struct gap) list;
};

struct packer {
  struct planner *planner;
  struct life *lives;
  tn_value_id *first_to_free; // by step
  VECTOR(struct gaps) tensor_arenas;
};

static bool is_view(const struct planner *planner, const struct step *step) {
  return step->binding ? step->binding->signature.op_flags & TN_OP_VIEW
                       : op_flags(planner, step->node) & TN_OP_VIEW;
}

static void use(struct life *lives, tn_value_id value, uint32_t step) {
  if (value >= 0) {
    lives[value].last = lives[lives[value].root].memory_last = step;
  }
}

static void find_lives(const struct planner *planner, struct life *lives) {
  const struct plan *plan = planner->plan;
  for (size_t i = 0; i < planner->values.count; i++) {
    lives[i] = (struct life){.root = (tn_value_id)i, .last = NEVER};
  }
  for (uint32_t at = 0; at < plan->step_count; at++) {
    const struct step *step = &plan->steps[at];
    for (uint32_t i = 0; i < step->input_count; i++) {
      use(lives, step->inputs[i], at);
    }
    for (uint32_t i = 0; i < step->output_count; i++) {
      if (is_view(planner, step) && step->inputs[0] >= 0) {
        lives[step->outputs[i]].root = lives[step->inputs[0]].root;
      }
      use(lives, step->outputs[i], at);
    }
  }
  for (size_t i = 0; i < planner->graph->outputs.count; i++) {
    use(lives, plan->outputs[i], NEVER);
  }
  for (size_t i = 0; i < planner->graph->inputs.count; i++) {
    const tn_value_id input = planner->graph->inputs.items[i].value;
    if (!value_at(planner, input)->constant && !plan->written_inputs[i]) {
      lives[input].input = (uint32_t)i + 1;
    }
    if (plan_takes_wide(plan, i)) {
      lives[plan->wide_inputs[i].value].input = (uint32_t)i + 1;
    }
  }
}

static tn_status list_last_uses(const struct planner *planner, struct life *lives, uint32_t at) {
  struct step *step = &planner->plan->steps[at];
  const uint32_t ports = step->input_count + step->output_count;
  step->last_uses = ARENA_NEW(&planner->plan->arena, tn_value_id, ports);
  TN_TRY(arena_status(&planner->plan->arena));
  for (uint32_t i = 0; i < ports; i++) {
    const tn_value_id value =
        i < step->input_count ? step->inputs[i] : step->outputs[i - step->input_count];
    // Constants are the plan's, and inputs the run's. A value in an arena is in the other list.
    if (value >= 0 && lives[value].last == at && !value_at(planner, value)->constant &&
        lives[value].bytes == 0 && value_at(planner, value)->producer >= 0) {
      lives[value].last = NEVER;
      step->last_uses[step->last_use_count++] = value;
    }
  }
  return TN_OK;
}

static void remove_gap(struct gaps *gaps, size_t at) {
  memmove(gaps->list.items + at, gaps->list.items + at + 1,
          (--gaps->list.count - at) * sizeof(struct gap));
}

// Takes the smallest gap that fits, or else grows the arena.
static uint64_t take(struct gaps *gaps, struct tensor_arena *arena, uint64_t bytes) {
  struct gap *const last = gaps->list.count ? &gaps->list.items[gaps->list.count - 1] : NULL;
  struct gap *best = NULL;
  for (size_t i = 0; i < gaps->list.count && i < MOST_SEARCHED; i++) {
    struct gap *gap = &gaps->list.items[i];
    best = gap->bytes >= bytes && (!best || gap->bytes < best->bytes) ? gap : best;
  }
  if (!best && last && last->offset + last->bytes == arena->bytes) {
    best = last;
    best->bytes = best->bytes < bytes ? bytes : best->bytes;
    arena->bytes = best->offset + best->bytes;
  }
  if (!best) {
    arena->bytes += bytes;
    return arena->bytes - bytes;
  }
  const uint64_t offset = best->offset;
  best->offset += bytes;
  best->bytes -= bytes;
  if (best->bytes == 0) {
    remove_gap(gaps, (size_t)(best - gaps->list.items));
  }
  return offset;
}

static void forget_smallest(struct gaps *gaps) {
  size_t smallest = 0;
  for (size_t i = 1; i < gaps->list.count; i++) {
    smallest = gaps->list.items[i].bytes < gaps->list.items[smallest].bytes ? i : smallest;
  }
  remove_gap(gaps, smallest);
}

static void merge_with_next(struct gaps *gaps, size_t at) {
  if (at + 1 == gaps->list.count) {
    return;
  }
  struct gap *gap = &gaps->list.items[at];
  assert(gap->offset + gap->bytes <= gap[1].offset); // or one place was freed twice
  if (gap->offset + gap->bytes == gap[1].offset) {
    gap->bytes += gap[1].bytes;
    remove_gap(gaps, at + 1);
  }
}

static bool give(const tn_platform *platform, struct gaps *gaps, struct gap freed) {
  if (!vector_room(platform, &gaps->list)) {
    return false;
  }
  struct gap *items = gaps->list.items;
  size_t at = gaps->list.count++;
  for (; at != 0 && items[at - 1].offset > freed.offset; at--) {
    items[at] = items[at - 1];
  }
  items[at] = freed;
  merge_with_next(gaps, at);
  if (at != 0) {
    merge_with_next(gaps, at - 1);
  }
  if (gaps->list.count > MOST_GAPS) {
    forget_smallest(gaps);
  }
  return true;
}

static tn_status arena_for(struct packer *packer, struct space *space, uint32_t *out_arena) {
  struct plan *plan = packer->planner->plan;
  const tn_platform *platform = &plan->runtime->platform;
  for (*out_arena = 0; *out_arena < packer->tensor_arenas.count; ++*out_arena) {
    if (plan->tensor_arenas.items[*out_arena].space == space) {
      return TN_OK;
    }
  }
  return vector_push(platform, &packer->tensor_arenas, (struct gaps){0}) &&
                 vector_push(platform, &plan->tensor_arenas, ((struct tensor_arena){space, 0}))
             ? TN_OK
             : out_of_memory();
}

// Whether nothing else, now or later, can see what the step does to that input.
static bool may_update(const struct packer *packer, const struct step *step, uint32_t slot) {
  const tn_value_id input = step->inputs[slot];
  const struct life *life = input < 0 ? NULL : &packer->lives[input];
  if (!life || life->input == 0 ||
      life->memory_last != (uint32_t)(step - packer->planner->plan->steps)) {
    return false;
  }
  for (uint32_t i = 0; i < step->input_count; i++) {
    if (i != slot && step->inputs[i] >= 0 && packer->lives[step->inputs[i]].root == input) {
      return false;
    }
  }
  return true;
}

static bool is_variable(const struct packer *packer, tn_value_id value) {
  const uint32_t input = packer->lives[value].input;
  return input != 0 && packer->planner->graph->inputs.items[input - 1].tie >= 0;
}

// Whether the values that the op's `footprint` reads are there before the step. A region may
// compute them itself.
static bool has_footprint(const struct step *step, const struct node_state *state) {
  const tn_op_def *op = &state->schema->def;
  if (!op->footprint || state->signature->input_count > MOST_FOOTPRINT_INPUTS) {
    return false;
  }
  for (uint32_t i = 0; i < state->call.input_count; i++) {
    bool is_there = state->call.inputs[i] < 0 || !(op->footprint_reads >> i & 1);
    for (uint32_t slot = 0; !is_there && slot < step->input_count; slot++) {
      is_there = step->inputs[slot] == state->call.inputs[i];
    }
    if (!is_there) {
      return false;
    }
  }
  return true;
}

static tn_status keep_call(struct planner *planner, const struct step *step, uint32_t index,
                           struct update *update) {
  struct arena *arena = &planner->plan->arena;
  const struct node_state *state = state_at(planner, index);
  if (!update->is_of_variable || !has_footprint(step, state)) {
    return TN_OK;
  }
  update->inputs = state->call.inputs;
  if (!step->region) {
    update->signature = &step->binding->signature;
    return TN_OK;
  }
  const struct request request = planner_request(planner, index);
  update->signature = ARENA_NEW(arena, struct signature, 1);
  TN_TRY(arena_status(arena));
  return signature_build(update->signature, arena, planner->context, state->schema, &request);
}

// 1 more than the input that the step's kernel may write that output over, or 0.
static uint32_t slot_to_update(const struct packer *packer, const struct step *step,
                               uint32_t output) {
  const struct signature *signature = &step->binding->signature;
  const uint32_t slot = signature->outputs[output].updates;
  return slot != 0 && may_update(packer, step, slot - 1) &&
                 same_layout(&signature->inputs[slot - 1].layout,
                             &signature->outputs[output].layout)
             ? slot
             : 0;
}

// One that cannot be in place is noted too, since a device's is checked before it is queued.
static tn_status find_update(struct packer *packer, struct step *step, uint32_t output) {
  struct planner *planner = packer->planner;
  struct arena *arena = &planner->plan->arena;
  const uint32_t producer = (uint32_t)value_at(planner, step->outputs[output])->producer;
  const struct node_state *state = state_at(planner, producer);
  const uint32_t own = (uint32_t)(step->outputs[output] - state->call.first_output);
  const uint32_t port = state->signature->outputs[own].updates;
  const tn_value_id source = port == 0 ? TN_NO_VALUE : state->call.inputs[port - 1];
  if (source < 0 || packer->lives[source].input == 0) {
    return TN_OK;
  }
  step->updates =
      step->updates ? step->updates : ARENA_NEW(arena, struct update, step->output_count);
  TN_TRY(arena_status(arena));
  struct update *update = &step->updates[output];
  *update = (struct update){.slot = slot_to_update(packer, step, output),
                            .input = packer->lives[source].input - 1,
                            .is_of_variable = is_variable(packer, source),
                            .output = own};
  packer->lives[step->outputs[output]].input = update->input + 1;
  if (update->slot != 0) {
    packer->lives[source].input = 0; // for a second output
  }
  return keep_call(planner, step, producer, update);
}

static tn_status place_outputs(struct packer *packer, struct step *step) {
  struct plan *plan = packer->planner->plan;
  if (!step->binding || step->binding->pieces.plan ||
      (step->binding->signature.op_flags & (TN_OP_VIEW | TN_OP_DYNAMIC))) {
    return TN_OK;
  }
  struct space *space = step->binding->space;
  step->offsets = ARENA_NEW(&plan->arena, uint64_t, step->output_count);
  TN_TRY(arena_status(&plan->arena));
  TN_TRY(arena_for(packer, space, &step->tensor_arena));
  for (uint32_t i = 0; i < step->output_count; i++) {
    TN_TRY(find_update(packer, step, i));
    struct life *life = &packer->lives[step->outputs[i]];
    const uint64_t bytes = (uint64_t)step->binding->signature.outputs[i].layout.high;
    if (life->memory_last == NEVER || life->input != 0 || bytes == 0 ||
        plan->tensor_arenas.items[step->tensor_arena].bytes > (uint64_t)MAX_TENSOR_BYTES) {
      step->offsets[i] = NOT_IN_ARENA;
      continue;
    }
    life->tensor_arena = step->tensor_arena;
    life->bytes = round_up(bytes, space ? space->device->alignment : CACHE_LINE);
    life->offset = step->offsets[i] =
        take(&packer->tensor_arenas.items[step->tensor_arena],
             &plan->tensor_arenas.items[step->tensor_arena], life->bytes);
    life->next_to_free = packer->first_to_free[life->memory_last];
    packer->first_to_free[life->memory_last] = step->outputs[i];
  }
  return TN_OK;
}

static tn_status release_place(struct packer *packer, uint32_t at) {
  struct plan *plan = packer->planner->plan;
  struct step *step = &plan->steps[at];
  const struct life *lives = packer->lives;
  size_t count = 0;
  for (tn_value_id value = packer->first_to_free[at]; value >= 0;
       value = lives[value].next_to_free) {
    count++;
  }
  step->released_places = ARENA_NEW(&plan->arena, tn_value_id, count);
  TN_TRY(arena_status(&plan->arena));
  for (tn_value_id value = packer->first_to_free[at]; value >= 0;
       value = lives[value].next_to_free) {
    const struct life *life = &lives[value];
    step->released_places[step->released_place_count++] = value;
    if (life->tensor_arena < packer->tensor_arenas.count &&
        !give(&plan->runtime->platform, &packer->tensor_arenas.items[life->tensor_arena],
              (struct gap){life->offset, life->bytes})) {
      return out_of_memory();
    }
  }
  return TN_OK;
}

// For explain.
static void note_conversion(const struct packer *packer, const struct step *step) {
  struct node_placement *placed = &state_at(packer->planner, step->node)->placed;
  if (placed->is_conversion && !step->region && is_variable(packer, step->inputs[0])) {
    placed->converted_variable = packer->lives[step->inputs[0]].input;
  }
}

static bool only_reshapes(const struct layout *view, const struct layout *root) {
  return view && root && is_dense(&view->view) && is_dense(&root->view) &&
         view->view.dtype == root->view.dtype && view->view.count == root->view.count;
}

static tn_status find_output_roots(const struct packer *packer) {
  struct planner *planner = packer->planner;
  struct plan *plan = planner->plan;
  plan->output_roots = ARENA_NEW(&plan->arena, tn_value_id, planner->graph->outputs.count);
  TN_TRY(arena_status(&plan->arena));
  for (size_t i = 0; i < planner->graph->outputs.count; i++) {
    const tn_value_id output = plan->outputs[i];
    const tn_value_id root = packer->lives[output].root;
    const bool is_whole =
        only_reshapes(value_at(planner, output)->layout, value_at(planner, root)->layout);
    plan->output_roots[i] = is_whole ? root : output;
  }
  return TN_OK;
}

static tn_status pack(struct packer *packer) {
  struct plan *plan = packer->planner->plan;
  memset(packer->first_to_free, 0xff, plan->step_count * sizeof *packer->first_to_free);
  find_lives(packer->planner, packer->lives);
  TN_TRY(find_output_roots(packer));
  for (uint32_t at = 0; at < plan->step_count; at++) {
    note_conversion(packer, &plan->steps[at]);
    TN_TRY(place_outputs(packer, &plan->steps[at]));
    TN_TRY(list_last_uses(packer->planner, packer->lives, at));
    TN_TRY(release_place(packer, at));
  }
  return TN_OK;
}

tn_status planner_pack(struct planner *planner) {
  const struct plan *plan = planner->plan;
  struct packer packer = {.planner = planner,
                          .lives = ARENA_NEW(&planner->scratch, struct life, planner->values.count),
                          .first_to_free =
                              ARENA_NEW(&planner->scratch, tn_value_id, plan->step_count)};
  TN_TRY(arena_status(&planner->scratch));
  const tn_status status = pack(&packer);
  for (size_t i = 0; i < packer.tensor_arenas.count; i++) {
    DELETE(plan->runtime, packer.tensor_arenas.items[i].list.items);
  }
  DELETE(plan->runtime, packer.tensor_arenas.items);
  return status;
}
