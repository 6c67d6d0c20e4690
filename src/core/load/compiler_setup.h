/* A host compiler may be a site's wrapper, which adds folders, flags and files. What it adds
 * can depend on loaded modules, so lode asks it, once in a process. */
#pragma once

#include "core/problem/problem.h"

struct compiler_setup {
    const char *folders; /* for headers, a line each, without the compiler's own and the system's */
    const char *additions; /* a digest of the flags and the files; empty if there are none */
    const char *linked; /* the libraries, their folders and the objects it adds, an option a line */
};

/* The language must have a host compiler. */
struct compiler_setup compiler_setup_of(enum language language);
