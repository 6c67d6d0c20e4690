#include "worker/validate/sizes.h"

#include <math.h>

#include "base/random.h"
#include "core/problem/admission.h"
#include "worker/execute/reference.h"

enum { ATTEMPTS = 240, SMALL_ODD_FACTOR = 15 };

/* A size may cost this much however small the tuned one is. */
static const double cheap_bytes = 64e6, cheap_flops = 2e8;

const struct size_recipe size_recipes[] = {
    {.other_scalars = true},
    {.even = 0.25, .odd = 0.3, .style = STYLE_POSITIVE},
    {.even = 0.5, .odd = 0.45, .style = STYLE_NEGATIVE, .other_scalars = true},
    {.odd = 0.7, .style = STYLE_SCALED, .scale = 128},
    {.even = 0.7, .style = STYLE_SCALED, .scale = 0x1p-5, .other_scalars = true},
    {.even = 0.7, .odd = 0.72},
    {.even = 0.6, .odd = 0.6, .halved = true, .style = STYLE_SCALED, .scale = 128},
    {.even = 0.65, .odd = 0.65, .halved = true, .style = STYLE_NEGATIVE, .other_scalars = true},
    /* Just under and just over the usual tiles. */
    {.extents = {7, 15, 129}},
    {.extents = {129, 7, 31}},
    {.extents = {30, 129, 7}},
    {.extents = {255, 65, 33}},
    {.extents = {191, 257, 62}},
    {.extents = {6, 127, 255}},
    /* Past a window of 512, for a reference whose cost is too steep for the longer ones. */
    {.extents = {521, 9, 19}, .only_if_cheap = true},
    /* Long rows, and enough of them for the styles. */
    {.extents = {4099, 9, 11}, .only_if_cheap = true},
    {.extents = {13, 1031, 10}, .only_if_cheap = true},
    {.extents = {9, 12, 1025}, .only_if_cheap = true},
};
const size_t size_recipe_count = COUNT_OF(size_recipes);

bool size_can_vary(const struct problem *problem, struct config tuned, size_t index)
{
    for (size_t i = 0; i < problem->argument_count; i++)
        if (problem->arguments[i].fill.kind == FILL_FILE || problem->arguments[i].expected)
            return false;
    return tuned.settings[index].value.kind == VALUE_INTEGER && extent_of(tuned, index) > 0;
}

bool size_is_declared(const struct problem *problem, size_t index)
{
    for (size_t i = 0; i < problem->size_constraint_count; i++)
        if (expr_uses_slot(problem->size_constraints[i], index))
            return true;
    return false;
}

int64_t next_prime(int64_t number)
{
    for (int64_t divisor = 2; divisor * divisor <= number; divisor++) {
        if (number % divisor == 0) {
            number++;
            divisor = 1;
        }
    }
    return number;
}

static double bytes_of(const struct workload *workload)
{
    double bytes = 0;
    for (size_t i = 0; i < workload->count; i++)
        bytes +=
            (double)workload->operands[i].count * (double)dtype_size(workload->operands[i].type);
    return bytes;
}

static bool is_affordable(struct arena *arena, const struct size_filter *filter, struct config size)
{
    struct workload ours, tuned;
    struct error ignored;
    if (workload_resolve(arena, filter->problem, size, &ours, &ignored) != 0 ||
        workload_resolve(arena, filter->problem, filter->tuned, &tuned, &ignored) != 0)
        return false;
    double share = filter->cheap ? 0.125 : 2;
    return bytes_of(&ours) <= fmax(cheap_bytes, share * bytes_of(&tuned)) &&
           !(ours.flops > fmax(cheap_flops * (filter->cheap ? 1 : 5), share * tuned.flops));
}

static bool is_admitted(const struct size_filter *filter, struct config size)
{
    return problem_admits(filter->problem, size) &&
           (!filter->finalist || size_fits(filter->finalist, size)) &&
           (!filter->reference || size_fits(filter->reference, size));
}

