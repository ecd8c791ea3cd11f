// Gives a trial's worker its plugins, models and samples.
#include "trial/court.h"

#include "graph/graph.h"
#include "tensor/tensor.h"

#include <descriptor.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <trees.h>

// The application's work comes first, but a starved worker would look hung.
enum { WORKER_NICENESS = 5 };

static void end_if_stopping(struct exchange *exchange) {
  const struct trial *trial = exchange->data;
  if (atomic_load(&trial->is_stopping)) {
    worker_end(exchange->worker, NULL);
  }
}

static tn_status begin(struct court *court) {
  struct exchange *exchange = &court->exchange;
  exchange_end(exchange);
  TN_TRY(exchange_begin(exchange, worker_retain(court->worker)));
  exchange->timeout_ms = court->trial->policy.timeout_ms;
  exchange->heeds_beats = true;
  exchange->on_wait = end_if_stopping;
  exchange->data = court->trial;
  return TN_OK;
}

// What needs a plugin that the worker refuses is then left out.
static tn_status load_plugin(struct court *court, const struct plugin_copy *plugin) {
  const struct trial *trial = court->trial;
  const bool is_incumbent = plugin->name == trial->name;
  court->has_incumbent |= is_incumbent;
  const uint32_t isolation = plugin->is_isolated ? LOAD_ISOLATED : 0;
  const struct wire_load load = {(is_incumbent ? LOAD_FOR_INCUMBENT : 0) | isolation, plugin->path,
                                 plugin->name};
  const tn_status status = exchange_load(&court->exchange, plugin->descriptor, load);
  if (status == TN_OK || is_passing(status) || is_incumbent) {
    return prefix_failure(status, "loading '%s' in the worker", plugin->name);
  }
  log_message(trial->runtime, TN_LOG_WARNING, "the trial of %s does without '%s': %s",
              trial->image.path, plugin->name, tn_last_error());
  return TN_OK;
}

static tn_status load_plugins(struct court *court) {
  struct plugin_copy *plugins = NULL;
  size_t count = 0;
  tn_status status = court->trial->host->copy_plugins(court->trial->runtime, &court->exchange.arena,
                                                      &plugins, &count);
  for (size_t i = 0; i < count; i++) {
    status = status == TN_OK ? load_plugin(court, &plugins[i]) : status;
    descriptor_close(&plugins[i].descriptor);
  }
  return status;
}

tn_status court_open(struct court *court) {
  tn_runtime *runtime = court->trial->runtime;
  TN_TRY(worker_start(runtime, ROLE_TRIAL, &court->worker));
  (void)setpriority(PRIO_PROCESS, (id_t)court->worker->id,
                    getpriority(PRIO_PROCESS, 0) + WORKER_NICENESS);
  TN_TRY(begin(court));
  court->exchange.timeout_ms += (uint64_t)flag_host(runtime, FLAG_PROBE_TIMEOUT);
  TN_TRY(exchange_settings(&court->exchange));
  return load_plugins(court);
}

void court_close(struct court *court) {
  exchange_end(&court->exchange);
  worker_release(court->worker);
  *court = (struct court){.trial = court->trial};
}

tn_status court_load_candidate(struct court *court) {
  const struct trial *trial = court->trial;
  // As it would serve: with libraries of its own, and at the cost of the crossing.
  const uint32_t flags = LOAD_SUBJECT | (trial->image.is_isolated ? LOAD_ISOLATED : 0);
  TN_TRY(begin(court));
  return exchange_load(&court->exchange, trial->image.descriptor,
                       (struct wire_load){flags, trial->image.full_path, trial->name});
}

static tn_status ask_for_finding(struct exchange *exchange, enum request_kind kind,
                                 struct wire_finding *out_finding) {
  TN_TRY(exchange_ask(exchange, kind));
  wire_finding(&exchange->in, out_finding);
  return wire_status(&exchange->in);
}

tn_status court_judge_new_ops(struct court *court, struct wire_finding *out_finding) {
  TN_TRY(begin(court));
  (void)exchange_request(&court->exchange);
  return ask_for_finding(&court->exchange, ASK_JUDGE_NEW_OPS, out_finding);
}

