/* The sanitizers run beside the rest of the battery. Where the GPU admits one process at a time,
 * they take turns with it instead, after the probes. */
#include <string.h>

#include "core/problem/captured.h"
#include "worker/validate/private.h"

static const double most_sanitized_flops = 1e9;
enum { TINY_CASES = 2 }; /* with which the battery begins */
enum { MOST_GUESTS = 48 };

static bool are_wanted(const struct battery *battery)
{
    return battery_device(battery)->backend == BACKEND_CUDA && !battery->setup.is_rehearsal;
}

void battery_invite(struct battery *battery, const struct compiled_config *guest)
{
    const struct battery_setup *setup = &battery->setup;
    if (!are_wanted(battery) || battery->exposed.item || battery->guests.count == MOST_GUESTS ||
        !guest->build || !guest->build->done)
        return;
    struct digest key = sanitized_key(guest);
    for (size_t i = 0; i < setup->task->count; i++)
        if (digest_equal(sanitized_key(&setup->finalists[i]), key))
            return;
    for (size_t i = 0; i < battery->guests.count; i++)
        if (digest_equal(sanitized_key(battery->guests.items[i]), key))
            return;
    struct entry_form form = guest->form;
    form.size = config_copy(&battery->arena, form.size);
    form.config = config_copy(&battery->arena, form.config);
    struct compiled_config copy = compiled_config_create(&battery->arena, setup->compilers, &form);
    ARRAY_PUSH(battery->guests, arena_copy(&battery->arena, &copy, 1, sizeof copy));
}

static bool is_cleared(const struct battery *battery, const struct battery_case *item,
                       const struct compiled_config *kernel)
{
    return passes_find(&item->data->passes, sanitized_key(kernel), battery->setup.task->size);
}

/* Puts the guests that can take the case, and still need to, after the run's own candidates. */
static void expose_guests(struct battery *battery, const struct battery_case *item)
{
    struct execution *execution = &battery->exposed.execution;
    struct executable *all =
        arena_new(&battery->arena, execution->count + battery->guests.count, sizeof *all);
    memcpy(all, execution->candidates, execution->count * sizeof *all);
    execution->candidates = all;
    struct compiled_config **guests = battery->guests.items;
    for (size_t i = 0; i < battery->guests.count; i++) {
        struct compiled_config *guest = guests[i];
        if (is_cleared(battery, item, guest) ||
            executable_for_data(guest, item->data,
                                &all[execution->count + battery->guests_exposed]) != FIT_READY)
            continue;
        guests[i] = guests[battery->guests_exposed];
        guests[battery->guests_exposed++] = guest;
    }
}

/* racecheck can take a minute on a captured launch, which has no smaller size. If the finalists are
 * all the application's own kernel, compiled in other ways, none can have added a race. */
static bool may_have_new_race(const struct battery *battery)
{
    const struct battery_setup *setup = &battery->setup;
    if (!setup->data->problem->capture || setup->task->baseline < 0)
        return true;
    const struct entry_form *own = &setup->finalists[setup->task->baseline].form;
    for (size_t i = 0; i < setup->task->count; i++) {
        const struct entry_form *form = &setup->finalists[i].form;
        if (form->variant != own->variant)
            return true;
        for (size_t j = 0; j < form->config.count; j++)
            if (!captured_steers_compiler(form->config.settings[j].name) &&
                !value_identical(form->config.settings[j].value, own->config.settings[j].value))
                return true;
    }
    return false;
}

static void assign_next_tool(struct battery *battery)
{
    size_t tool = battery->tools_assigned++;
    if (tool == SANITIZER_RACES && !may_have_new_race(battery))
        return;
    struct sanitizer **waiting = &battery->setup.standby->sanitizers[tool];
    battery->sanitizers[tool] = *waiting
                                    ? *waiting
                                    : sanitizer_open(sanitizer_tools[tool], battery_device(battery),
                                                     battery->setup.children);
    *waiting = NULL;
    if (battery->sanitizers[tool])
        sanitizer_assign(battery->sanitizers[tool], &battery->exposed.execution,
                         battery->guests_exposed, battery->exposed.item->data);
}

