/* Chooses an algorithm, and keeps for all of them the promise that no point comes twice. */
#include <string.h>

#include "base/map.h"
#include "search/algorithm.h"

#define ALGORITHMS(X) X(exhaustive) X(random)

#define NAME(name) #name,
#define TABLE(name) &name##_algorithm,
static const char *const names[] = {"auto", ALGORITHMS(NAME) NULL};
static const struct algorithm *const algorithms[] = {NULL, ALGORITHMS(TABLE)};

struct strategy {
    const char *name;
    const struct algorithm *algorithm;
    void *state;
    struct map known;
    size_t point_size;
    bool ran_out;
};

const char *const *strategy_names(void)
{
    return names;
}

static const char *choose_automatically(const struct strategy_setup *setup)
{
    uint64_t valid;
    bool covered =
        space_count(setup->space, &valid) && (setup->budget == 0 || setup->budget >= valid);
    return covered ? "exhaustive" : "random";
}

struct strategy *strategy_create(const char *name, const struct strategy_setup *setup)
{
    if (strcmp(name, "auto") == 0)
        name = choose_automatically(setup);
    for (size_t i = 1; i < COUNT_OF(algorithms); i++) {
        if (strcmp(name, names[i]) != 0)
            continue;
        struct strategy *strategy = memory_new(1, sizeof *strategy);
        strategy->name = names[i];
        strategy->algorithm = algorithms[i];
        strategy->point_size = space_dimensions(setup->space) * sizeof(uint32_t);
        strategy->state = algorithms[i]->create(setup, strategy);
        return strategy;
    }
    return NULL;
}

void strategy_free(struct strategy *strategy)
{
    if (!strategy)
        return;
    strategy->algorithm->destroy(strategy->state);
    map_free(&strategy->known);
    free(strategy);
}

const char *strategy_name(const struct strategy *strategy)
{
    return strategy->name;
}

bool strategy_knows(const struct strategy *strategy, const uint32_t *point)
{
    return map_find(&strategy->known, point, strategy->point_size) != NULL;
}

bool strategy_claim(struct strategy *strategy, const uint32_t *point)
{
    bool added;
    map_entry(&strategy->known, point, strategy->point_size, &added);
    return added;
}

bool strategy_ask(struct strategy *strategy, uint32_t *point)
{
    while (!strategy->ran_out) {
        if (!strategy->algorithm->ask(strategy->state, point))
            strategy->ran_out = true;
        else if (strategy_claim(strategy, point))
            return true;
    }
    return false;
}

void strategy_tell(struct strategy *strategy, const uint32_t *point, const struct outcome *outcome)
{
    strategy_claim(strategy, point);
    if (strategy->algorithm->tell)
        strategy->algorithm->tell(strategy->state, point, outcome);
}

size_t strategy_known_count(const struct strategy *strategy)
{
    return strategy->known.count;
}
