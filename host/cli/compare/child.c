// Work in a child process, which tells its parent what it is doing.
//
// A record is its length, and then a JSON array: a verb, an object, and whether it is timed.
#include "compare/child.h"

#include "compare/process.h"
#include "progress.h"
#include "report.h"
#include "signals.h"

#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum verb { ENTER, LEAVE, TELL, END };
enum { LONGEST_RECORD = 1 << 26, POLL_MS = 100 };

typedef struct child_job {
  const cli_args *args;
  tn_status (*work)(const cli_session *session, const void *data);
  const void *data;
} child_job;

// In the child.
static int to_parent = -1;
static const child_job *job_in_hand;

static void send_record(enum verb verb, json_t *object, bool is_timed) {
  json_t *record = json_pack("[i o? b]", verb, object, is_timed);
  char *text = json_dumps(record, JSON_COMPACT);
  const uint32_t length = (uint32_t)strlen(text);
  fork_send(to_parent, &length, sizeof length);
  fork_send(to_parent, text, length);
  free(text);
  json_decref(record);
}

void child_enter(json_t *activity, bool is_timed) {
  send_record(ENTER, activity, is_timed);
}

void child_leave(json_t *outcome) {
  send_record(LEAVE, outcome, false);
}

void child_tell(json_t *members) {
  send_record(TELL, members, false);
}

// Nothing is torn down: a plugin that has gone wrong gets no further chance to crash or hang.
static tn_status work_and_exit(const cli_session *session) {
  if (job_in_hand->work(session, job_in_hand->data) != TN_OK) {
    child_tell(json_pack("{so}", "error", json_text(tn_last_error())));
  }
  send_record(END, NULL, false);
  _exit(EXIT_SUCCESS);
}

static void be_child(void *job, int pipe) {
  signals_resume();
  to_parent = pipe;
  job_in_hand = job;
  (void)session_run(job_in_hand->args, work_and_exit);
  child_tell(json_pack("{ss}", "error", "")); // the session has printed why it could not open
  send_record(END, NULL, false);
}

// Returns what is left of the time.
static double await_record(const forked *child, double timeout) {
  const double deadline = seconds_now() + timeout;
  struct pollfd waiting = {.fd = child->pipe, .events = POLLIN};
  while (!signals_are_pending() && seconds_now() < deadline && poll(&waiting, 1, POLL_MS) <= 0) {
  }
  return deadline - seconds_now();
}

static json_t *receive_record(forked *child, double timeout, child_report *report) {
  check_message fate = {{0}};
  uint32_t length = 0;
  json_t *record = NULL;
  if (await_record(child, timeout) <= 0 && !signals_are_pending()) {
    report->fate = json_pack("{ss so}", "verdict", "hung", "message",
                             json_format("it hung for %g s", timeout));
  }
  if (report->fate || signals_are_pending()) {
    return NULL;
  }
  arrival arrived = fork_receive(child, &length, sizeof length, timeout, &fate);
  if (arrived == ARRIVED && length <= LONGEST_RECORD) {
    char *text = allocate(length, 1);
    arrived = fork_receive(child, text, length, timeout, &fate);
    record = arrived == ARRIVED ? json_loadb(text, length, 0, NULL) : NULL;
    free(text);
  }
  if (!record) {
    report->fate =
        json_pack("{ss so}", "verdict", arrived == TIMED_OUT ? "hung" : "crashed", "message",
                  json_format("it %s", arrived == ARRIVED ? "damaged the process" : fate.chars));
  }
  return record;
}

static void finish_innermost(child_report *report, json_t *timed, json_t *outcome) {
  const size_t last = json_array_size(report->open) - 1;
  json_t *activity = json_array_get(report->open, last);
  if (json_is_object(activity)) {
    json_object_update(activity, outcome);
    json_array_append(report->finished, activity);
  }
  json_array_remove(report->open, last);
  json_array_remove(timed, last);
}

static void listen_to(forked *child, double timeout, child_report *report) {
  json_t *timed = json_array();
  for (enum verb verb = ENTER; verb != END;) {
    const bool may_take_long = json_is_false(json_array_get(timed, json_array_size(timed) - 1));
    json_t *record = receive_record(child, may_take_long ? INFINITY : timeout, report);
    json_t *object = json_array_get(record, 1);
    verb = record ? (enum verb)json_integer_value(json_array_get(record, 0)) : END;
    if (verb == ENTER) {
      json_array_append(report->open, object);
      json_array_append(timed, json_array_get(record, 2));
    } else if (verb == LEAVE) {
      finish_innermost(report, timed, object);
    } else if (verb == TELL) {
      json_object_update(report->result, object);
    }
    json_decref(record);
  }
  json_decref(timed);
}

tn_status child_run(const cli_args *args,
                    tn_status (*work)(const cli_session *session, const void *data),
                    const void *data, double timeout, child_report *out_report) {
  *out_report = (child_report){json_object(), json_array(), json_array(), NULL};
  forked child;
  progress_show("loading the plugins and the model"); // the child goes on with this line
  TN_TRY(fork_start(&child, be_child, &(child_job){args, work, data}));
  listen_to(&child, timeout, out_report);
  fork_stop(&child);
  progress_clear();
  return signals_are_pending() ? tn_set_error(TN_CANCELLED, "interrupted") : TN_OK;
}

void child_report_release(child_report *report) {
  json_decref(report->result);
  json_decref(report->finished);
  json_decref(report->open);
  json_decref(report->fate);
  *report = (child_report){0};
}
