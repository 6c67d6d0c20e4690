/* Search strategies. All are asynchronous: any number of asks may precede their tells. */
#pragma once

#include "model/outcome.h"
#include "search/space.h"

struct strategy;

struct strategy_setup {
    struct space *space; /* not empty; outlives the strategy */
    uint64_t seed;
    uint64_t budget; /* 0 if there is none */
};

/* NULL-terminated; "auto" comes first. */
const char *const *strategy_names(void);
/* NULL for an unknown name. */
struct strategy *strategy_create(const char *name, const struct strategy_setup *setup);
void strategy_free(struct strategy *strategy);
/* What "auto" chose. */
const char *strategy_name(const struct strategy *strategy);

/* A valid point that was never asked, claimed or told; false once there are no more. */
bool strategy_ask(struct strategy *strategy, uint32_t *point);
/* Marks a point that the caller chose as in flight; false if it was known already. */
bool strategy_claim(struct strategy *strategy, const uint32_t *point);
/* Takes results in any order, failed or not, asked for or not; once for each point. */
void strategy_tell(struct strategy *strategy, const uint32_t *point, const struct outcome *outcome);
