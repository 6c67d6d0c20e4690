/* The variables that a child starts with. Of the worker's own it gets only those that toolchains,
 * modules and drivers need, and those that a problem or $LODE_ENVIRONMENT names. */
#pragma once

#include "core/problem/problem.h"

/* Gives the children that start from now on the variables and files that the problem asks for. */
void child_allow(const struct problem *problem);

/* Returns the name after the next $ in a shell's script, which may be empty, and moves the script
 * on. NULL if there is no more, or no script. */
const char *script_next_variable(struct arena *arena, const char **script);

/* Returns a NULL-terminated list. `scratch` is the worker's folder. Temporary files and drivers'
 * caches go to `folder`. `sources` is a second folder that the child may write, or NULL. `cores` is
 * 0 if the child is not bound. */
const char **child_environment(struct arena *arena, const char *scratch, const char *folder,
                               const char *sources, int cores);
