// A backend in the style of an accelerator: no kernels, only a claim hook. It takes each MatMul
// whose weights are quantised, compiles the int8 values, and keeps the result on disk.
#include "program.h"

#include <tenon/plugin.h>
#include <tenon/sdk/disk_cache.h>
#include <tenon/sdk/match.h>

enum { CACHE_BYTES = 256 << 20, ROWS_WORTH_A_THREAD = 8 };

enum { X = 1, DEQUANTIZED, WEIGHTS, SCALES };

static const tn_pattern *const quantized_matmul = TN_MATCH(
    "MatMul", TN_FROM(TN_ANY(X), TN_MATCH("DequantizeLinear", .slot = DEQUANTIZED,
                                          TN_FROM(TN_CONSTANT(WEIGHTS), TN_CONSTANT(SCALES)))));

static int32_t zero_points_of(const tn_graph_view *graph, const tn_match *match) {
  return tn_node_input(tn_value_producer(graph, match->values[DEQUANTIZED]), 2);
}

// The engine takes float32 rows and a matrix of int8, with one scale or one for each column.
static int is_supported(const tn_graph_view *graph, const tn_match *match) {
  const tn_node *dequantize = tn_value_producer(graph, match->values[DEQUANTIZED]);
  const tn_view *x = tn_value_view(graph, match->values[X]);
  const tn_view *weights = tn_value_view(graph, match->values[WEIGHTS]);
  const tn_view *scales = tn_value_view(graph, match->values[SCALES]);
  const int32_t zero_points = zero_points_of(graph, match);
  const int64_t axis = tn_attr_int(dequantize, "axis");
  return x && x->dtype == TN_FLOAT32 && weights->dtype == TN_INT8 && weights->rank == 2 &&
         scales->dtype == TN_FLOAT32 && tn_attr_int(dequantize, "block_size") == 0 &&
         (scales->count == 1 || axis == 1 || axis == -1) &&
         (zero_points < 0 || tn_value_is_constant(graph, zero_points));
}

static tn_status claim(const tn_offer *offer) {
  for (uint32_t node = offer->graph->node_count; node-- > 0;) {
    tn_match match;
    if (tn_match_node(offer->graph, node, quantized_matmul, &match) &&
        is_supported(offer->graph, &match)) {
      TN_TRY(offer->host->claim_region(offer, match.nodes, match.node_count, 0));
    }
  }
  return TN_OK;
}

// The key holds all that a program depends on, so a hit is never stale.
static program *load_or_compile(tn_call *call, const layer *source) {
  const tn_disk_cache *cache = call->backend_state;
  const size_t scale_count = (size_t)source->scale_count;
  const tn_bytes key[] = {{PROGRAM_FORMAT, sizeof PROGRAM_FORMAT},
                          {&source->depth, sizeof source->depth},
                          {&source->columns, sizeof source->columns},
                          {source->weights, (size_t)(source->depth * source->columns)},
                          {source->scales, scale_count * sizeof(float)},
                          {source->zero_points, source->zero_points ? scale_count : 0}};
  size_t size = 0;
  program *compiled = tn_disk_cache_load(cache, key, TN_COUNT(key), &size);
  if (compiled) {
    call->implementation = "int8 panels, from the cache";
    return compiled;
  }
  size = program_size(source);
  compiled = tn_calloc(call->host, 1, size);
  if (!compiled) {
    return NULL;
  }
  program_compile(source, compiled);
  call->implementation = "int8 panels, compiled";
  if (tn_disk_cache_store(cache, key, TN_COUNT(key), compiled, size) != TN_OK) {
    tn_log(call->host, TN_LOG_WARNING, "%s", call->host->last_error(call->host));
  }
  return compiled;
}

typedef struct region_state {
  program *compiled;
  uint32_t x; // which of the call's inputs
} region_state;

