/* Tells rank 0 which files the compilers read outside the snapshot, so that a later job can see
 * whether the results still hold. A file goes out once for each compilation, with the first result
 * that depends on it. The compilers have listed the files, so nothing here looks one up. */
#pragma once

#include "base/map.h"
#include "worker/compile/compiled_config.h"

struct reference_input {
    struct digest reference; /* its identity */
    struct compile_input file;
};

/* All zeros is an empty one. */
struct input_reports {
    ARRAY(struct reported_input) due; /* The caller sends these, and sets the count to 0. */
    ARRAY(struct reference_input) of_references;
    struct map seen;
};

/* A reference is compiled for one task, but judges many. So its files are kept for the others. */
void input_reports_keep_reference(struct input_reports *reports,
                                  const struct compiled_config *reference);
/* Makes the candidate's files due, and those of the reference that judges it. */
void input_reports_add(struct input_reports *reports, const struct compiled_config *candidate,
                       const struct variant *reference);
void input_reports_add_one(struct input_reports *reports, struct reported_input input);
void input_reports_free(struct input_reports *reports);
