// Holds the same conversation again and again. The first makes the plans, and is not counted.
#include "bench/decode.h"

#include "allocate.h"
#include "bench/timing.h"
#include "clock.h"
#include "model.h"

#include <fail.h>
#include <stdlib.h>
#include <string.h>

enum { USUAL_PROMPT = 64, USUAL_TOKENS = 32, MOST_TOKENS = 1 << 20 };
enum { BUDGET_MS = 1000, MIN_RUNS = 3, MAX_RUNS = 1000 };
enum { TOKEN_KINDS = 16 }; // which any vocabulary has

const cli_option prompt_option = {"prompt", 0, OPTION_COUNT, "N",
                                  "times a decoder on a prompt of this many tokens (64)"};
const cli_option decode_option = {"decode", 0, OPTION_COUNT, "M",
                                  "and then on this many tokens, one at a time (32)"};

typedef struct conversation {
  cli_model model;
  uint32_t tokens_input;
  uint32_t prompt, tokens;
} conversation;

static tn_status find_tokens_input(conversation *talk) {
  const tn_graph *graph = talk->model.graph;
  bool has_cache = false;
  talk->tokens_input = UINT32_MAX;
  for (uint32_t i = 0; i < talk->model.input_count; i++) {
    const char *name = tn_graph_input(graph, i)->name;
    has_cache = has_cache || tn_graph_tied_output(graph, i) >= 0;
    if (strcmp(name, "input_ids") == 0 || strcmp(name, "decoder_input_ids") == 0) {
      talk->tokens_input = i;
    }
  }
  if (!has_cache || talk->tokens_input == UINT32_MAX) {
    return invalid("--prompt and --decode are for a decoder, with the inputs 'input_ids' and "
                   "'past_key_values.*', and the outputs 'present.*'");
  }
  return talk->model.inputs[talk->tokens_input]
             ? invalid("--prompt and --decode make up the tokens, so -i must not give them")
             : TN_OK;
}

static tn_status make_tokens(conversation *talk, uint32_t count) {
  const bool is_narrow = tn_graph_input(talk->model.graph, talk->tokens_input)->dtype == TN_INT32;
  void *ids = allocate(count, sizeof(int64_t));
  for (uint32_t i = 0; i < count; i++) {
    if (is_narrow) {
      ((int32_t *)ids)[i] = (int32_t)(1 + i % TOKEN_KINDS);
    } else {
      ((int64_t *)ids)[i] = 1 + i % TOKEN_KINDS;
    }
  }
  const tn_status status =
      tn_tensor_create(talk->model.session->context, is_narrow ? TN_INT32 : TN_INT64, 2,
                       (int64_t[]){1, count}, ids, &talk->model.inputs[talk->tokens_input]);
  free(ids);
  return status;
}

static tn_status run_tokens(conversation *talk, tn_variables *cache, uint32_t count) {
  cli_model *model = &talk->model;
  tn_context *context = model->session->context;
  memset((void *)model->outputs, 0, model->output_count * sizeof *model->outputs);
  TN_TRY(make_tokens(talk, count));
  TN_TRY(tn_variables_run(context, cache, model->inputs, model->input_count, model->outputs,
                          model->output_count));
  return tn_context_wait(context);
}

static tn_status time_step(conversation *talk, tn_variables *cache, uint32_t count,
                           double *inout_ms) {
  tn_context *context = talk->model.session->context;
  const double start = now_ms();
  TN_TRY(tn_scope_begin(context));
  const tn_status status = run_tokens(talk, cache, count);
  const tn_status ended = tn_scope_end(context);
  *inout_ms += now_ms() - start;
  return status != TN_OK ? status : ended;
}

static tn_status converse(conversation *talk, double *out_prompt_ms, double *out_token_ms) {
  tn_variables *cache = NULL;
  TN_TRY(tn_variables_create(talk->model.session->context, talk->model.graph, &cache));
  *out_prompt_ms = *out_token_ms = 0;
  tn_status status = time_step(talk, cache, talk->prompt, out_prompt_ms);
  for (uint32_t i = 0; status == TN_OK && i < talk->tokens; i++) {
    status = time_step(talk, cache, 1, out_token_ms);
  }
  *out_token_ms /= talk->tokens;
  tn_variables_release(cache);
  return status;
}

static tn_status time_conversations(conversation *talk, json_t *report) {
  const cli_session *session = talk->model.session;
  const uint32_t asked = args_count(session->args, &runs_option, 0);
  const uint32_t most = asked != 0 && asked < MAX_RUNS ? asked : MAX_RUNS;
  double prompts[MAX_RUNS];
  double tokens[MAX_RUNS];
  TN_TRY(converse(talk, prompts, tokens));
  const double first_ms = prompts[0];
  const double start = now_ms();
  uint32_t runs = 0;
  for (; runs < most && (asked != 0 || runs < MIN_RUNS || now_ms() - start < BUDGET_MS); runs++) {
    TN_TRY(converse(talk, &prompts[runs], &tokens[runs]));
  }
  const char *backend = NULL;
  uint32_t threads = 0;
  TN_TRY(tn_context_get_backend(session->context, &backend));
  TN_TRY(tn_context_get_threads(session->context, &threads));
  json_object_update_new(report,
                         json_pack("{ss sI sI sI sI sf sf sf sf}", "backend", backend, "threads",
                                   (json_int_t)threads, "prompt", (json_int_t)talk->prompt,
                                   "decode", (json_int_t)talk->tokens, "runs", (json_int_t)runs,
                                   "load_ms", talk->model.load_ms, "first_run_ms", first_ms,
                                   "prompt_ms", sort_for_median(prompts, runs), "ms_per_token",
                                   sort_for_median(tokens, runs)));
  return TN_OK;
}

static tn_status open_and_time(conversation *talk, const cli_session *session, json_t *report) {
  if (talk->prompt > MOST_TOKENS || talk->tokens > MOST_TOKENS) {
    return invalid("--prompt and --decode take at most %d tokens", MOST_TOKENS);
  }
  TN_TRY(session_start_backend(session));
  TN_TRY(model_open_decoder(&talk->model, session, session->args->operands[0],
                            talk->prompt + talk->tokens));
  TN_TRY(model_bind_inputs(&talk->model));
  TN_TRY(find_tokens_input(talk));
  return time_conversations(talk, report);
}

tn_status measure_decoding(const cli_session *session, json_t *report) {
  conversation talk = {.prompt = args_count(session->args, &prompt_option, USUAL_PROMPT),
                       .tokens = args_count(session->args, &decode_option, USUAL_TOKENS)};
  const tn_status status = open_and_time(&talk, session, report);
  model_close(&talk.model);
  return status;
}

void print_decoding(const json_t *report) {
  print_members(report, COLUMNS("backend", "threads", "prompt", "decode", "runs", "load_ms",
                                "first_run_ms", "prompt_ms", "ms_per_token"));
}
