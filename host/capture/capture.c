// The observer that writes each distinct step as a case.
//
// A case is written in a hidden folder, and gets its name once it is whole. So processes may share
// a capture's folder, and each case is written by whichever comes first.
#include "case.h"
#include "identity.h"
#include "step.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <plain.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/capture.h>
#include <tenon/sdk/half.h>
#include <trees.h>
#include <unistd.h>

// A case counts as at least a block for each of its files and folders, which also bounds how many
// there can be. A step that loses its place among those remembered is looked for on the disk.
enum { BLOCK = 4096, OTHER_FILES = 4, REMEMBERED = 1 << 14, OP_NAME_SIZE = 64 };

// It has no lock, so a fork finds none held.
struct capture {
  const tn_platform *platform;
  char folder[PATH_MAX];
  uint64_t most_bytes;
  _Atomic uint64_t bytes; // written, or promised to a case in hand
  atomic_bool has_stopped, has_left_out;
  _Atomic uint64_t seen[REMEMBERED];
};

// One case, from its step's beginning to its end.
struct draft {
  struct capture *capture;
  tn_context *context;
  struct excerpt excerpt;
  uint64_t identity;
  uint64_t bytes; // promised to it
  char *hidden;   // null until that folder exists, and once it has its name
  const char *path;
};

static void warn(const struct capture *capture, const char *what, const char *why) {
  char message[ERROR_SIZE];
  char plain[ERROR_SIZE];
  (void)snprintf(message, sizeof message, "the capture in %.1024s %s%.2048s", capture->folder, what,
                 why);
  plain_copy(plain, sizeof plain, message, PLAIN_ESCAPED);
  capture->platform->log(capture->platform->data, TN_LOG_WARNING, plain);
}

static _Atomic uint64_t *place_of(struct capture *capture, uint64_t identity) {
  return &capture->seen[(identity >> 1) % REMEMBERED];
}

static tn_status promise(struct draft *draft, uint64_t bytes) {
  struct capture *capture = draft->capture;
  draft->bytes += bytes;
  if (atomic_fetch_add(&capture->bytes, bytes) + bytes <= capture->most_bytes) {
    return TN_OK;
  }
  return fail(TN_UNAVAILABLE, "it would pass the limit of %" PRIu64 " bytes", capture->most_bytes);
}

static uint64_t file_bytes(tn_tensor *const *tensors, size_t count) {
  uint64_t bytes = 0;
  for (size_t i = 0; i < count; i++) {
    bytes += tensors[i] ? tensor_bytes(tensors[i]) + BLOCK : 0;
  }
  return bytes;
}

// It may be more than the step's inputs: a strided one is stored with its gaps.
static uint64_t question_bytes(const struct excerpt *excerpt, const tn_observation *step) {
  uint64_t bytes = (uint64_t)OTHER_FILES * BLOCK + (uint64_t)step->node_count * BLOCK +
                   file_bytes(excerpt->inputs, excerpt->input_count);
  for (tn_value_id value = 0; value <= tn_graph_output_value(excerpt->graph, 0);
       value++) { // they come first
    const tn_tensor *constant = tn_graph_constant(excerpt->graph, value);
    bytes += constant ? tensor_bytes(constant) : 0;
  }
  return bytes;
}

static tn_status write_question(struct draft *draft, const tn_observation *step,
                                const tn_graph *graph) {
  struct excerpt *excerpt = &draft->excerpt;
  char op[OP_NAME_SIZE];
  case_name(op, sizeof op, step->op);
  TN_TRY(tn_context_create(tn_context_runtime(step->context), &draft->context));
  TN_TRY(excerpt_open(excerpt, draft->context));
  draft->path = arena_format(&excerpt->arena, "%s/%s_%016" PRIx64, draft->capture->folder, op,
                             draft->identity);
  char *hidden =
      (char *)arena_format(&excerpt->arena, "%s/.unfinished-XXXXXX", draft->capture->folder);
  TN_TRY(arena_status(&excerpt->arena));
  if (access(draft->path, F_OK) == 0) {
    return TN_DECLINED;
  }
  TN_TRY(excerpt_add_step(excerpt, step, graph));
  TN_TRY(promise(draft, question_bytes(excerpt, step)));
  draft->hidden = mkdtemp(hidden);
  if (!draft->hidden) {
    return fail(TN_IO_ERROR, "cannot make a folder there: %s", strerror_r(errno, op, sizeof op));
  }
  return case_write_question(excerpt, draft->hidden);
}

