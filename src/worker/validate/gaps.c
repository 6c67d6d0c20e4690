/* Adds to each finalist's limits and domain what the battery could not try, but an application
 * might. */
#include <inttypes.h>
#include <string.h>

#include "core/problem/admission.h"
#include "core/problem/openmp.h"
#include "worker/validate/private.h"
#include "worker/validate/sizes.h"

/* Tells whether the domain already keeps the size to `most`, or ties it to another value. */
static bool is_bounded(struct arena *arena, const char *domain, const char *name, int64_t most)
{
    const char *spaced = arena_printf(arena, " %s", domain);
    return strstr(spaced, arena_printf(arena, " %s <= %" PRId64, name, most)) ||
           strstr(spaced, arena_printf(arena, " %s == ", name));
}

/* Tells whether the constraints admit a size well above this one in the extent at `index`. They may
 * tie extents together, or ask for some remainder, so there are several tries. */
static bool admits_larger(struct battery *battery, size_t finalist, struct config size,
                          size_t index)
{
    const struct problem *problem = battery->setup.data->problem;
    const struct entry_form *form = &battery->setup.finalists[finalist].form;
    for (int attempt = 0; attempt < 4; attempt++) {
        struct config larger = config_copy(&battery->arena, size);
        for (size_t i = 0; i < size.count; i++)
            if (i == index || (attempt >= 2 && size_can_vary(problem, size, i)))
                larger.settings[i].value.integer *= attempt % 2 ? 4 : 2;
        if (problem_admits(problem, larger) &&
            variant_admits(form->variant, larger, &form->device->limits, form->config))
            return true;
    }
    return false;
}

/* Whether the finalist is of the variant that the application is taken to run already. */
static bool has_baseline_code(const struct battery *battery, size_t finalist)
{
    const struct compiled_config *finalists = battery->setup.finalists;
    const struct variant *variant = finalists[finalist].form.variant;
    int32_t baseline = battery->setup.task->baseline;
    const struct variant *usual =
        baseline < 0 ? battery->setup.data->problem->variants : finalists[baseline].form.variant;
    return !variant->ancestor && strcmp(variant->name, usual->name) == 0;
}

/* Code may take a path of its own at large sizes. So the domain of any variant but the baseline's
 * ends at the largest extents that it passed. The baseline's goes on, and its verdict names the
 * extents that stayed short. */
static void note_largest_extents(struct battery *battery, size_t finalist)
{
    struct arena *arena = &battery->arena;
    struct coverage *coverage = &battery->setup.outcomes[finalist].coverage;
    const struct tried_sizes *sizes = &battery->records[finalist].sizes;
    const char *list = "";
    for (size_t i = 0; i < sizes->passed.items[0].count; i++) {
        const char *name = sizes->passed.items[0].settings[i].name;
        if (!coverage_varies(coverage, name))
            continue;
        struct config longest = tried_sizes_longest(sizes, i);
        int64_t most = extent_of(longest, i);
        if (is_bounded(arena, coverage->domain, name, most) ||
            !admits_larger(battery, finalist, longest, i))
            continue;
        if (!has_baseline_code(battery, finalist))
            coverage->domain = arena_printf(arena, "%s%s%s <= %" PRId64, coverage->domain,
                                            *coverage->domain ? " and " : "", name, most);
        else if (most <= INT16_MAX)
            list = arena_printf(arena, "%s%s%s=%" PRId64, list, *list ? " or " : "", name, most);
    }
    if (*list)
        coverage_add_line(arena, &coverage->limits,
                          arena_printf(arena, "nothing above %s was tried", list));
}

/* A kernel could ignore an integer that the problem fixes, such as a stride of 1, and still pass.
 */
static const char *list_fixed_integers(struct battery *battery)
{
    const struct problem *problem = battery->setup.data->problem;
    const char *list = "";
    for (size_t i = 0; i < problem->argument_count; i++) {
        const struct argument *argument = &problem->arguments[i];
        bool is_fixed = argument->value && !argument->formula && !dtype_is_floating(argument->type);
        for (size_t j = 0; j < battery->setup.data->variation.size.count; j++)
            is_fixed &= !expr_uses_slot(argument->value, j);
        if (is_fixed)
            list = arena_printf(&battery->arena, "%s%s%s", list, *list ? ", " : "", argument->name);
    }
    return list;
}

/* A uniform fill declares a domain, although its author may have meant it only as test data. */
static const char *list_bounded_inputs(struct battery *battery)
{
    const struct problem *problem = battery->setup.data->problem;
    const char *list = "";
    for (size_t i = 0; i < problem->argument_count; i++) {
        const struct argument *argument = &problem->arguments[i];
        if (argument->fill.kind == FILL_UNIFORM && argument->access != ACCESS_SCRATCH)
            list = arena_printf(&battery->arena, "%s%s%s", list, *list ? ", " : "", argument->name);
    }
    return list;
}

static bool uses_openmp(const struct compiled_config *finalist)
{
    const struct variant *variant = finalist->form.variant;
    bool is_enabled = openmp_is_enabled(finalist->program.options, finalist->program.option_count);
    bool is_used = false;
    for (size_t i = 0; is_enabled && i <= variant->header_count; i++)
        is_used |= strcasestr(variant_file(variant, i)->content.data, "omp parallel") != NULL;
    return is_used;
}

/* Threads that share one core take turns too seldom for a race to show. */
static bool has_one_thread(const struct placement *placement)
{
    return CPU_COUNT(&placement->cores) == 1 || openmp_thread_limit() == 1;
}

void battery_note_gaps(struct battery *battery)
{
    struct arena *arena = &battery->arena;
    const struct problem *problem = battery->setup.data->problem;
    if (problem->capture || problem->task) /* their users choose neither sizes nor arguments */
        return;
    const char *integers = list_fixed_integers(battery), *bounded = list_bounded_inputs(battery);
    for (size_t i = 0; i < battery->setup.task->count; i++) {
        if (!finalist_is_in(battery, i))
            continue;
        const char **limits = &battery->setup.outcomes[i].coverage.limits;
        note_largest_extents(battery, i);
        if (has_one_thread(battery->setup.placement) && uses_openmp(&battery->setup.finalists[i]))
            coverage_add_line(arena, limits,
                              "OpenMP had one core or one thread, so a race could not show; tune "
                              "with more cores, and without OMP_NUM_THREADS=1");
        if (*bounded)
            coverage_add_line(arena, limits,
                              arena_printf(arena,
                                           "nothing outside the uniform \"fill\" of %s was tried; "
                                           "remove it if other values occur",
                                           bounded));
        if (*integers)
            coverage_add_line(arena, limits,
                              arena_printf(arena,
                                           "no other value of %s was tried; an integer is varied "
                                           "only if it comes from \"sizes\"",
                                           integers));
    }
}