// The call's input that holds a value of the graph; null for an absent value.
static const tn_view *input_for(const tn_call *call, int32_t value) {
  return tn_input(call, (uint32_t)tn_find_value(call->region->inputs, call->input_count, value));
}

static tn_status prepare(tn_call *call) {
  const tn_region *region = call->region;
  tn_match match;
  if (!tn_match_region(region, region->nodes[region->node_count - 1], quantized_matmul, &match)) {
    return tn_decline(call, "it is not a quantised MatMul");
  }
  const tn_view *weights = input_for(call, match.values[WEIGHTS]);
  const tn_view *scales = input_for(call, match.values[SCALES]);
  const tn_view *zero_points = input_for(call, zero_points_of(region->graph, &match));
  if (!weights || !weights->data || !scales || !scales->data ||
      (zero_points && !zero_points->data)) {
    return tn_decline(call, "its weights are not known yet");
  }
  const layer source = {.depth = weights->shape[0],
                        .columns = weights->shape[1],
                        .scale_count = scales->count,
                        .weights = weights->data,
                        .scales = scales->data,
                        .zero_points = zero_points ? zero_points->data : NULL};
  region_state *state = tn_calloc(call->host, 1, sizeof *state);
  if (!state) {
    return tn_out_of_memory(call);
  }
  state->compiled = load_or_compile(call, &source);
  if (!state->compiled) {
    tn_free(call->host, state);
    return tn_out_of_memory(call);
  }
  state->x = (uint32_t)tn_find_value(region->inputs, call->input_count, match.values[X]);
  for (uint32_t i = 0; i < call->input_count; i++) {
    if (i != state->x) {
      call->host->skip_input(call, i); // the program has them now
    }
  }
  call->state = state;
  return TN_OK;
}

static void run_rows(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const tn_call *call = data;
  const region_state *state = call->state;
  program_run(state->compiled, tn_in(call, state->x, float), tn_out(call, 0, float), begin, end);
}

static tn_status run(const tn_call *call) {
  const region_state *state = call->state;
  const tn_view *x = call->inputs[state->x];
  const int64_t rows = tn_view_span(x, 0, x->rank - 1);
  tn_parallel_for(call, rows, ROWS_WORTH_A_THREAD, run_rows, (void *)call);
  return TN_OK;
}

static void destroy(const tn_call *call) {
  region_state *state = call->state;
  tn_free(call->host, state->compiled);
  tn_free(call->host, state);
}

// Without its cache it still works, and compiles every time.
static tn_status start(tn_backend_start_call *args) {
  tn_attr folder = {.size = sizeof folder};
  TN_TRY(args->host->get_flag(args->host, "accel.cache_dir", &folder));
  tn_disk_cache *cache = tn_calloc(args->host, 1, sizeof *cache);
  if (!cache) {
    return tn_out_of_memory(args);
  }
  if (tn_disk_cache_open(cache, args->host, "accel", folder.s, CACHE_BYTES) != TN_OK) {
    tn_log(args->host, TN_LOG_WARNING, "%s", args->host->last_error(args->host));
  }
  args->backend_state = cache;
  return TN_OK;
}

static void stop(const tn_backend_call *call) {
  tn_free(call->host, call->backend_state);
}

static const tn_claim_def hook = {
    .size = sizeof hook, .claim = claim, .prepare = prepare, .run = run, .destroy = destroy};

static const tn_backend_def backends[] = {
    TN_BACKEND(.name = "accel", .doc = "Runs quantised dense layers from their int8 weights.",
               .start = start, .stop = stop, .claim = &hook),
};

static const tn_flag_def flags[] = {
    TN_FLAG(.name = "accel.cache_dir", .type = TN_FLAG_STRING, .value = "",
            .doc = "The folder for compiled programs; by default, ~/.cache/tenon/accel."),
};

TN_PLUGIN("accel", "1.0", TN_BACKENDS(backends), TN_FLAGS(flags))