static double float_at(const void *data, tn_dtype dtype, int64_t index) {
  switch (dtype) {
  case TN_FLOAT64:
    return ((const double *)data)[index];
  case TN_FLOAT32:
    return ((const float *)data)[index];
  case TN_FLOAT16:
    return tn_float16_to_float(((const uint16_t *)data)[index]);
  case TN_BFLOAT16:
    return tn_bfloat16_to_float(((const uint16_t *)data)[index]);
  default:
    return 0;
  }
}

// ONNX's own tolerance would fail a right kernel that only adds in another order. So a float may
// also be off by a share of the largest, as the kit allows a graph.
static tn_status widen(struct case_tolerance *tolerance, tn_tensor *dense) {
  const tn_view *view = tn_tensor_describe(dense);
  void *data = NULL;
  TN_TRY(tn_tensor_map(dense, TN_ACCESS_READ, &data));
  double largest = 0;
  for (int64_t i = 0; i < view->count; i++) {
    const double value = float_at(data, view->dtype, i);
    largest = sets_the_scale(value) ? fmax(largest, fabs(value)) : largest;
  }
  const double half_share = view->dtype == TN_BFLOAT16 ? 5e-2 : 1e-2;
  const double share = TN_DTYPE_BITS(view->dtype) == 16 ? half_share : 1e-4;
  tolerance->absolute = fmax(tolerance->absolute, share * largest);
  tolerance->relative = fmax(tolerance->relative, largest > 0 ? share : 0);
  return TN_OK;
}

static tn_status write_answer(struct draft *draft, const tn_observation *step) {
  struct excerpt *excerpt = &draft->excerpt;
  const uint32_t count = tn_graph_output_count(excerpt->graph);
  struct case_tolerance tolerance = {.relative = 1e-3, .absolute = 1e-30};
  tn_tensor **results = NULL;
  TN_TRY(step_results(excerpt, step, &results));
  TN_TRY(promise(draft, file_bytes(results, count)));
  for (uint32_t i = 0; i < count; i++) {
    TN_TRY(tensor_duplicate(excerpt->context, results[i], &results[i]));
    TN_TRY(widen(&tolerance, results[i]));
  }
  TN_TRY(case_write_answer(excerpt, draft->hidden, results, tolerance));
  if (rename(draft->hidden, draft->path) != 0) {
    char cause[128];
    return errno == ENOTEMPTY || errno == EEXIST ? TN_DECLINED
                                                 : fail(TN_IO_ERROR, "cannot name a case: %s",
                                                        strerror_r(errno, cause, sizeof cause));
  }
  draft->hidden = NULL;
  draft->bytes = 0;
  return TN_OK;
}

// TN_DECLINED is for a case that is not needed after all.
static void finish(struct draft *draft, tn_status status) {
  struct capture *capture = draft->capture;
  if (status == TN_IO_ERROR) {
    if (!atomic_exchange(&capture->has_stopped, true)) {
      warn(capture, "has stopped: ", tn_last_error());
    }
  } else if (status != TN_OK && status != TN_DECLINED &&
             !atomic_exchange(&capture->has_left_out, true)) {
    warn(capture, "leaves out a case, and may leave out more: ", tn_last_error());
  }
  if (draft->hidden) {
    remove_folder(draft->hidden);
  }
  atomic_fetch_sub(&capture->bytes, draft->bytes);
  excerpt_close(&draft->excerpt);
  tn_context_release(draft->context);
  capture->platform->free(capture->platform->data, draft);
}

