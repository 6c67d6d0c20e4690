/* Decides what a failure means. The baseline, the user's own kernel, decides:
 *   - where it is right, a finalist that fails is rejected;
 *   - where it fails at a size that nothing declares, the domain ends, and nobody is blamed;
 *   - where it fails otherwise, that is a finding. Finalists that do no worse stay in, unverified,
 *     unless some other finalist is free of the fault;
 *   - where it fails on NaN, infinity or huge values, or far outside a normal fill, the case does
 *     not count. */
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "core/problem/admission.h"
#include "worker/data/sensitivity.h"
#include "worker/validate/audit.h"
#include "worker/validate/private.h"
#include "worker/validate/sizes.h"

enum { TRUNCATIONS_TO_BLAME = 5, LONGEST_GRID_SIDE = 65535 };

/* A finalist's RMS error may be this many times the baseline's, or this part of what is allowed. In
 * 16 bits the second is about one unit in the last place, whatever the baseline's error is. */
static const double baseline_factor = 32, harmless_error = 0.125, most_narrow_error = 0.22;
/* A faulty baseline that is this much slower than a sound finalist cannot be taken for the winner.
 */
static const double clearly_slower = 1.25;

static const char *describe(struct battery *battery, const struct variation *variation,
                            const char *cause)
{
    if (!variation)
        return cause;
    struct text text = {0};
    variation_print(&text, variation);
    const char *message = arena_printf(&battery->arena, "with %s: %s", text_string(&text), cause);
    text_free(&text);
    return message;
}

/* Only a finalist's first failure is kept. */
static void reject(struct battery *battery, size_t finalist, const struct variation *variation,
                   struct outcome failure)
{
    struct outcome *outcome = &battery->setup.outcomes[finalist];
    if (outcome->status != STATUS_OK)
        return;
    double compile_s = outcome->compile_s;
    *outcome =
        outcome_of(failure.status, failure.stage, describe(battery, variation, failure.message));
    outcome->compile_s = compile_s;
}

static struct outcome wrong(const char *message)
{
    return outcome_of(STATUS_WRONG_RESULT, STAGE_CHECK, message);
}

static void share_fault(struct battery *battery, size_t finalist, const struct variation *variation,
                        const char *cause)
{
    struct record *record = &battery->records[finalist];
    record->missed_baseline_fault = true;
    if (!record->shared_fault)
        record->shared_fault = describe(battery, variation, cause);
}

void battery_note_slow_failure(struct battery *battery, const struct battery_case *item,
                               const struct outcome *failure, enum backend backend)
{
    battery->slow_failures +=
        item->awkward && (failure->status == STATUS_TIMEOUT ||
                          (failure->status == STATUS_CRASH && backend != BACKEND_CPU));
}

/* NULL unless the baseline is among the finalists and has not been rejected. */
static const struct case_result *baseline_result(const struct battery *battery,
                                                 const struct battery_case *item)
{
    return battery_has_baseline(battery) ? &item->results[battery->setup.task->baseline] : NULL;
}

/* NULL unless the finalist's errors are too large on the whole, although each element passes. */
static const char *find_lost_precision(struct battery *battery, const struct battery_case *item,
                                       const struct check_result *check)
{
    const struct case_result *baseline = baseline_result(battery, item);
    if (check->narrow_error > most_narrow_error)
        return arena_printf(&battery->arena,
                            "it has dropped precision: its typical error is %.0f%% of the "
                            "tolerance, as if its sums were kept in 16 bits",
                            100 * check->narrow_error);
    /* Against a fallback reference, the baseline has no error of its own. */
    if (baseline && case_is_passed(baseline) && !item->data->has_fallback_reference &&
        check->error > fmax(baseline_factor * baseline->check.error, harmless_error))
        return arena_printf(&battery->arena,
                            "it has dropped precision: its typical error is %.0f%% of the "
                            "tolerance, over %.0f times the baseline's",
                            100 * check->error, baseline_factor);
    return NULL;
}

static void fail_by_values(struct battery_case *item, struct case_result *result, const char *fault,
                           bool is_numerical)
{
    result->failure = wrong(fault);
    result->by_values = true;
    result->suspended = is_numerical && sensitivity_is_measurable(item->data);
    item->wants_sensitivity |= result->suspended;
}

static void keep_times(struct battery *battery, size_t finalist, const struct outcome *result,
                       bool is_timed)
{
    struct record *record = &battery->records[finalist];
    struct outcome *outcome = &battery->setup.outcomes[finalist];
    record->kernel_s += fmax(result->kernel_s, 0);
    record->run_s += fmax(result->run_s, 0);
    if (!is_timed)
        return;
    double compile_s = outcome->compile_s;
    *outcome = *result;
    outcome->compile_s = compile_s;
    outcome->kernel_s = record->kernel_s;
    outcome->run_s = record->run_s;
}

