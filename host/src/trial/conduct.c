// The course of a trial: it weighs what the worker finds, until there is a verdict.
#include "trial/court.h"
#include "trial/speed.h"

#include <inttypes.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/eventfd.h>

// A worker that someone else has killed says nothing of the candidate, unless that goes on.
enum { MOST_KILLS = 3, IDLE_CHECK_MS = 1000 };
// Each kind of work has so many samples whatever the rate, and the first few are thorough.
enum { SAMPLES_OF_A_KIND = 8, THOROUGH_SAMPLES = 4 };
// A verdict waits at least so many calls for a kind of work to come again.
enum { LEAST_PATIENCE = 64 };

struct proceedings {
  struct trial *trial;
  struct standing *standing;
  struct court court;
  uint64_t fingerprint;    // of what the evidence was gathered against
  struct timings *timings; // by the kind of work
  uint64_t waits_from;     // the call since which a verdict has waited for new kinds; or 0
  uint32_t kills;
  char unjudged[ERROR_SIZE / 4]; // why some op of the candidate's cannot be judged
  char left_out[ERROR_SIZE / 4]; // the same of the last such sample
};

static PRINTF(3) void conclude(struct proceedings *p, uint32_t state, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(p->standing->reason, sizeof p->standing->reason, format, arguments);
  va_end(arguments);
  p->standing->state = state;
}

static void say_what_is_missing(struct proceedings *p) {
  const struct standing *standing = p->standing;
  const char *note = *p->left_out ? "; the last sample that was left out: " : "";
  if (*p->unjudged) {
    conclude(p, TN_TRIAL_WAITING, "it cannot be promoted: %s", p->unjudged);
  } else if (p->waits_from != 0) {
    conclude(p, TN_TRIAL_WAITING, "some kind of call has had no sample yet");
  } else if (standing->agreed == 0) {
    conclude(p, TN_TRIAL_WAITING, "no sample has reached it%s%s", note, p->left_out);
  } else if (standing->agreed < p->trial->policy.samples) {
    conclude(p, TN_TRIAL_WAITING, "%" PRIu64 " of %u samples have agreed%s%s", standing->agreed,
             p->trial->policy.samples, note, p->left_out);
  } else {
    conclude(p, TN_TRIAL_WAITING, "its speed is too close to the required %.2f times to tell",
             p->trial->policy.speedup);
  }
}

// Closes the court if the trial is to go on with another worker.
static void judge_loss(struct proceedings *p, tn_status status) {
  const struct worker *worker = p->court.worker;
  if (atomic_load(&p->trial->is_stopping)) {
    return;
  }
  if (status != TN_WORKER_LOST) { // only a worker that the candidate has damaged talks nonsense
    conclude(p, TN_TRIAL_CRASHED, "%s", tn_last_error());
  } else if (worker->was_killed && ++p->kills <= MOST_KILLS) {
    court_close(&p->court);
  } else {
    conclude(p, worker->has_hung ? TN_TRIAL_HUNG : TN_TRIAL_CRASHED, "it %s", tn_last_error());
  }
}

static void hear_of_new_ops(struct proceedings *p) {
  struct wire_finding finding = {0};
  const tn_status status = court_judge_new_ops(&p->court, &finding);
  if (status != TN_OK) {
    judge_loss(p, status);
  } else if (finding.found == FOUND_DISAGREEMENT) {
    conclude(p, TN_TRIAL_WRONG, "%s", finding.reason);
    (void)snprintf(p->standing->case_folder, sizeof p->standing->case_folder, "%s", finding.folder);
  } else if (finding.found == FOUND_NO_WAY) {
    (void)snprintf(p->unjudged, sizeof p->unjudged, "%s", finding.reason);
  } else if (finding.is_reached && !p->court.has_incumbent) {
    conclude(p, TN_TRIAL_PASSED, "its ops are new, and pass their cases");
  }
}