static tn_status place_constant(void *data, tn_tensor *tensor, struct wire_tensor *out_tensor) {
  struct exchange *exchange = data;
  *out_tensor = wire_tensor_dense(&tensor->layout.view, PLACE_CHANNEL);
  out_tensor->data = NULL;
  TN_TRY(exchange_place(exchange, out_tensor));
  return tensor_read(NULL, tensor, exchange->channel->data + out_tensor->where, out_tensor->bytes);
}

// A trial keeps no graph alive: its weights may be memory that the application frees after it.
static tn_status describe_model(struct exchange *exchange, uint64_t serial,
                                struct wire_graph *out_graph) {
  tn_graph *graph = graph_borrow(exchange->worker->runtime, serial);
  if (!graph) {
    return fail(TN_DECLINED, "its graph was released before the worker had it");
  }
  const tn_status status =
      wire_graph_of(&exchange->arena, graph, place_constant, exchange, out_graph);
  graph_give_back(graph);
  return status;
}

static uint32_t choose_slot(struct court *court, uint64_t serial) {
  uint32_t slot = 0;
  for (uint32_t i = 0; i < MODEL_SLOTS && court->models[slot] != serial; i++) {
    slot = court->models[i] == serial || court->last_used[i] < court->last_used[slot] ? i : slot;
  }
  court->last_used[slot] = ++court->uses;
  return slot;
}

static tn_status send_model(struct court *court, struct sample *sample) {
  struct exchange *exchange = &court->exchange;
  const uint32_t slot = sample->graph ? choose_slot(court, sample->graph) : CALL_SLOT;
  sample->sent.slot = slot;
  if (sample->graph && court->models[slot] == sample->graph) {
    return TN_OK;
  }
  struct wire *out = exchange_request(exchange);
  struct wire_graph graph = sample->call;
  TN_TRY(sample->graph ? describe_model(exchange, sample->graph, &graph) : TN_OK);
  WIRE(out, slot);
  wire_graph(out, &graph);
  const tn_status status = exchange_ask(exchange, ASK_KEEP_MODEL);
  channel_trim(exchange->channel);
  if (sample->graph) {
    court->models[slot] = status == TN_OK ? sample->graph : 0;
  }
  return status;
}

// Leaves a request begun.
static tn_status send_sample(struct court *court, struct sample *sample) {
  struct exchange *exchange = &court->exchange;
  TN_TRY(begin(court));
  TN_TRY(send_model(court, sample));
  struct wire *out = exchange_request(exchange);
  for (uint32_t i = 0; i < sample->sent.inputs.count; i++) {
    struct wire_tensor *input = &sample->sent.inputs.items[i];
    TN_TRY(input->place == PLACE_ABSENT ? TN_OK : exchange_place(exchange, input));
  }
  sample->sent.tolerance = court->trial->policy.tolerance;
  wire_sample(out, &sample->sent);
  return TN_OK;
}

tn_status court_judge(struct court *court, struct sample *sample,
                      struct wire_finding *out_finding) {
  TN_TRY(send_sample(court, sample));
  return ask_for_finding(&court->exchange, ASK_JUDGE_SAMPLE, out_finding);
}

tn_status court_write_case(struct court *court, struct sample *sample, uint32_t output,
                           char out_folder[ERROR_SIZE]) {
  const struct trial *trial = court->trial;
  char folder[ERROR_SIZE];
  TN_TRY(send_sample(court, sample));
  (void)mkdir(trial->policy.case_folder, 0700); // a failure shows in the next
  (void)snprintf(folder, sizeof folder, "%s/tenon-trial-%s-XXXXXX", trial->policy.case_folder,
                 trial->name);
  if (!mkdtemp(folder)) {
    return fail(TN_IO_ERROR, "cannot write in %s: %s", trial->policy.case_folder, system_error());
  }
  WIRE(&court->exchange.out, output);
  wire_string(&court->exchange.out, &(const char *){folder});
  const tn_status status = exchange_ask(&court->exchange, ASK_WRITE_CASE);
  if (status == TN_OK) {
    memcpy(out_folder, folder, sizeof folder);
  } else {
    remove_folder(folder);
  }
  return status;
}
