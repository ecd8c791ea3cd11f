// Tries the candidate in two ways that an application may use it, and that no sample shows: with
// an output in an input's place, and from two threads at once.
#include "judge/hearing.h"

#include <pthread.h>

enum { MOST_CONTESTED_RUNS = 200, CONTESTED_NS = 5000000 };

static bool may_take_place(const tn_tensor *output, const tn_tensor *input) {
  const tn_view *y = tn_tensor_describe(output);
  const tn_view *x = tn_tensor_describe(input);
  return x->dtype == y->dtype && x->rank == y->rank &&
         (x->rank == 0 || memcmp(x->shape, y->shape, x->rank * sizeof *x->shape) == 0);
}

static tn_status run_in_place(struct hearing *hearing, struct replay *replay, int side,
                              uint32_t input) {
  hearing_take_turn(hearing, side);
  TN_TRY(replay_open(replay, hearing->bench, side, hearing->sample));
  replay->in_place = replay->given[input];
  return replay_run(replay, 1, &(uint64_t){0});
}

static tn_status judge_in_place(struct hearing *hearing, uint32_t input) {
  struct replay sides[SIDES] = {0};
  tn_status status = TN_OK;
  // An input that is frozen, say, can be no output.
  if (run_in_place(hearing, &sides[INCUMBENT], INCUMBENT, input) == TN_OK) {
    status = hearing_check(hearing, run_in_place(hearing, &sides[CANDIDATE], CANDIDATE, input));
    if (status == TN_OK) {
      status = hearing_compare(hearing, "in place, it differs from the incumbent",
                               &sides[INCUMBENT], &sides[CANDIDATE]);
    }
  }
  replay_close(&sides[CANDIDATE]);
  replay_close(&sides[INCUMBENT]);
  return status;
}

static void reverse(case_array *array) {
  const size_t size = TN_DTYPE_SIZE(array->dtype);
  const size_t bytes = array_bytes(array);
  for (size_t i = 0; i < bytes / size / 2 * size; i++) {
    uint8_t *mirror = &array->data[bytes - size - i / size * size + i % size];
    const uint8_t byte = array->data[i];
    array->data[i] = *mirror;
    *mirror = byte;
  }
}

// Values in another order, and floats halved, are about as valid, but leave other things in
// scratch that is shared.
static void disguise(tn_tensor *tensor) {
  case_array array = {0};
  if (tensor && array_read(tensor, &array) == TN_OK) {
    const int64_t count = shape_count(&array.shape);
    reverse(&array);
    for (int64_t i = 0; count > 1 && is_float(array.dtype) && i < count; i++) {
      array_set(&array, i, array_get(&array, i) / 2);
    }
    (void)tn_tensor_write(tensor, array.data, array_bytes(&array));
  }
  array_free(&array);
}

struct rival {
  struct replay replay;
  atomic_bool has_begun, is_over;
};

// What comes of its runs does not matter.
static void *contend(void *data) {
  struct rival *rival = data;
  while (!rival->is_over && tn_scope_begin(rival->replay.context) == TN_OK) {
    (void)replay_run(&rival->replay, 1, &(uint64_t){0});
    (void)tn_scope_end(rival->replay.context);
    rival->has_begun = true;
  }
  rival->has_begun = true;
  return NULL;
}

static tn_status run_contested(struct hearing *hearing, uint64_t *out_ns) {
  struct replay replay;
  hearing_take_turn(hearing, CANDIDATE);
  tn_status status = replay_open(&replay, hearing->bench, CANDIDATE, hearing->sample);
  status = hearing_check(hearing, status == TN_OK ? replay_run(&replay, 1, out_ns) : status);
  if (status == TN_OK) {
    status = hearing_compare(hearing, "while another thread runs it too, it differs from itself",
                             &hearing->sides[CANDIDATE], &replay);
  }
  replay_close(&replay);
  return status;
}

static tn_status judge_beside(struct hearing *hearing, struct rival *rival) {
  pthread_t thread;
  hearing_take_turn(hearing, CANDIDATE);
  if (pthread_create(&thread, NULL, contend, rival) != 0) {
    return tn_set_error(TN_FAILED, "the worker cannot start a thread");
  }
  while (!rival->has_begun) {
    (void)sched_yield();
  }
  tn_status status = TN_OK;
  uint64_t spent_ns = 0;
  for (int run = 0; status == TN_OK && run < MOST_CONTESTED_RUNS && spent_ns < CONTESTED_NS;
       run++) {
    uint64_t ns = 0;
    status = run_contested(hearing, &ns);
    spent_ns += ns;
  }
  hearing_take_turn(hearing, CANDIDATE);
  rival->is_over = true;
  (void)pthread_join(thread, NULL);
  return status;
}

static tn_status judge_threads(struct hearing *hearing) {
  struct rival rival = {0};
  tn_status status = replay_open(&rival.replay, hearing->bench, RIVAL, hearing->sample);
  for (uint32_t i = 0; status == TN_OK && i < rival.replay.input_count; i++) {
    disguise(rival.replay.inputs[i]);
  }
  status = status == TN_OK ? judge_beside(hearing, &rival) : status;
  replay_close(&rival.replay);
  return status;
}

// In a graph, the plan has already chosen what runs in place.
tn_status judge_habits(struct hearing *hearing) {
  const struct replay *first = &hearing->sides[INCUMBENT];
  for (uint32_t i = 0; first->is_call && first->output_count && i < first->given_count; i++) {
    if (first->given[i] && may_take_place(first->outputs[0], first->given[i])) {
      TN_TRY(judge_in_place(hearing, i));
    }
  }
  return judge_threads(hearing);
}