static void open_court(struct proceedings *p) {
  struct trial *trial = p->trial;
  struct standing *standing = p->standing;
  court_close(&p->court);
  const uint64_t fingerprint = trial->host->fingerprint(trial->runtime);
  if (fingerprint != p->fingerprint) {
    *standing = (struct standing){.state = TN_TRIAL_WAITING};
    memset(p->timings, 0, (KINDS + 1) * sizeof *p->timings);
    p->waits_from = 0;
    trial->incumbent = trial->host->load_number(trial->runtime, trial->name);
    p->fingerprint = fingerprint;
    p->unjudged[0] = p->left_out[0] = '\0';
    sampler_start_afresh(&trial->sampler);
  }
  standing->is_starting = true;
  conclude(p, TN_TRIAL_WAITING, "its worker is starting");
  trial_publish(trial, standing);
  standing->is_starting = false;
  tn_status status = court_open(&p->court);
  const bool is_candidates_fault = status == TN_OK;
  status = status == TN_OK ? court_load_candidate(&p->court) : status;
  if (status == TN_OK) {
    hear_of_new_ops(p);
  } else if (status == TN_WORKER_LOST && (is_candidates_fault || p->court.worker->was_killed)) {
    judge_loss(p, status);
  } else {
    conclude(p, TN_TRIAL_REFUSED, "%s%s",
             is_candidates_fault ? "" : "it cannot be tried: ", tn_last_error());
  }
}

// The worker that the candidate has run in may be gone, or damaged.
static void leave_case(struct proceedings *p, struct sample *sample, uint32_t output) {
  char *folder = p->standing->case_folder;
  if (!atomic_load(&p->court.worker->has_ended) &&
      court_write_case(&p->court, sample, output, folder) == TN_OK) {
    return;
  }
  court_close(&p->court);
  if (court_open(&p->court) != TN_OK ||
      court_write_case(&p->court, sample, output, folder) != TN_OK) {
    const size_t length = strlen(p->standing->reason);
    (void)snprintf(p->standing->reason + length, sizeof p->standing->reason - length,
                   "; no case could be written: %s", tn_last_error());
  }
}

static void wait_from(struct proceedings *p, uint64_t call) {
  p->waits_from = call;
  atomic_store(&p->trial->sampler.wants_only_new, call != 0);
}

static void weigh_evidence(struct proceedings *p) {
  struct standing *standing = p->standing;
  struct sampler *sampler = &p->trial->sampler;
  const tn_trial_policy *policy = &p->trial->policy;
  const struct tally tally = census_tally(&sampler->census);
  for (size_t i = 0; i <= OTHER_KINDS; i++) {
    p->timings[i].calls = atomic_load(&sampler->census.kinds[i].calls);
  }
  const struct speed speed = speed_of(p->timings, KINDS + 1, policy->speedup);
  const bool has_samples = standing->agreed >= policy->samples;
  const bool is_slower =
      speed.verdict == SPEED_TOO_LOW && (has_samples || standing->agreed == 0 || tally.kinds == 1);
  const bool passes = speed.verdict == SPEED_ENOUGH && has_samples && !*p->unjudged;
  const bool waits = (is_slower || passes) && tally.new_kinds != 0;
  standing->speedup = speed.speedup;
  wait_from(p, waits ? tally.calls : 0);
  if (is_slower && !waits) {
    conclude(p, TN_TRIAL_SLOWER,
             "it runs at %.2f times the incumbent's speed, and %.2f is required", speed.speedup,
             policy->speedup);
  } else if (passes && !waits) {
    conclude(p, TN_TRIAL_PASSED, "%" PRIu64 " samples agree, at %.2f times the incumbent's speed",
             standing->agreed, speed.speedup);
  }
}

static void classify(struct proceedings *p, uint32_t kind) {
  const uint64_t timed = p->timings[kind].count;
  const unsigned if_timed = timed < SAMPLES_OF_A_KIND ? KIND_SCARCE : KIND_KNOWN;
  if (kind != OTHER_KINDS) {
    atomic_store(&p->trial->sampler.census.kinds[kind].state, timed ? if_timed : KIND_UNREACHED);
  }
  const struct tally tally = census_tally(&p->trial->sampler.census);
  wait_from(p, p->waits_from != 0 && tally.new_kinds != 0 ? tally.calls : 0);
}