void battery_weigh_run(struct battery *battery)
{
    battery_weigh_vendor(battery);
    const struct validation_run *validation = &battery->validation;
    struct battery_case *item = validation->item;
    for (size_t i = 0; i < validation->execution.count; i++) {
        struct case_result *result = &item->results[validation->finalists[i]];
        result->runs++;
        result->check = output_checker_result(battery->checker, i);
        if (validation->results[i].status != STATUS_OK)
            result->failure = validation->results[i];
        else if (result->check.fault)
            fail_by_values(item, result, arena_string(&battery->arena, result->check.fault),
                           result->check.is_numerical);
        else
            keep_times(battery, validation->finalists[i], &validation->results[i],
                       item->kind == KIND_TIMED);
    }
    for (size_t i = 0; i < validation->execution.count; i++) {
        struct case_result *result = &item->results[validation->finalists[i]];
        const char *fault =
            case_is_passed(result) ? find_lost_precision(battery, item, &result->check) : NULL;
        if (fault)
            fail_by_values(item, result, fault, true);
    }
}

static bool may_be_outlier(const struct test_data *data, const struct check_result *check)
{
    struct mismatch nearer = check->worst;
    nearer.actual = nearer.expected + (nearer.actual - nearer.expected) /
                                          outlier_factor(&data->workload.operands[check->operand]);
    return test_data_allows(data, check->operand, nearer);
}

/* The worst element is judged again first, so that a race does not get a second chance. */
void battery_weigh_sensitivity(struct battery *battery, struct battery_case *item)
{
    bool any_forgiven = false;
    item->wants_sensitivity = false;
    for (size_t i = 0; i < battery->setup.task->count; i++) {
        struct case_result *result = &item->results[i];
        bool forgiven = result->suspended &&
                        (result->check.wrong == 0 || may_be_outlier(item->data, &result->check));
        result->suspended = false;
        any_forgiven |= forgiven;
        if (forgiven)
            *result = (struct case_result){.failure = outcome_of(STATUS_OK, STAGE_NONE, "")};
    }
    /* Times count only if they were taken side by side. */
    for (size_t i = 0; i < battery->setup.task->count && any_forgiven && item->kind == KIND_TIMED;
         i++)
        if (case_is_passed(&item->results[i]))
            item->results[i].runs = 0;
}

static size_t count_outputs(const struct workload *workload)
{
    size_t count = 0;
    for (size_t i = 0; i < workload->count; i++)
        if (workload->operands[i].is_buffer && workload->operands[i].access == ACCESS_OUT)
            count += workload->operands[i].count;
    return count;
}

/* A reference may leave a border unwritten at every size. But if it writes as many elements as at
 * the tuned size into outputs of another length, it has that size built in. */
static bool misses_outputs(const struct test_data *data, const struct test_data *searched)
{
    if (!data->census.unwritten || !searched->census.unwritten)
        return data->census.unwritten > 0;
    size_t count = count_outputs(&data->workload), tuned = count_outputs(&searched->workload);
    return count != tuned && count - data->census.unwritten == tuned - searched->census.unwritten;
}

bool battery_weigh_reference(struct battery *battery, struct battery_case *item)
{
    const struct test_data *data = item->data, *searched = battery->setup.data;
    enum input_style style = item->variation.style;
    bool ends_domain =
        item->kind == KIND_SIZE &&
        (data->has_fallback_reference || battery_is_uncharted(battery, item->variation.size));
    bool failed = data->state != TEST_DATA_READY || (ends_domain && misses_outputs(data, searched));
    /* What is finite beside an overflow may be spoilt by it too. */
    bool overflowed =
        data->census.not_finite && !style_repeats(style) && !style_is_not_finite(style) &&
        !(style == STYLE_PLAIN && !item->variation.other_scalars && searched->census.not_finite);
    if (!failed && !overflowed) {
        item->reference_s = data->reference_s;
        return true;
    }
    battery->dropped++;
    bool was_too_slow = data->state == TEST_DATA_BROKEN && data->failure.status == STATUS_TIMEOUT;
    for (size_t i = 0; i < battery->setup.task->count && failed && ends_domain && !was_too_slow;
         i++)
        ARRAY_PUSH(battery->records[i].sizes.outside, item->variation.size);
    return false;
}

