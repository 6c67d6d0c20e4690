/* Takes from a compiler or an executor what it has no use for; see docs/reference/confinement.md.
 * Each part does what the running kernel allows, lasts for good, and passes to what the process
 * starts. */
#pragma once

#include <stdbool.h>

#include "core/protocol/child_protocol.h"

/* To be called before there is a second thread. Only $TMPDIR and $LODE_SOURCES stay writable.
 * Gives whether the hidden files in the home folder are now unreadable. */
bool confine_self(bool may_profile);

/* The same for a repository's command, which may also write in `folder`, and has what build tools
 * need: modes, process groups and signals. */
void confine_command(const char *folder, bool has_network);
/* NVIDIA's driver may keep its counters for root's capabilities. A CUDA kernel makes no system
 * call, so it cannot use them for anything else. */
static inline bool confine_spares_profiling(enum backend backend)
{
    return backend == BACKEND_CUDA;
}

/* Confines the process, and then finds by trying what it can no longer do. */
void confine_and_test(struct confinement *found);

/* The parts of confine_self. */

struct landlock_result {
    bool in_force, scopes_signals, hides_keys;
};

struct paths {
    const char **items;
    size_t count;
};

/* What is to be hidden: each home's hidden entries and the `hidden` paths, but for what is
 * `readable`. The root is "" here. */
struct hiding {
    struct paths homes, hidden, readable;
};

bool hiding_covers(const struct hiding *hiding, const char *real_path);
void close_files_from(int first);
void confine_capabilities(bool may_profile);
int confine_landlock_abi(void); /* 0 if there is none */
/* `command_folder` is NULL for all but a command. With `needs_stand_in`, one of the next two
 * stands in for a missing Landlock. Each returns whether all is hidden. */
struct landlock_result confine_files(const char *command_folder, bool needs_stand_in);
bool confine_mounts(const struct hiding *hiding);
bool confine_by_tracer(const struct hiding *hiding);
/* Has each call that opens a file stop for the tracer, which learns the form of its arguments. */
enum { OPENS_PATH = 1, OPENS_IN_FOLDER };
bool confine_stop_at_opening(void);
/* Makes up, as far as seccomp can, for what Landlock has left open. */
void confine_calls(struct landlock_result landlock);
void confine_command_calls(struct landlock_result landlock, bool has_network);
