/* Adds to each finalist's limits what the battery could not try, but an application might. */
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

/* Lists each size that was varied but stayed short, although a larger one would be served. */
static const char *list_short_extents(struct battery *battery, size_t finalist)
{
    struct arena *arena = &battery->arena;
    const struct coverage *coverage = &battery->setup.outcomes[finalist].coverage;
    const struct tried_sizes *sizes = &battery->records[finalist].sizes;
    const struct entry_form *form = &battery->setup.finalists[finalist].form;
    const char *list = "";
    for (size_t i = 0; i < sizes->passed.items[0].count; i++) {
        const char *name = sizes->passed.items[0].settings[i].name;
        if (!coverage_varies(coverage, name))
            continue;
        struct config twice = config_copy(arena, tried_sizes_longest(sizes, i));
        int64_t most = extent_of(twice, i);
        if (most > INT16_MAX || is_bounded(arena, coverage->domain, name, most))
            continue;
        twice.settings[i].value.integer *= 2;
        if (problem_admits(battery->setup.data->problem, twice) &&
            variant_admits(form->variant, twice, &form->device->limits, form->config))
            list = arena_printf(arena, "%s%s%s=%" PRId64, list, *list ? " or " : "", name, most);
    }
    return list;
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
        const char *extents = list_short_extents(battery, i);
        if (*extents)
            coverage_add_line(arena, limits,
                              arena_printf(arena, "nothing above %s was tried", extents));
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