/* A user's variant may keep to some sizes. A model's may only if the one that it came from does. */
static bool may_refuse(const struct battery *battery, size_t finalist, struct config size)
{
    const struct variant *ancestor = battery->setup.finalists[finalist].form.variant->ancestor;
    struct config tuned = battery->setup.data->variation.size;
    for (size_t i = 0; ancestor && i < ancestor->constraint_count; i++)
        if (variant_constraint_names_size(ancestor, i, size.count))
            return true;
    for (size_t i = 0; i < size.count; i++) /* a launch that fails is no silent error */
        if (size_can_vary(battery->setup.data->problem, tuned, i) &&
            extent_of(size, i) > LONGEST_GRID_SIDE && extent_of(size, i) > extent_of(tuned, i))
            return true;
    return !ancestor;
}

static bool has_refused(const struct case_result *result)
{
    return result->ruled_out || result->failure.status == STATUS_RESOURCE_LIMIT ||
           result->failure.status == STATUS_LAUNCH_ERROR;
}

static void weigh_refusal(struct battery *battery, size_t finalist, const struct battery_case *item,
                          bool is_in_domain)
{
    const struct case_result *result = &item->results[finalist];
    const struct entry_form *form = &battery->setup.finalists[finalist].form;
    struct config size = item->variation.size;
    if (is_in_domain && !may_refuse(battery, finalist, size))
        reject(battery, finalist, &item->variation,
               outcome_of(
                   STATUS_LAUNCH_ERROR, STAGE_PLAN,
                   arena_printf(&battery->arena, "it must run at every size in the domain, but %s",
                                result->ruled_out
                                    ? "its constraints or its launch shape rule this size out"
                                    : result->failure.message)));
    else if (variant_admits(form->variant, size, &form->device->limits, form->config))
        ARRAY_PUSH(battery->records[finalist].sizes.outside, size);
}

static bool is_no_worse(const struct case_result *result, const struct case_result *baseline)
{
    if (!baseline->by_values)
        return true;
    size_t most = baseline->check.wrong ? 2 * baseline->check.wrong + 8 : 0;
    return result->by_values && result->check.wrong <= most;
}

static void note_pass(struct battery *battery, size_t finalist, const struct battery_case *item)
{
    struct record *record = &battery->records[finalist];
    struct config size = item->variation.size;
    record->cases += item->data != battery->setup.data;
    record->other_sizes += !config_equal(size, record->sizes.passed.items[0]);
    record->truncations += item->results[finalist].check.truncates;
    if (!tried_sizes_passed(&record->sizes, size))
        ARRAY_PUSH(record->sizes.passed, size);
}

static void reject_for(struct battery *battery, size_t finalist, const struct battery_case *item,
                       bool is_uncharted)
{
    struct outcome failure = item->results[finalist].failure;
    if (is_uncharted && failure.status != STATUS_INFRASTRUCTURE)
        failure.message = arena_printf(&battery->arena,
                                       "%s; if such a size never occurs, rule it out in "
                                       "\"size_constraints\"",
                                       failure.message);
    reject(battery, finalist, &item->variation, failure);
}

/* A user's variant may ask for more alignment than malloc gives. A model's may only if the baseline
 * does. No variant may keep state between calls, unless the baseline does. */
static void weigh_habit(struct battery *battery, const struct battery_case *item)
{
    bool is_sequel = item->kind == KIND_SEQUEL;
    int32_t baseline = battery->setup.task->baseline;
    bool is_shared = battery_has_baseline(battery) && (!case_is_passed(&item->results[baseline]) ||
                                                       battery->records[baseline].keeps_state);
    bool has_failure = false;
    for (size_t i = 0; i < battery->setup.task->count; i++) {
        struct outcome failure = item->results[i].failure;
        struct record *record = &battery->records[i];
        if (!finalist_is_in(battery, i) || failure.status == STATUS_OK ||
            has_refused(&item->results[i]))
            continue;
        has_failure = true;
        bool may = is_shared || (!is_sequel && !battery->setup.finalists[i].form.variant->ancestor);
        if (may && failure.status != STATUS_INFRASTRUCTURE) {
            record->keeps_state |= is_sequel;
            record->needs_alignment |= !is_sequel;
            continue;
        }
        failure.message = arena_printf(&battery->arena, "%s, %s",
                                       is_sequel ? "after calls at other sizes"
                                                 : "on buffers that are aligned to only 16 bytes",
                                       failure.message);
        reject(battery, i, &item->variation, failure);
    }
    /* The failure may have ended the process, and with it what the others had kept. */
    if (is_sequel && has_failure && battery_any_finalist(battery))
        battery_add_sequels(battery);
}

