/* How close an output must be to the expected one. */
#pragma once

#include "model/workload.h"

/* The operand's own tolerance if the problem gives one; else one that fits its type, the length
 * of the sums behind it, and the size of the expected values. */
struct tolerance tolerance_for(const struct workload *workload, const struct operand *operand,
                               const void *expected);

struct mismatch {
    size_t index;
    double actual, expected, allowed;
};

struct comparison {
    size_t wrong, unwritten; /* the unwritten are among the wrong */
    struct mismatch first, worst;
};

/* Looks at every element. `poison` is what the output held before the launch. */
struct comparison tolerance_compare(const struct operand *operand, struct tolerance tolerance,
                                    const void *actual, const void *expected, uint16_t poison);
