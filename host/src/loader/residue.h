// What a plugin leaves behind that would call into its code: threads, the destructors of
// thread-specific data, and signal handlers. Such code must stay mapped.
//
// The first two are seen as they are made, since the imports that make them are redirected here.
#ifndef LOADER_RESIDUE_H
#define LOADER_RESIDUE_H

#include "base/util.h"
#include "loader/objects.h"

// For the fork handlers. No other lock is taken under it.
extern pthread_mutex_t residue_lock;

// The address that an import is to have.
uintptr_t residue_redirect(const struct import *import);

// Rises with each thread that is started.
uint64_t residue_now(void);
// Whether a thread that began in that code, no earlier than `since`, is still running.
bool residue_has_thread(struct span code, uint64_t since);
bool residue_has_key(struct span code);
bool residue_has_signal_handler(struct span code);

// The process has only 1,024 keys. True once plugins have a quarter of them.
bool residue_keys_are_scarce(void);
// Their destructors then never run.
void residue_delete_keys(struct span code);
// The code is unmapped. The keys that it has left are deleted once keys are scarce.
void residue_orphan_keys(struct span code);

#endif