bool size_passes(struct arena *arena, const struct size_filter *filter, struct config size)
{
    return !config_equal(size, filter->tuned) && is_admitted(filter, size) &&
           is_affordable(arena, filter, size);
}

struct aim {
    double extent;
    bool exact, halved;
    int64_t least;
};

/* The first attempt is a prime near the aim. Later ones give way to what constraints tend to ask:
 * a multiple of some power of two, a lower bound, or no change at all. */
static int64_t draw_extent(int64_t tuned, struct aim aim, size_t attempt, struct random *random)
{
    if (attempt && random_below(random, ATTEMPTS) < attempt / 2 && tuned >= aim.least)
        return tuned;
    if (attempt == 0 && aim.exact)
        return (int64_t)aim.extent;
    if (aim.halved) {
        int64_t extent = tuned;
        for (double floor = aim.extent * (double)(1 + attempt % 16);
             extent % 2 == 0 && (double)extent >= 2 * floor;)
            extent /= 2;
        return extent == tuned && tuned % 2 ? next_prime((int64_t)aim.extent) : extent;
    }
    uint64_t width = (uint64_t)log2(fmax((double)tuned, (double)aim.least)) + 2;
    int64_t unit =
        attempt ? INT64_C(1) << random_below(random, attempt / 4 < width ? attempt / 4 + 1 : width)
                : 1;
    /* A constraint may ask for a multiple of something else, which the tuned extent then is. */
    unit *= attempt % 5 == 4 ? tuned / alignment_of(tuned) : 1;
    int64_t units = (int64_t)ceil(aim.extent / (double)unit);
    return unit * (attempt % 3 == 2 ? units : next_prime(units + (aim.extent == (double)tuned)));
}

/* An extent that no constraint ties down goes back to its first, awkward choice. */
static void roughen(struct arena *arena, const struct size_filter *filter, const struct aim *aims,
                    struct config size)
{
    for (size_t i = 0; i < size.count; i++) {
        if (!size_can_vary(filter->problem, filter->tuned, i))
            continue;
        int64_t drawn = extent_of(size, i);
        size.settings[i].value.integer = draw_extent(extent_of(filter->tuned, i), aims[i], 0, NULL);
        if (!size_passes(arena, filter, size))
            size.settings[i].value.integer = drawn;
    }
}

static bool draw(struct arena *arena, const struct size_filter *filter, const struct aim *aims,
                 uint64_t seed, struct config *size)
{
    struct arena scratch = {0};
    struct random random = {seed};
    bool found = false;
    *size = config_copy(arena, filter->tuned);
    for (size_t attempt = 0; attempt < ATTEMPTS && !found; attempt++) {
        bool square = attempt % 4 == 3, long_enough = true;
        int64_t shared = 0;
        for (size_t i = 0; i < size->count; i++) {
            if (!size_can_vary(filter->problem, filter->tuned, i))
                continue;
            if (!square || !shared)
                shared = draw_extent(extent_of(filter->tuned, i), aims[i], attempt, &random);
            size->settings[i].value.integer = shared;
            long_enough &= shared >= aims[i].least;
        }
        found = long_enough && size_passes(&scratch, filter, *size);
        if (found && attempt)
            roughen(&scratch, filter, aims, *size);
    }
    arena_free(&scratch);
    return found;
}

