#include "cli/preflight.h"

#include "base/log.h"
#include "model/program.h"
#include "model/signature.h"
#include "model/workload.h"
#include "search/space.h"
#include "worker/inputs.h"

enum { LAUNCHES_TRIED = 16 };

static int check_data(const struct problem *problem, struct config size, struct arena *arena,
                      struct error *error)
{
    struct workload workload;
    if (workload_resolve(arena, problem, size, &workload, error) != 0)
        return -1;
    for (size_t i = 0; i < workload.count; i++) {
        const struct argument *argument = &problem->arguments[i];
        const struct operand *operand = &workload.operands[i];
        if (operand->is_buffer && operand->access != ACCESS_OUT &&
            inputs_check(&argument->fill, size, operand->type, operand->count, error) != 0)
            return error_context(error, "%s: the fill of %s", problem->path, operand->name);
        if (argument->expected &&
            inputs_check(argument->expected, size, operand->type, operand->count, error) != 0)
            return error_context(error, "%s: the expected values of %s", problem->path,
                                 operand->name);
    }
    return 0;
}

/* A launch shape that fails for some configurations is their own failure; one that fails for all
 * that we try is a mistake in the file. An empty space is judged once the device is known. */
static int check_launch(const struct problem *problem, const struct variant *variant,
                        struct config size, struct arena *arena, struct error *error)
{
    struct space *space = space_create(variant, size, &typical_device_limits, error);
    if (!space)
        return error_context(error, "%s", problem->path);
    uint32_t *point = arena_new(arena, space_dimensions(space), sizeof *point);
    struct random random = {0};
    int result = 0;
    for (int tried = 0; tried < LAUNCHES_TRIED && space_sample(space, &random, point); tried++) {
        struct launch_plan plan;
        result = launch_plan_resolve(arena, variant, size, &typical_device_limits,
                                     space_config(arena, space, point), &plan, error);
        if (result == 0)
            break;
    }
    space_free(space);
    return result == 0 ? 0 : error_context(error, "%s", problem->path);
}

static int check_problem(const struct problem *problem, struct error *error)
{
    int result = 0;
    for (size_t i = 0; i <= problem->variant_count && result == 0; i++) {
        const struct variant *variant =
            i < problem->variant_count ? &problem->variants[i] : problem->reference;
        result = variant ? signature_check(problem, variant, error) : 0;
        for (size_t size = 0; variant && size < problem->size_count && result == 0; size++) {
            struct arena arena = {0};
            if (i == 0)
                result = check_data(problem, problem->sizes[size], &arena, error);
            if (result == 0)
                result = check_launch(problem, variant, problem->sizes[size], &arena, error);
            arena_free(&arena);
        }
    }
    return result;
}

struct problem *preflight_load(const char *path, struct error *error)
{
    struct problem *problem = problem_load(path, PROBLEM_WHOLE, error);
    if (!problem)
        return NULL;
    if (check_problem(problem, error) != 0) {
        problem_free(problem);
        return NULL;
    }
    for (size_t i = 0; i < problem->note_count; i++)
        log_note("%s: %s", path, problem->notes[i]);
    if (!problem_has_reference(problem))
        log_note("%s: no reference, so outputs are only compared with the baseline's", path);
    return problem;
}
