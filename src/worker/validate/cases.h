/* What the files that choose the battery's cases share. size_cases.c comes first, so that
 * style_cases.c can run each kind of input at a size that the finalist is known to take. */
#pragma once

#include "worker/validate/private.h"
#include "worker/validate/sizes.h"

/* The reference's time at the tuned size decides how much can be spent there. */
static const double quick_reference_s = 0.1, audit_reference_s = 0.3, bearable_reference_s = 3;

enum { TAIL_EXTENT = 31 }; /* much of it lies past the last whole vector */

/* A kernel may choose its path by alignment or by length. So the aligned shape is divisible as the
 * tuned size is, and the shape SHAPE_LONG + i also keeps the tuned extent at the index i. */
enum shape {
    SHAPE_USUAL,
    SHAPE_OTHER,
    SHAPE_SHORT_ROWS,
    SHAPE_FEW_ROWS,
    SHAPE_ALIGNED,
    SHAPE_LONG
};

static inline const struct problem *problem_of(const struct battery *battery)
{
    return battery->setup.data->problem;
}

static inline struct config tuned_size(const struct battery *battery)
{
    return battery->setup.data->variation.size;
}

static inline bool can_vary(const struct battery *battery, size_t index)
{
    return size_can_vary(problem_of(battery), tuned_size(battery), index);
}

/* Expected outputs that are given as data hold for one set of inputs only. */
static inline bool can_compute_outputs(const struct battery *battery)
{
    return problem_of(battery)->reference || battery->setup.task->has_fallback_reference;
}

static inline double elements_at(struct battery *battery, struct config size)
{
    return size_elements(&battery->arena, problem_of(battery), size);
}

struct battery_case *battery_append_case(struct battery *battery, enum case_kind kind,
                                         struct variation variation);
/* Returns NULL if the battery has such a case already, whatever its seed. */
struct battery_case *battery_add_case(struct battery *battery, enum case_kind kind,
                                      struct variation variation);
/* Whether the problem has a buffer, or else a scalar, whose values the battery may choose. */
bool battery_has_variable(const struct battery *battery, bool buffer, bool floating);
bool battery_restyles_any(const struct battery *battery, const struct variation *variation);
struct size_filter battery_size_filter(const struct battery *battery, bool cheap);
/* The baseline, or else the first finalist that is still in. */
size_t battery_first_finalist(const struct battery *battery);

/* The most elements that a buffer should have in the aligned shape or a long one. */
double battery_most_elements(const struct battery *battery, size_t shape);
/* Counts the factors of two that the tuned extents have and these lack. NULL stands for odd ones.
 */
double battery_lost_alignment(const struct battery *battery, const struct config *size);
/* Chooses a size that `finalist` has passed, preferring one that the other finalists have too. */
struct config battery_choose_size(struct battery *battery, size_t finalist, size_t shape);
