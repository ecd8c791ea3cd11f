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

struct proceedings {
  struct trial *trial;
  struct standing *standing;
  struct court court;
  uint64_t fingerprint; // of what the evidence was gathered against
  struct speed speed;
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
  } else if (standing->agreed == 0) {
    conclude(p, TN_TRIAL_WAITING, "no sample has reached it%s%s", note, p->left_out);
  } else if (standing->agreed < p->trial->policy.samples) {
    conclude(p, TN_TRIAL_WAITING, "%" PRIu64 " of %u samples have agreed%s%s", standing->agreed,
             p->trial->policy.samples, note, p->left_out);
  } else {
    conclude(p, TN_TRIAL_WAITING, "its speed is too close to the %.0f%% that is required to tell",
             100 * p->speed.required);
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
    p->speed = (struct speed){.required = trial->policy.speedup};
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

static void weigh_speed(struct proceedings *p, const struct wire_finding *finding) {
  struct standing *standing = p->standing;
  standing->agreed += finding->is_reached != 0;
  standing->unreached += finding->is_reached == 0;
  speed_add(&p->speed, finding->incumbent_ns, finding->candidate_ns);
  standing->speedup = speed_ratio(&p->speed);
  const enum speed_verdict speed = speed_verdict(&p->speed);
  if (speed == SPEED_TOO_LOW) {
    conclude(p, TN_TRIAL_SLOWER,
             "it runs at %.0f%% of the incumbent's speed, and %.0f%% is required",
             100 * standing->speedup, 100 * p->speed.required);
  } else if (speed == SPEED_ENOUGH && standing->agreed >= p->trial->policy.samples &&
             !*p->unjudged) {
    conclude(p, TN_TRIAL_PASSED, "%" PRIu64 " samples agree, at %.0f%% of the incumbent's speed",
             standing->agreed, 100 * standing->speedup);
  }
}

static void leave_out(struct proceedings *p, const struct sample *sample, const char *why) {
  p->standing->left_out++;
  (void)snprintf(p->left_out, sizeof p->left_out, "%s", why);
  sampler_note_unreached(&p->trial->sampler, sample->key);
}

static void hear_sample(struct proceedings *p, struct sample *sample) {
  struct wire_finding finding = {.found = FOUND_NO_WAY, .reason = sample->left_out};
  const tn_status status = sample->left_out ? TN_OK : court_judge(&p->court, sample, &finding);
  if (status == TN_WORKER_LOST || status == TN_BAD_PLUGIN) {
    finding.output = UINT32_MAX;
    judge_loss(p, status);
  } else if (status != TN_OK || finding.found == FOUND_NO_WAY) {
    leave_out(p, sample, status == TN_OK ? finding.reason : tn_last_error());
  } else if (finding.found == FOUND_NO_DIFFERENCE) {
    p->standing->unreached++;
    sampler_note_unreached(&p->trial->sampler, sample->key);
  } else if (finding.found == FOUND_DISAGREEMENT) {
    conclude(p, TN_TRIAL_WRONG, "%s", finding.reason);
  } else {
    weigh_speed(p, &finding);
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
  while (standing->state == TN_TRIAL_WAITING && !atomic_load(&trial->is_stopping)) {
    take_step(&p);
  }
  court_close(&p.court);
  if (atomic_load(&trial->is_stopping) && !*standing->case_folder) {
    standing->state = TN_TRIAL_WAITING; // whatever went wrong may be that it was stopped
  }
}
