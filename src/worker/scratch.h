/* A worker's private folder on its node. Compilers run there, in a mirror of the sources. */
#pragma once

#include "base/map.h"
#include "model/problem.h"

struct scratch {
    const char *path;
    int lock;
    struct map mirrored;
    struct arena arena;
};

/* Also removes what killed workers of this user left behind. */
int scratch_open(struct scratch *scratch, struct error *error);
void scratch_close(struct scratch *scratch);
/* Writes the variant's headers, once, and gives the root of their mirror; NULL on failure. */
const char *scratch_mirror(struct scratch *scratch, const struct variant *variant,
                           struct error *error);
