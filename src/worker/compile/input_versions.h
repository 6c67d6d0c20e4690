/* Remembers the version of each file that compilers read outside the sources. However many cached
 * binaries depend on a file, the file system is asked about it once in a job. */
#pragma once

#include "base/file.h"
#include "base/map.h"
#include "core/protocol/child_protocol.h"

/* Holds the files as this job first saw them. All zeros is an empty one. */
struct input_versions {
    struct map places; /* from a path to its place in `ages` */
    ARRAY(struct file_age) ages;
};

/* Returns the path of a file that the reply was built from another version of, or NULL. */
const char *input_versions_find_changed(struct input_versions *seen,
                                        const struct compile_reply *reply);
/* Whether a reply from the cache still holds. It does not if one of its files has been written
 * since, even with the same size and time of modification. */
bool input_versions_allow_reuse(struct input_versions *seen, const struct compile_reply *reply);
void input_versions_free(struct input_versions *seen);
