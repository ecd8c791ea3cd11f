// Puts off the signals that end the command, while it has a partial file to clean up.
#ifndef CLI_SIGNALS_H
#define CLI_SIGNALS_H

#include <stdbool.h>

// From here on such a signal is only noted, and interrupts a wait. These do not nest.
void signals_defer(void);
bool signals_are_pending(void);
// Ends the process if one came meanwhile.
void signals_resume(void);

#endif