// A write past the process's limit on a file's size also raises a signal, which would end it.
static sigset_t hold_size_signal(void) {
  sigset_t held;
  sigset_t before;
  sigemptyset(&held);
  sigaddset(&held, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &held, &before);
  return before;
}

static void drop_size_signal(const sigset_t *before) {
  sigset_t held;
  sigemptyset(&held);
  sigaddset(&held, SIGXFSZ);
  if (!sigismember(before, SIGXFSZ)) {
    (void)sigtimedwait(&held, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_UNBLOCK, &held, NULL);
  }
}

static struct draft *start_draft(struct capture *capture, const tn_observation *step,
                                 const tn_graph *graph) {
  uint64_t identity = 0;
  if (step_identity(step, graph, &identity) != TN_OK ||
      atomic_exchange(place_of(capture, identity), identity) == identity) {
    return NULL;
  }
  struct draft *draft =
      capture->platform->allocate(capture->platform->data, sizeof *draft, _Alignof(max_align_t));
  if (!draft) {
    return NULL;
  }
  *draft = (struct draft){.capture = capture, .identity = identity};
  const sigset_t signals = hold_size_signal();
  const tn_status status = write_question(draft, step, graph);
  drop_size_signal(&signals);
  if (status != TN_OK) {
    finish(draft, status);
    return NULL;
  }
  return draft;
}

// What an impure op gives cannot be had again, and what is folded is no work of a run's.
static void begin(tn_observation *step) {
  struct capture *capture = step->data;
  tn_graph *graph = NULL;
  if (!atomic_load(&capture->has_stopped) && !(step->flags & (TN_STEP_IMPURE | TN_STEP_FOLDED)) &&
      tn_observation_graph(step, &graph) == TN_OK) {
    step->state = start_draft(capture, step, graph);
  }
  tn_graph_release(graph);
}

static void end(const tn_observation *step) {
  struct draft *draft = step->state;
  if (!draft) {
    return;
  }
  if (step->status != TN_OK) {
    atomic_store(place_of(draft->capture, draft->identity), 0); // a later one may succeed
    finish(draft, TN_DECLINED);
    return;
  }
  const sigset_t signals = hold_size_signal();
  const tn_status status = write_answer(draft, step);
  drop_size_signal(&signals);
  finish(draft, status);
}

static void release(void *data) {
  const struct capture *capture = data;
  capture->platform->free(capture->platform->data, data);
}

tn_status tn_capture_start(tn_runtime *runtime, const char *folder, uint64_t most_bytes,
                           uint64_t *out_id) {
  if (!runtime || !folder || most_bytes == 0) {
    return invalid("a capture needs a runtime, a folder, and a limit of at least one byte");
  }
  TN_TRY(make_private_folder(folder));
  const tn_platform *platform = tn_runtime_platform(runtime);
  struct capture *capture =
      platform->allocate(platform->data, sizeof *capture, _Alignof(max_align_t));
  if (!capture) {
    return out_of_memory();
  }
  memset(capture, 0, sizeof *capture);
  capture->platform = platform;
  capture->most_bytes = most_bytes;
  const tn_observer observer = {sizeof observer, TN_OBSERVE_STEP, begin, end, capture};
  char cause[128];
  // The application may change its working directory.
  const tn_status status = realpath(folder, capture->folder) && access(folder, W_OK | X_OK) == 0
                               ? tn_register_observer(runtime, &observer, release, out_id)
                               : fail(TN_IO_ERROR, "cannot write in %s: %s", folder,
                                      strerror_r(errno, cause, sizeof cause));
  if (status != TN_OK) {
    release(capture);
  }
  return status;
}
