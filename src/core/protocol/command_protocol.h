/* A worker sends a child in the role "command" one order, and gets one result once everything that
 * the command started is gone. The worker ends the command early by closing the channel. */
#pragma once

#include "base/wire.h"

enum { COMMAND_FRAME = 1, COMMAND_OUTPUT_LIMIT = 4 << 20 };

struct command_order {
    const char *script;   /* for sh */
    const char *folder;   /* where it runs */
    const char *writable; /* besides its TMPDIR; empty if it is not to be confined */
    bool has_network, is_background, is_traced;
    double seconds;
    size_t variable_count;
    const char **variables; /* NAME=VALUE; or a pattern of names, which removes them */
};

enum command_end {
    COMMAND_EXITED, /* or died of a signal */
    COMMAND_TIMED_OUT,
    COMMAND_DISTURBED, /* it could not start, or failed as the whole job was signalled */
    COMMAND_LOST,      /* there is no exit status */
    COMMAND_OUTGROWN,
    COMMAND_END_COUNT
};

struct command_result {
    enum command_end end;
    int32_t status;      /* waitpid's */
    bool is_cut;         /* it printed over the limit, and the middle is missing */
    double suspended_s;  /* for which the job was stopped meanwhile */
    struct bytes output; /* standard output and error */
    struct bytes trace;  /* its entries; see trace_protocol.h */
};

void command_order_wire(struct wire *wire, struct command_order *order);
void command_result_wire(struct wire *wire, struct command_result *result);