void battery_weigh_case(struct battery *battery, const struct battery_case *item)
{
    if (item->kind == KIND_SEQUEL || item->kind == KIND_MISALIGNED) {
        weigh_habit(battery, item);
        return;
    }
    const struct case_result *baseline = baseline_result(battery, item);
    const struct variation *variation = &item->variation;
    bool is_uncharted = item->kind == KIND_SIZE && battery_is_uncharted(battery, variation->size);
    /* With no baseline to go by, any finalist that is right shows that the case can be passed. */
    bool has_baseline = battery_has_baseline(battery), is_proven = false;
    for (size_t i = 0; i < battery->setup.task->count; i++)
        is_proven |= (!has_baseline || (int64_t)i == battery->setup.task->baseline) &&
                     case_is_passed(&item->results[i]);
    bool baseline_failed =
        baseline && baseline->failure.status != STATUS_OK && !has_refused(baseline);
    bool ends_domain = !is_proven && (is_uncharted || (baseline_failed && variation->larger &&
                                                       baseline->failure.status == STATUS_TIMEOUT));
    bool is_extreme = battery_exceeds_fills(battery, variation);
    bool is_huge = variation->style == STYLE_HUGE;
    bool is_optional = (style_is_not_finite(variation->style) || is_extreme || is_huge) &&
                       !(baseline && is_proven);
    if (baseline)
        battery_note_slow_failure(battery, item, &baseline->failure, battery->setup.task->backend);
    for (size_t i = 0; i < battery->setup.task->count; i++) {
        const struct case_result *result = &item->results[i];
        struct record *record = &battery->records[i];
        if (!finalist_is_in(battery, i))
            continue;
        record->missed_baseline_fault |=
            baseline_failed && !ends_domain && !is_optional && !case_is_passed(result);
        if (case_is_passed(result))
            note_pass(battery, i, item);
        else if (item->kind == KIND_TIMED || result->failure.status == STATUS_INFRASTRUCTURE)
            reject_for(battery, i, item, false);
        else if (has_refused(result))
            weigh_refusal(battery, i, item, baseline ? is_proven : !ends_domain);
        else if (ends_domain)
            ARRAY_PUSH(record->sizes.outside, variation->size);
        else if (is_optional && is_extreme)
            record->mishandles_extremes = true;
        else if (is_optional && is_huge)
            record->mishandles_huge = true;
        else if (is_optional)
            record->mishandles_not_finite = true;
        else if (baseline_failed && is_no_worse(result, baseline))
            share_fault(battery, i, variation, result->failure.message);
        else
            reject_for(battery, i, item, is_uncharted);
    }
}

void battery_weigh_faults(struct battery *battery, const struct variation *variation,
                          const char *const *faults)
{
    bool is_shared = battery_has_baseline(battery) && faults[battery->setup.task->baseline];
    for (size_t i = 0; i < battery->setup.task->count; i++) {
        if (faults[i] && is_shared)
            share_fault(battery, i, variation, faults[i]);
        else if (faults[i])
            reject(battery, i, variation, wrong(faults[i]));
    }
}

static void weigh_truncation(struct battery *battery)
{
    const char **faults = arena_new(&battery->arena, battery->setup.task->count, sizeof *faults);
    for (size_t i = 0; i < battery->setup.task->count; i++)
        if (battery->records[i].truncations >= TRUNCATIONS_TO_BLAME)
            faults[i] = "in every case: it rounds its outputs toward zero, where the reference "
                        "rounds them to nearest";
    battery_weigh_faults(battery, NULL, faults);
}

/* A faulty kernel wins only for want of a sound one. */
static void prefer_sound_finalists(struct battery *battery)
{
    const struct battery_setup *setup = &battery->setup;
    double sound_cost = INFINITY;
    for (size_t i = 0; i < setup->task->count; i++)
        if (finalist_is_in(battery, i) && !battery->records[i].missed_baseline_fault)
            sound_cost = fmin(sound_cost, outcome_cost(&setup->outcomes[i]));
    for (size_t i = 0; i < setup->task->count && isfinite(sound_cost); i++) {
        bool stays_for_comparison = (int64_t)i == setup->task->baseline &&
                                    outcome_cost(&setup->outcomes[i]) > clearly_slower * sound_cost;
        if (battery->records[i].shared_fault && !stays_for_comparison)
            reject(battery, i, NULL, wrong(battery->records[i].shared_fault));
    }
}

