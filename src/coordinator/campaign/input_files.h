/* Looks at the files that compilers read outside the snapshot, as rank 0 sees them. They are known
 * by their content, so copies on other nodes and in other folders count as the same. */
#pragma once

#include "base/map.h"
#include "core/protocol/message.h"
#include "store/run.h"

struct input_file {
    uint64_t version; /* 0 if there is no file */
    struct digest digest;
};

/* Remembers what it has seen, so that a job reads a file once. All zeros is an empty one. */
struct input_files {
    struct map places; /* from a path to its place in `all` */
    ARRAY(struct input_file) all;
    const char *compilers[LANGUAGE_COUNT][BACKEND_COUNT];
    struct arena arena;
};

/* Describes a file that a worker's compiler has read in a job that began at `started`. The caller
 * fills in the compilation and the edition. */
struct input_row input_files_describe(struct input_files *files, const struct problem *problem,
                                      enum backend backend, const struct reported_input *input,
                                      double started);
/* Returns the path at which an earlier job's input now differs or is missing; else NULL. */
const char *input_files_find_change(struct input_files *files, const struct problem *problem,
                                    enum backend backend, const struct input_row *input);
void input_files_free(struct input_files *files);
