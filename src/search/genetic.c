/* A steady-state genetic algorithm. The population is the fastest points so far, so there are no
 * generations to wait for: each ask breeds one child from whatever has been told. */
#include "search/history.h"

enum { FOUNDERS = 12, POPULATION = 16, BREEDING_TRIES = 32 };
static const double mutation_rate = 0.4, immigration_rate = 0.05;

struct breeder {
    struct terrain terrain;
    struct sources sources;
};

static void *create(const struct strategy_setup *setup, const struct ledger *ledger)
{
    struct breeder *breeder = memory_new(1, sizeof *breeder);
    breeder->terrain = terrain_create(setup, ledger);
    return breeder;
}

/* Squaring favours the fastest. */
static const uint32_t *select_parent(struct terrain *terrain)
{
    const struct ledger *ledger = terrain->ledger;
    double size = fmin(POPULATION, (double)ledger->leader_count);
    double draw = random_uniform(&terrain->random);
    return ledger_point(ledger, ledger->leaders[(size_t)(draw * draw * size)]);
}

static bool breed(struct terrain *terrain, uint32_t *child)
{
    const uint32_t *mother = select_parent(terrain), *father = select_parent(terrain);
    for (size_t i = 0; i < terrain->dimensions; i++)
        child[i] = random_bits(&terrain->random) & 1 ? mother[i] : father[i];
    while (random_uniform(&terrain->random) < mutation_rate)
        terrain_mutate(terrain, child);
    return (space_contains(terrain->space, child) || terrain_repair(terrain, child, SIZE_MAX)) &&
           !ledger_knows(terrain->ledger, child);
}

static bool ask(void *state, uint32_t *point)
{
    struct breeder *breeder = state;
    struct terrain *terrain = &breeder->terrain;
    if (sources_suggest(&breeder->sources, terrain, point))
        return true;
    if (terrain->ledger->entries.count < FOUNDERS || terrain->ledger->leader_count < 2 ||
        random_uniform(&terrain->random) < immigration_rate)
        return false;
    for (size_t attempt = 0; attempt < BREEDING_TRIES; attempt++)
        if (breed(terrain, point))
            return true;
    return terrain_wander(terrain, select_parent(terrain), point);
}

static void warm_start(void *state, const struct history *sources, size_t count)
{
    struct breeder *breeder = state;
    sources_match(&breeder->sources, &breeder->terrain, sources, count);
}

static void destroy(void *state)
{
    struct breeder *breeder = state;
    sources_free(&breeder->sources);
    terrain_free(&breeder->terrain);
    free(breeder);
}

const struct algorithm genetic_algorithm = {
    .adaptive = true, .create = create, .ask = ask, .warm_start = warm_start, .destroy = destroy};