bool size_draw(struct arena *arena, const struct size_filter *filter,
               const struct size_recipe *recipe, struct config *size)
{
    struct aim *aims = arena_new(arena, filter->tuned.count, sizeof *aims);
    for (size_t i = 0; i < filter->tuned.count; i++) {
        double tuned = (double)extent_of(filter->tuned, i);
        double exponent = i % 2 ? recipe->odd : recipe->even;
        /* Tuned sizes that round up to the same powers of two get the same cases. */
        if (filter->problem->size_count > 1 && exponent < 1 && !recipe->halved && tuned > 0)
            tuned = exp2(ceil(log2(tuned)));
        double extent = pow(tuned, exponent);
        extent *= extent < tuned ? 1 + 0.15 * floor((double)i / 2) : 1;
        aims[i] = recipe->extents[0]
                      ? (struct aim){(double)recipe->extents[i % COUNT_OF(recipe->extents)],
                                     .exact = true}
                      : (struct aim){extent, .halved = recipe->halved};
    }
    return draw(arena, filter, aims, (uint64_t)(recipe->even * 100) + (uint64_t)recipe->extents[0],
                size);
}

bool size_draw_long(struct arena *arena, const struct size_filter *filter, size_t index,
                    int64_t least, bool thin, struct config *size)
{
    struct aim *aims = arena_new(arena, filter->tuned.count, sizeof *aims);
    for (size_t i = 0; i < filter->tuned.count; i++)
        aims[i] = i == index ? (struct aim){(double)least, .exact = true, .least = least}
                             : (struct aim){thin                                         ? 1
                                            : least >= LONGEST_EXTENT || (i + index) % 2 ? 3
                                                                                         : 5,
                                            .exact = true};
    return draw(arena, filter, aims, (uint64_t)least + index, size);
}

double size_elements(struct arena *arena, const struct problem *problem, struct config size)
{
    struct workload workload;
    struct error ignored;
    double most = 1;
    if (workload_resolve(arena, problem, size, &workload, &ignored) == 0)
        for (size_t i = 0; i < workload.count; i++)
            most = fmax(most, (double)workload.operands[i].count);
    return most;
}

/* About halves the extent, and loses a factor of two only once its odd factor is small. */
static int64_t shrink(int64_t extent)
{
    int64_t odd = extent / alignment_of(extent);
    return odd > SMALL_ODD_FACTOR ? (odd / 2 | 1) * alignment_of(extent)
           : extent % 2           ? extent
                                  : extent / 2;
}

/* Shrinks first what keeps its alignment, and then what has most to spare. */
static double room_to_shrink(int64_t extent)
{
    int64_t smaller = shrink(extent);
    return smaller == extent                               ? 0
           : alignment_of(smaller) == alignment_of(extent) ? 0x1p64 * (double)extent
                                                           : (double)alignment_of(extent);
}

bool size_draw_aligned(struct arena *arena, const struct size_filter *filter, double most_elements,
                       struct kept_extent kept, struct config *size)
{
    *size = config_copy(arena, filter->tuned);
    bool *is_stuck = arena_new(arena, size->count, sizeof *is_stuck);
    if (kept.value) {
        size->settings[kept.index].value.integer = kept.value;
        is_stuck[kept.index] = true;
    }
    while (size_elements(arena, filter->problem, *size) > most_elements) {
        size_t chosen = size->count;
        double most_room = 0;
        for (size_t i = 0; i < size->count; i++) {
            if (is_stuck[i] || !size_can_vary(filter->problem, filter->tuned, i))
                continue;
            double room = room_to_shrink(extent_of(*size, i));
            room = i == kept.index ? fmin(room, 0.5) : room;
            if (room > most_room) {
                most_room = room;
                chosen = i;
            }
        }
        if (chosen == size->count)
            break;
        /* A constraint may keep equal extents equal, so the second try shrinks them together. */
        struct config smaller = config_copy(arena, *size);
        smaller.settings[chosen].value.integer = shrink(extent_of(*size, chosen));
        for (size_t i = 0; i < size->count && !is_admitted(filter, smaller); i++)
            if (value_identical(size->settings[i].value, size->settings[chosen].value))
                smaller.settings[i].value = smaller.settings[chosen].value;
        is_stuck[chosen] = !is_admitted(filter, smaller);
        *size = is_stuck[chosen] ? *size : smaller;
    }
    return size_passes(arena, filter, *size);
}
