/* Records the files that a compiler read outside the mirror of the sources. A cached binary is used
 * only while each of them is as it was, and so is a stored result. */
#pragma once

#include "core/protocol/child_protocol.h"

/* Passes over a relative path, and one in the mirror or the child's own folder. */
void compile_inputs_add(struct arena *arena, const char *path, struct compile_reply *reply);
/* Adds the prerequisites in a file of Make's rules, as `-MD -MF FILE` writes, and removes it. */
void compile_inputs_read(struct arena *arena, const char *rules_path, struct compile_reply *reply);
/* The same for a linker's `--dependency-file`. */
void compile_inputs_read_linked(struct arena *arena, const char *rules_path,
                                struct compile_reply *reply);
