/* Every point, in the order of the problem file's lists. */
#include "search/algorithm.h"

struct sweep {
    struct space *space;
    bool started;
    uint32_t cursor[];
};

static void *create(const struct strategy_setup *setup, const struct ledger *ledger)
{
    (void)ledger;
    struct sweep *sweep =
        memory_new(1, sizeof *sweep + space_dimensions(setup->space) * sizeof *sweep->cursor);
    sweep->space = setup->space;
    return sweep;
}

static bool ask(void *state, uint32_t *point)
{
    struct sweep *sweep = state;
    bool found = sweep->started ? space_next(sweep->space, sweep->cursor)
                                : space_first(sweep->space, sweep->cursor);
    sweep->started = true;
    for (size_t i = 0; found && i < space_dimensions(sweep->space); i++)
        point[i] = sweep->cursor[i];
    return found;
}

const struct algorithm exhaustive_algorithm = {.create = create, .ask = ask, .destroy = free};
