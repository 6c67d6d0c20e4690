/* One shell command of a repository, run by a child. */
#pragma once

#include "core/protocol/command_protocol.h"
#include "core/results/outcome.h"
#include "worker/node/child.h"

/* A zeroed struct stands for a command that is not running. */
struct shell_command {
    struct child child;
    double started;
    /* Once it has ended: */
    struct command_result result; /* without its output and trace */
    struct text output;           /* made plain */
    struct text trace;
    double seconds;
};

/* A command that cannot be started looks like one that has ended with a failure. */
void shell_command_start(struct shell_command *command, const struct child_setup *setup,
                         struct command_order order);
/* Never waits; true once it has ended. */
bool shell_command_advance(struct shell_command *command);
void shell_command_watch(const struct shell_command *command, struct waiter *waiter);
/* Ends it, and all that it started, if it is running. */
void shell_command_free(struct shell_command *command);

bool shell_command_succeeded(const struct shell_command *command);
/* `what` is as in "the build". `status` is for a command that failed by itself. */
struct outcome shell_command_failure(struct arena *arena, const struct shell_command *command,
                                     const char *what, enum status status, enum stage stage);
/* The few lines of its output that most likely show a failure's cause, after a newline. */
const char *shell_command_excerpt(struct arena *arena, const struct shell_command *command);
/* Appends the script, the start and end of its output, and how it ended. */
void shell_command_log(const struct shell_command *command, const char *script, bool echo,
                       struct text *log);
