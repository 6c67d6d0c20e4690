/* Random points without replacement. A counted space is shuffled lazily. An uncounted one is
 * sampled until the samples only repeat, and then swept for what they missed. */
#include "base/map.h"
#include "search/algorithm.h"

enum { MOST_REPEATS = 1000 };

struct lottery {
    struct space *space;
    const struct ledger *ledger;
    struct random random;
    bool counted;
    uint64_t left;    /* indices not yet drawn */
    struct map moved; /* the places in the shuffle that hold another index than their own */
    bool sweeping;
    void *sweep;
};

static void *create(const struct strategy_setup *setup, const struct ledger *ledger)
{
    struct lottery *lottery = memory_new(1, sizeof *lottery);
    lottery->space = setup->space;
    lottery->ledger = ledger;
    lottery->random.state = random_mix(setup->seed);
    lottery->counted = space_count(setup->space, &lottery->left);
    lottery->sweep = exhaustive_algorithm.create(setup, ledger);
    return lottery;
}

static uint64_t index_at(const struct lottery *lottery, uint64_t place)
{
    const struct map_entry *entry = map_find(&lottery->moved, &place, sizeof place);
    return entry ? entry->value : place;
}

/* A step of Fisher and Yates's shuffle. */
static bool draw_index(struct lottery *lottery, uint32_t *point)
{
    if (lottery->left == 0)
        return false;
    uint64_t place = random_below(&lottery->random, lottery->left);
    space_point_at(lottery->space, index_at(lottery, place), point);
    uint64_t last = index_at(lottery, --lottery->left);
    map_entry(&lottery->moved, &place, sizeof place, NULL)->value = last;
    return true;
}

static bool ask(void *state, uint32_t *point)
{
    struct lottery *lottery = state;
    if (lottery->counted)
        return draw_index(lottery, point);
    /* After a resume, the same seed repeats as many samples as there were trials. */
    size_t patience = MOST_REPEATS + 2 * lottery->ledger->entries.count;
    while (!lottery->sweeping && space_sample(lottery->space, &lottery->random, point)) {
        if (!ledger_knows(lottery->ledger, point))
            return true;
        lottery->sweeping = --patience == 0;
    }
    return exhaustive_algorithm.ask(lottery->sweep, point);
}

static void destroy(void *state)
{
    struct lottery *lottery = state;
    exhaustive_algorithm.destroy(lottery->sweep);
    map_free(&lottery->moved);
    free(lottery);
}

const struct algorithm random_algorithm = {.create = create, .ask = ask, .destroy = destroy};
