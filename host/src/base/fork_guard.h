// Makes a fork wait for work that a child could not take over half done: a plugin that prepares a
// kernel may hold locks of its own, or of a library's.
#ifndef BASE_FORK_GUARD_H
#define BASE_FORK_GUARD_H

// Bracket such work. They nest, and the work may itself fork.
void fork_guard_enter(void);
void fork_guard_leave(void);

// For the fork handlers. The wait is bounded, since the work may be waiting for the forking thread.
void fork_guard_close(void);
void fork_guard_open_in_parent(void);
void fork_guard_open_in_child(void);

#endif
