/* Bayesian optimisation. After a short opening, each ask takes the candidate with the highest
 * expected improvement under a Gaussian process. */
#include "search/candidates.h"

struct adviser {
    struct surrogate model;
    struct pool pool;
    struct supply supply;
};

struct bayes {
    struct terrain terrain;
    struct features features;
    struct transfer transfer;
    struct adviser cold, warm; /* without and with the sources */
    size_t portfolio_picks, turns;
};

static void *create(const struct strategy_setup *setup, const struct ledger *ledger)
{
    struct bayes *bayes = memory_new(1, sizeof *bayes);
    bayes->terrain = terrain_create(setup, ledger);
    features_create(&bayes->features, &bayes->terrain);
    bayes->transfer.terrain = &bayes->terrain;
    bayes->transfer.features = &bayes->features;
    surrogate_init(&bayes->cold.model, &bayes->terrain, &bayes->features, NULL);
    surrogate_init(&bayes->warm.model, &bayes->terrain, &bayes->features, &bayes->transfer);
    bayes->cold.pool.model = &bayes->cold.model;
    bayes->warm.pool.model = &bayes->warm.model;
    return bayes;
}

static bool advise(struct adviser *adviser, uint32_t *point)
{
    surrogate_update(&adviser->model);
    candidates_supply(&adviser->supply, &adviser->pool);
    return pool_choose(&adviser->pool, point);
}

/* The best of a few random points, by the prior mean and by distance from the known ones. */
static bool open_with(struct bayes *bayes, uint32_t *point)
{
    struct terrain *terrain = &bayes->terrain;
    struct surrogate *model = &bayes->cold.model;
    surrogate_update(model);
    float best = -INFINITY;
    for (size_t i = 0; i < 1; i++) {
        if (!space_sample(terrain->space, &terrain->random, terrain->spare) ||
            ledger_knows(terrain->ledger, terrain->spare))
            continue;
        float features[MOST_FEATURES], nearest = 0;
        float worth = surrogate_describe(model, terrain->spare, features);
        for (size_t row = 0; row < model->gp.count; row += LANES) {
            struct lanes near = gp_nearness(&model->prior, features,
                                            &model->gp.blocks[row / LANES * model->prior.features]);
            for (size_t lane = 0; lane < LANES && row + lane < model->gp.count; lane++)
                nearest = fmaxf(nearest, near.at[lane]);
        }
        worth -= 1.0F * nearest;
        if (worth > best) {
            best = worth;
            terrain_copy(terrain, point, terrain->spare);
        }
    }
    return best > -INFINITY;
}

static bool ask(void *state, uint32_t *point)
{
    struct bayes *bayes = state;
    const struct ledger *ledger = bayes->terrain.ledger;
    size_t known = ledger->entries.count;
    if (bayes->transfer.sources.count == 0)
        return known < 10 || ledger->results < 2 ? open_with(bayes, point)
                                                 : advise(&bayes->cold, point);
    if (bayes->portfolio_picks < 3 && known <= MOST_ROWS) {
        bayes->portfolio_picks++;
        if (transfer_portfolio(&bayes->transfer, point))
            return true;
    }
    bool cold = known >= 1000 && bayes->turns++ % (size_t)2 < 1;
    if (cold && bayes->turns < 1)
        return open_with(bayes, point);
    return advise(cold ? &bayes->cold : &bayes->warm, point);
}

static void warm_start(void *state, const struct history *sources, size_t count)
{
    struct bayes *bayes = state;
    transfer_replace(&bayes->transfer, sources, count);
    surrogate_adopt_sources(&bayes->warm.model);
}

static void destroy(void *state)
{
    struct bayes *bayes = state;
    pool_free(&bayes->cold.pool);
    pool_free(&bayes->warm.pool);
    surrogate_free(&bayes->cold.model);
    surrogate_free(&bayes->warm.model);
    transfer_free(&bayes->transfer);
    terrain_free(&bayes->terrain);
    free(bayes);
}

const struct algorithm bayes_algorithm = {
    .adaptive = true, .create = create, .ask = ask, .warm_start = warm_start, .destroy = destroy};
