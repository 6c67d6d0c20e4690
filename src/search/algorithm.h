/* The seam behind strategy.h. To add an algorithm, write its table in a file of its own, declare it
 * here and list it in strategy.c; the conformance tests then run over it. */
#pragma once

#include "search/strategy.h"

struct algorithm {
    /* `strategy` is for strategy_knows, and outlives the state. */
    void *(*create)(const struct strategy_setup *setup, const struct strategy *strategy);
    /* Proposes a valid point. A known one is dropped and the question repeated, so proposals must
     * in the end reach every point and then stop. After false it is not asked again. */
    bool (*ask)(void *state, uint32_t *point);
    /* Results come late, failed, or for points never proposed. NULL if they are of no use. */
    void (*tell)(void *state, const uint32_t *point, const struct outcome *outcome);
    void (*destroy)(void *state);
};

extern const struct algorithm exhaustive_algorithm, random_algorithm;

/* Whether the point was asked, claimed or told. */
bool strategy_knows(const struct strategy *strategy, const uint32_t *point);
size_t strategy_known_count(const struct strategy *strategy);
