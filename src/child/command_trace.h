/* Sets up the trace of a repository's command; see core/protocol/trace_protocol.h. */
#pragma once

#include "base/text.h"
#include "core/protocol/trace_protocol.h"

/* Makes an empty trace in $TMPDIR, for as long as this process lives. NULL on failure. */
struct trace_file *command_trace_create(struct error *error);
/* Has the programs that this process runs from now on add to it. */
void command_trace_preload(void);
struct bytes command_trace_entries(const struct trace_file *trace);
