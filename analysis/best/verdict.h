/* Decides how far a trial's code can be trusted, and words whatever limits that trust. Every
 * command that shows a verdict takes it from here, so that they all agree. */
#pragma once

#include "base/json_writer.h"
#include "store/run.h"

enum trust {
    TRUST_NONE,   /* it is exported only on request */
    TRUST_PASSED, /* it passed the battery, but not against an independent reference */
    TRUST_VERIFIED
};

enum { MOST_LIMITS = 16 };

struct verdict {
    enum trust trust;
    bool was_verified; /* by an earlier release's battery, which no longer suffices */
    bool stops_export; /* its job was stopped early, or another trial found it wrong */
    /* The first limit of code that is not verified says why it is not. */
    size_t limit_count;
    const char *limits[MOST_LIMITS];
};

/* The current trials of a run that gave a wrong result or crashed. */
struct faults {
    const struct run *run;
    size_t count;
    const struct trial_row **trials;
    /* The confirmations that passed, although the same code is known to be wrong there. */
    size_t overruled_count;
    struct overruled {
        const struct trial_row *pass, *fault;
    } * overruled;
};

struct faults faults_of(struct arena *arena, const struct run *run, const bool *stale);
struct verdict verdict_of(struct arena *arena, const struct faults *faults,
                          const struct trial_row *trial);
/* Gives the limits on one line, which is empty if there are none. */
const char *verdict_limits(struct arena *arena, const struct verdict *verdict);
/* Gives "verified" or "NOT VERIFIED", followed by the limits. */
const char *verdict_words(struct arena *arena, const struct verdict *verdict);
/* Writes the members `verified`, `shippable` and `limits` of an object that is open. */
void json_put_verdict(struct json_writer *json, const struct verdict *verdict);