static bool assign_case(struct battery *battery, struct battery_case *item)
{
    const struct battery_setup *setup = &battery->setup;
    bool *wanted = arena_new(&battery->arena, setup->task->count, sizeof *wanted);
    for (size_t i = 0; i < setup->task->count; i++) {
        battery->records[i].sanitized = is_cleared(battery, item, &setup->finalists[i]);
        wanted[i] = finalist_is_in(battery, i) && !battery->records[i].sanitized;
    }
    if (!battery_make_run(battery, item, EXECUTE_EXPOSED, wanted, &battery->exposed))
        return false;
    if (battery->exposed.execution.count)
        expose_guests(battery, item);
    item->is_kept = true;
    while (battery->exposed.execution.count && !battery_device(battery)->is_exclusive &&
           battery->tools_assigned < SANITIZER_COUNT)
        assign_next_tool(battery);
    return true;
}

/* Sanitizers are slow, so they get the first awkward case that is neither tiny nor large. */
void battery_offer_to_sanitizers(struct battery *battery, struct battery_case *item)
{
    if (battery->exposed.item || !are_wanted(battery) || battery->next < TINY_CASES ||
        item->data->workload.flops > most_sanitized_flops)
        return;
    for (size_t i = 0; i < battery->setup.task->count; i++)
        if (finalist_is_in(battery, i) && !case_is_passed(&item->results[i]))
            return;
    assign_case(battery, item);
}

bool battery_advance_sanitizers(struct battery *battery)
{
    bool over = true;
    for (size_t i = 0; i < battery->tools_assigned; i++)
        over &= !battery->sanitizers[i] || sanitizer_advance(battery->sanitizers[i]);
    return over;
}

static void keep_clearances(struct battery *battery)
{
    const struct validation_run *validation = &battery->exposed;
    for (size_t tool = 0; tool < SANITIZER_COUNT; tool++)
        if (!battery->sanitizers[tool] || !sanitizer_cleared_all(battery->sanitizers[tool]))
            return;
    struct passes *passes = &validation->item->data->passes;
    struct pass pass = {.size = battery->setup.task->size};
    for (size_t i = 0; i < validation->execution.count; i++)
        passes_add(passes, sanitized_key(&battery->setup.finalists[validation->finalists[i]]),
                   pass);
    for (size_t i = 0; i < battery->guests_exposed; i++)
        passes_add(passes, sanitized_key(battery->guests.items[i]), pass);
}

static void weigh_findings(struct battery *battery)
{
    const struct validation_run *validation = &battery->exposed;
    for (size_t tool = 0; tool < SANITIZER_COUNT; tool++) {
        const struct sanitizer *sanitizer = battery->sanitizers[tool];
        if (validation->execution.count == 0) /* Any that counts as sanitized was cleared before. */
            text_printf(&battery->tools_passed, ", %s", sanitizer_tools[tool]);
        if (!sanitizer)
            continue;
        const char **faults =
            arena_new(&battery->arena, battery->setup.task->count, sizeof *faults);
        for (size_t i = 0; i < validation->execution.count; i++) {
            battery->records[validation->finalists[i]].sanitized = true;
            faults[validation->finalists[i]] = sanitizer_finding(sanitizer, i);
        }
        battery_weigh_faults(battery, &validation->item->variation, faults);
        if (!sanitizer_failure(sanitizer)) {
            text_printf(&battery->tools_passed, ", %s", sanitizer_tools[tool]);
            continue;
        }
        char *limit = arena_printf(&battery->arena, "%s could not check the finalists: %s",
                                   sanitizer_tools[tool], sanitizer_failure(sanitizer));
        for (char *end = limit; (end = strchr(end, '\n'));)
            *end = ' ';
        coverage_add_line(&battery->arena, &battery->limits, limit);
    }
}

void battery_close_sanitizers(struct battery *battery)
{
    for (size_t i = 0; i < SANITIZER_COUNT; i++) {
        sanitizer_free(battery->sanitizers[i]);
        battery->sanitizers[i] = NULL;
    }
}

bool battery_finish_sanitizers(struct battery *battery)
{
    /* Every finalist can run on the timed case, if on no other. */
    if (!battery->exposed.item && are_wanted(battery) &&
        (battery->timed.data->state < TEST_DATA_READY || !assign_case(battery, &battery->timed)) &&
        battery_any_finalist(battery))
        return false;
    if (battery_device(battery)->is_exclusive && battery->reference_run)
        return false;
    while (battery_advance_sanitizers(battery)) {
        if (!battery->exposed.item || battery->exposed.execution.count == 0 ||
            battery->tools_assigned >= SANITIZER_COUNT) {
            weigh_findings(battery);
            keep_clearances(battery);
            battery_close_sanitizers(battery);
            return true;
        }
        supervisor_lend(battery->setup.supervisor, battery->setup.task->backend);
        supervisor_lend(battery->references, battery->setup.task->backend);
        assign_next_tool(battery);
    }
    return false;
}
