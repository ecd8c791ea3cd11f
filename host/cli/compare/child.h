// Work in a child process, which tells its parent what it is doing. So the parent can say in what
// it crashed or hung.
#ifndef CLI_COMPARE_CHILD_H
#define CLI_COMPARE_CHILD_H

#include "session.h"

#include <jansson.h>

// In the child. Activities nest, and these take over their objects, which may be null. Only a timed
// one can count as hung; outside any, the child is timed.
void child_enter(json_t *activity, bool is_timed);
// Ends the innermost, and adds `outcome` to it.
void child_leave(json_t *outcome);
// Adds to the result.
void child_tell(json_t *members);

// What came of a child.
typedef struct child_report {
  json_t *result;
  json_t *finished; // the activities that had an object, in the order of their end
  json_t *open;     // those that it died in, from the outermost; JSON's null for one without
  json_t *fate;     // null if it ended well; else "verdict" and "message"
} child_report;

// Runs `work` in a session of a child, and hears it out. Its failure is the result's "error".
// The caller has deferred signals, and one of them ends this early. Release the report in either
// case.
tn_status child_run(const cli_args *args,
                    tn_status (*work)(const cli_session *session, const void *data),
                    const void *data, double timeout, child_report *out_report);
void child_report_release(child_report *report);

#endif
