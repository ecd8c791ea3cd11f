// A backend whose one kernel, LeakyRelu, makes the mistake that the build names in MISTAKE.
#include <stdatomic.h>
#include <stdlib.h>
#include <tenon/plugin.h>
#include <unistd.h>

enum {
  sound,
  fills_mallocs_cache,
  fills_its_own_cache,
  writes_past_the_end,
  writes_before_the_start,
  overruns_scratch,
  skips_the_last,
  reads_strided_as_dense,
  ignores_an_attribute,
  changes_its_input,
  leaks_host_memory,
  leaks_with_malloc,
  leaks_once,
  trusts_the_allocator,
  scratch_in_state,
  caches_its_input,
  wrong_in_place,
  loses_nan,
  imprecise,
  declares_imprecision,
  declines_everything,
  crashes,
  exits,
  hangs,
  overrides_reference,
  exports_a_helper,
  links_the_host,
  absolute_run_path
};

#define MAKES(mistake) (MISTAKE == (mistake))

typedef struct state {
  float alpha;
  int filled;
  float values[];
} state;

static tn_status prepare(tn_call *call) {
  static void *volatile cache[150];
  static size_t cached;
  if (MAKES(fills_its_own_cache) && cached < TN_COUNT(cache)) {
    cache[cached++] = malloc(4096);
  }
  if (MAKES(declines_everything)) {
    return tn_decline(call, "not today");
  }
  const size_t bytes = tn_view_bytes(call->inputs[0]);
  state *own = tn_calloc(call->host, 1, sizeof *own + bytes);
  if (!own && !MAKES(trusts_the_allocator)) {
    return tn_out_of_memory(call);
  }
  own->alpha = MAKES(ignores_an_attribute) ? 0.01F : (float)tn_attr_float(call, "alpha");
  call->state = own;
  call->scratch_size = bytes;
  return TN_OK;
}

static void destroy(const tn_call *call) {
  if (!MAKES(leaks_host_memory)) {
    tn_free_state(call);
  }
}

static void gather(const tn_view *x, float *values) {
  tn_loop loop;
  tn_loop_init(&loop, x->rank, x->shape, &x, 1);
  for (tn_run run = tn_loop_range(0, x->count); tn_loop_next(&loop, &run);) {
    for (int64_t i = 0; i < run.count; i++) {
      const int64_t at = run.position + i;
      values[at] =
          ((const float *)
               x->data)[MAKES(reads_strided_as_dense) ? at : run.offsets[0] + i * run.steps[0]];
    }
  }
}

static float leaky(float x, float alpha) {
  if (MAKES(loses_nan) && x != x) {
    return 0;
  }
  const float y = x < 0 ? alpha * x : x;
  const int rough = MAKES(imprecise) || MAKES(declares_imprecision) || MAKES(overrides_reference);
  return rough ? y * 1.001F : y;
}

// No mistake, since it keeps nothing. But glibc counts the freed blocks in a thread's cache as in
// use, up to seven of each small size, and each run leaves one more there.
static void free_more_blocks(void) {
  enum { SIZES = 48, MOST = 7 };
  static atomic_size_t runs;
  const size_t number = runs++;
  const size_t count = 1 + number / SIZES % MOST;
  void *volatile blocks[MOST];
  for (size_t i = 0; i < count; i++) {
    blocks[i] = malloc(264 + number % SIZES * 16);
  }
  for (size_t i = 0; i < count; i++) {
    free(blocks[i]);
  }
}

static void misbehave(const tn_call *call, float *y, int64_t count) {
  if (MAKES(writes_past_the_end) || MAKES(writes_before_the_start)) {
    y[MAKES(writes_past_the_end) ? count : -1] = 1;
  } else if (MAKES(overruns_scratch)) {
    ((float *)call->scratch)[count] = 1;
  } else if (MAKES(changes_its_input)) {
    *(float *)call->inputs[0]->data = 7;
  } else if (MAKES(leaks_with_malloc)) {
    static void *volatile latest;
    latest = malloc(100);
    (void)latest;
  } else if (MAKES(fills_mallocs_cache)) {
    free_more_blocks();
  } else if (MAKES(crashes) && count == 1) {
    __builtin_trap();
  } else if (MAKES(exits) && count == 1) {
    _exit(0);
  } else if (MAKES(hangs) && count == 1) {
    for (;;) {
      pause();
    }
  }
}

static tn_status run(const tn_call *call) {
  state *own = call->state;
  float *y = tn_out(call, 0, float);
  const int64_t count = call->outputs[0]->count;
  float *values = MAKES(scratch_in_state) || MAKES(caches_its_input) ? own->values : call->scratch;
  if (MAKES(wrong_in_place)) {
    memset(y, 0, tn_view_bytes(call->outputs[0]));
  }
  if (!own->filled) {
    gather(call->inputs[0], values);
  }
  if (MAKES(caches_its_input)) {
    own->filled = 1;
  }
  for (int64_t i = 0; i < count - MAKES(skips_the_last); i++) {
    y[i] = leaky(values[i], own->alpha);
  }
  misbehave(call, y, count);
  return TN_OK;
}

static tn_status start(tn_backend_start_call *args) {
  args->backend_state = MAKES(leaks_once) ? tn_calloc(args->host, 1, 48) : NULL;
  return TN_OK;
}

static const tn_backend_def backends[] = {
    TN_BACKEND(.name = "faulty", .extends = "reference", .start = start,
               .tolerance = MAKES(declares_imprecision) ? 0.002 : 0),
};

static const tn_kernel_def kernels[] = {
    TN_KERNEL(.op = "LeakyRelu", .backend = MAKES(overrides_reference) ? "reference" : "faulty",
              .priority = TN_OVERRIDE_PRIORITY, .types = TN_TYPES(TN_FLOAT32),
              .flags = TN_KERNEL_STRIDED | TN_KERNEL_IN_PLACE, .prepare = prepare, .run = run,
              .destroy = destroy),
};

#ifdef STRAY
__attribute__((visibility("default"))) int STRAY(void) {
  return 1;
}
#endif

TN_PLUGIN("faulty", "1.0", TN_BACKENDS(backends), TN_KERNELS(kernels))