static void note_finding(struct proceedings *p, uint32_t kind, const struct wire_finding *finding) {
  struct standing *standing = p->standing;
  if (finding->found == FOUND_NO_WAY) {
    standing->left_out++;
    (void)snprintf(p->left_out, sizeof p->left_out, "%s", finding->reason);
  } else if (finding->found == FOUND_NO_DIFFERENCE) {
    standing->unreached++;
  } else if (finding->found == FOUND_AGREEMENT) {
    ++*(finding->is_reached ? &standing->agreed : &standing->unreached);
    timings_add(&p->timings[kind], finding->incumbent_ns, finding->candidate_ns);
  } else {
    conclude(p, finding->found == FOUND_CRASH ? TN_TRIAL_CRASHED : TN_TRIAL_WRONG, "%s",
             finding->reason);
    return;
  }
  classify(p, kind);
  if (finding->found == FOUND_AGREEMENT) {
    weigh_evidence(p);
  }
}

static void hear_sample(struct proceedings *p, struct sample *sample) {
  struct wire_finding finding = {.found = FOUND_NO_WAY, .reason = sample->left_out};
  sample->sent.is_thorough = p->timings[sample->kind].count < THOROUGH_SAMPLES;
  const tn_status status = sample->left_out ? TN_OK : court_judge(&p->court, sample, &finding);
  if (status == TN_WORKER_LOST || status == TN_BAD_PLUGIN) {
    finding.output = UINT32_MAX;
    judge_loss(p, status);
  } else {
    const struct wire_finding failure = {.found = FOUND_NO_WAY, .reason = tn_last_error()};
    note_finding(p, sample->kind, status == TN_OK ? &finding : &failure);
  }
  if (p->standing->state > TN_TRIAL_PROMOTED) {
    leave_case(p, sample, finding.output);
  }
}

static void await_sample(const struct trial *trial) {
  eventfd_t count = 0;
  (void)poll(&(struct pollfd){.fd = trial->wake, .events = POLLIN}, 1, IDLE_CHECK_MS);
  (void)eventfd_read(trial->wake, &count);
}

// A kind that came while the worker was busy may never come again. So the wait for one lasts only
// as many calls as have gone before.
static void give_up_on_new_kinds(struct proceedings *p) {
  struct census *census = &p->trial->sampler.census;
  if (p->waits_from == 0 || census_tally(census).calls < 2 * p->waits_from + LEAST_PATIENCE) {
    return;
  }
  for (uint32_t kind = 0; kind < KINDS; kind++) {
    if (atomic_load(&census->kinds[kind].calls) != 0) {
      classify(p, kind);
    }
  }
}

static bool is_outdated(const struct proceedings *p) {
  return p->trial->host->fingerprint(p->trial->runtime) != p->fingerprint;
}

static void take_step(struct proceedings *p) {
  struct trial *trial = p->trial;
  struct sample *sample = NULL;
  if (!p->court.worker || is_outdated(p)) {
    open_court(p);
  } else if ((sample = sampler_take(&trial->sampler))) {
    hear_sample(p, sample);
  } else {
    await_sample(trial);
    give_up_on_new_kinds(p);
  }
  if (p->standing->state == TN_TRIAL_PASSED && is_outdated(p)) {
    p->standing->state = TN_TRIAL_WAITING;
  }
  if (p->standing->state != TN_TRIAL_WAITING) {
    return;
  }
  say_what_is_missing(p);
  trial_publish(trial, p->standing);
  if (sample) {
    sampler_give_back(&trial->sampler);
  }
}

void trial_conduct(struct trial *trial, struct standing *standing) {
  struct proceedings p = {.trial = trial, .standing = standing, .court.trial = trial};
  p.timings = memory_new(&trial->runtime->platform, KINDS + 1, sizeof *p.timings);
  if (!p.timings) {
    conclude(&p, TN_TRIAL_REFUSED, "it cannot be tried: out of memory");
  }
  while (standing->state == TN_TRIAL_WAITING && !atomic_load(&trial->is_stopping)) {
    take_step(&p);
  }
  court_close(&p.court);
  DELETE(trial->runtime, p.timings);
  if (atomic_load(&trial->is_stopping) && !*standing->case_folder) {
    standing->state = TN_TRIAL_WAITING; // whatever went wrong may be that it was stopped
  }
}