/* If the baseline beats the limit too, or is missing, the declared `work` is doubted instead. */
static void apply_physical_limit(struct battery *battery)
{
    const struct battery_setup *setup = &battery->setup;
    double limit_ms =
        physical_limit_ms(&setup->data->workload, &setup->placement->devices[setup->task->backend]);
    bool trusted =
        setup->task->baseline >= 0 && setup->outcomes[setup->task->baseline].time_ms >= limit_ms;
    for (size_t i = 0; i < setup->task->count; i++) {
        if (!(setup->outcomes[i].time_ms < limit_ms))
            continue;
        if (!trusted) {
            text_add(&battery->remarks, "no device could do the declared \"work\" in the measured "
                                        "time; is it overstated?\n");
            return;
        }
        reject(battery, i, &battery->timed.variation,
               wrong(arena_printf(
                   &battery->arena,
                   "it took %s, but the device needs at least %s for the declared \"work\"",
                   duration_format(setup->outcomes[i].time_ms / 1e3).text,
                   duration_format(limit_ms / 1e3).text)));
    }
}

static void record_coverage(struct battery *battery, size_t finalist)
{
    struct arena *arena = &battery->arena;
    struct outcome *outcome = &battery->setup.outcomes[finalist];
    const struct record *record = &battery->records[finalist];
    struct coverage *coverage = &outcome->coverage;
    outcome->evidence =
        battery->setup.task->has_fallback_reference ? EVIDENCE_BASELINE : EVIDENCE_BATTERY;
    /* A captured problem's sizes differ only in the number of their launch, which is no extent. */
    bool is_captured = battery->setup.data->problem->capture != NULL;
    *coverage = (struct coverage){
        BATTERY_VERSION, is_captured ? "" : tried_sizes_varied(arena, &record->sizes),
        is_captured ? "" : tried_sizes_domain(arena, &record->sizes), "", battery->limits};
    if (record->shared_fault)
        coverage_add_doubt(arena, outcome,
                           arena_printf(arena, "%s wrong %s",
                                        (int64_t)finalist == battery->setup.task->baseline
                                            ? "the baseline is itself"
                                            : "like the baseline, it is",
                                        record->shared_fault));
    if (*battery->doubts)
        coverage_add_doubt(arena, outcome, battery->doubts);
    if (record->mishandles_not_finite)
        coverage_add_line(arena, &coverage->limits,
                          "on inputs that are NaN or infinite it differs from the reference, as "
                          "the baseline does");
    if (record->keeps_state)
        coverage_add_line(arena, &coverage->limits,
                          "it is wrong after calls at other sizes, as the baseline is; call it at "
                          "one size in a process");
    if (record->needs_alignment)
        coverage_add_line(arena, &coverage->limits,
                          "it fails on buffers that are aligned to only 16 bytes, as malloc's are; "
                          "align them to 64");
    if (record->mishandles_huge)
        coverage_add_line(
            arena, &coverage->limits,
            "on inputs near 1e12 it differs from the reference, as the baseline does");
    if (record->mishandles_extremes)
        coverage_add_line(arena, &coverage->limits,
                          "on inputs far outside their normal fill it differs from the reference, "
                          "as the baseline does");
    /* A sanitizer does not see into Python's process. */
    bool sanitized =
        record->sanitized && !battery->setup.finalists[finalist].build->reply.binary.is_python;
    const char *sizes = record->other_sizes
                            ? arena_printf(arena, "%zu at other sizes", record->other_sizes)
                            : "none at another size";
    if (is_captured)
        sizes = arena_printf(arena, "%zu from other launches, %zu with changed values",
                             record->other_sizes, record->cases - record->other_sizes);
    outcome->message = arena_printf(arena, "%zu unseen case%s (%s)%s", record->cases,
                                    record->cases == 1 ? "" : "s", sizes,
                                    sanitized ? text_string(&battery->tools_passed) : "");
    if (battery->dropped)
        outcome->message = arena_printf(arena, "%s; the reference failed or overflowed on %zu more",
                                        outcome->message, battery->dropped);
}

void battery_conclude(struct battery *battery)
{
    const struct task *task = battery->setup.task;
    if (task->count == 0)
        return;
    apply_physical_limit(battery);
    weigh_truncation(battery);
    const char *fault = task->baseline >= 0 ? battery->records[task->baseline].shared_fault : NULL;
    if (fault)
        text_printf(&battery->remarks, "the baseline is itself wrong %.*s\n",
                    (int)strcspn(fault, "\n"), fault);
    prefer_sound_finalists(battery);
    for (size_t i = 0; i < task->count; i++)
        if (finalist_is_in(battery, i))
            record_coverage(battery, i);
}
