/* Draws the sizes at which the battery runs, within the problem's constraints. */
#pragma once

#include "worker/compile/compiled_config.h"
#include "worker/data/variation.h"

/* What a drawn size must satisfy, besides the problem's `size_constraints`. */
struct size_filter {
    const struct problem *problem;
    struct config tuned;
    const struct compiled_config *reference, *finalist; /* either may be NULL */
    bool cheap; /* it must be small, however large the tuned size is */
};

/* An extent is the tuned one to the power of `even` or `odd`, by its place, so that shapes differ;
 * or else one of `extents`, in turn. */
struct size_recipe {
    double even, odd;
    int64_t extents[3];
    bool halved; /* the tuned extent is halved until it is near that, so it stays a multiple */
    bool only_if_cheap;
    /* The inputs to use, where a failure at this size cannot mean that the domain ends. */
    enum input_style style;
    double scale;
    bool other_scalars;
};

enum { LONG_EXTENT = 40009, LONGEST_EXTENT = 150001 };

/* The cheap ones come first. */
extern const struct size_recipe size_recipes[];
extern const size_t size_recipe_count;

/* Whether the size at `index` is a positive integer, and no input comes from a file. */
bool size_can_vary(const struct problem *problem, struct config tuned, size_t index);
/* Whether `size_constraints` names the size at `index`. */
bool size_is_declared(const struct problem *problem, size_t index);
/* Whether the size is another than the tuned one, satisfies the filter, and is affordable. */
bool size_passes(struct arena *arena, const struct size_filter *filter, struct config size);
bool size_draw(struct arena *arena, const struct size_filter *filter,
               const struct size_recipe *recipe, struct config *size);
/* Draws a size whose extent at `index` is at least `least`, and whose others are small.
 * If it is `thin`, they are 1 where the constraints allow that. */
bool size_draw_long(struct arena *arena, const struct size_filter *filter, size_t index,
                    int64_t least, bool thin, struct config *size);
/* An extent that shrinks last. With a `value`, it has that instead. */
struct kept_extent {
    size_t index; /* SIZE_MAX for none */
    int64_t value;
};

/* Shrinks the tuned size until no buffer has over `most_elements`, if it can. Its extents stay
 * multiples of the largest powers of two that they can. */
bool size_draw_aligned(struct arena *arena, const struct size_filter *filter, double most_elements,
                       struct kept_extent kept, struct config *size);
/* The length of the largest buffer. */
double size_elements(struct arena *arena, const struct problem *problem, struct config size);
int64_t next_prime(int64_t number);

/* The largest power of two that divides it. */
static inline int64_t alignment_of(int64_t extent)
{
    return extent & -extent;
}

static inline int64_t extent_of(struct config size, size_t index)
{
    return size.settings[index].value.integer;
}
