#include <math.h>

#include "worker/data/sensitivity.h"
#include "worker/validate/audit.h"
#include "worker/validate/private.h"

enum { MOST_SLOW_FAILURES = 4 };

static const double bytes_ahead = 1e9; /* of test data that is made before its turn */

static void acquire(struct battery *battery, struct battery_case *item)
{
    const struct battery_setup *setup = &battery->setup;
    const struct test_data *searched = setup->data;
    struct test_data *data =
        test_data_acquire(setup->data_store, searched->problem, setup->task, item->variation);
    item->data = data;
    battery->acquired_bytes += data == searched ? 0 : test_data_bytes(data);
    if (item->variation.origin && !data->searched_scales)
        data->searched_scales = arena_copy(&data->arena, battery->origin_scales,
                                           searched->workload.count, sizeof *searched->scales);
    /* Asking for an executable orders its build, in a language that compiles for each case. */
    struct executable unused;
    for (size_t i = 0; i < setup->task->count && item->kind != KIND_AUDIT && !setup->is_rehearsal;
         i++)
        if (finalist_is_in(battery, i) && data->state != TEST_DATA_BROKEN)
            executable_for_data(&setup->finalists[i], data, &unused);
}

static void release(struct battery *battery, struct battery_case *item)
{
    if (item->data)
        test_data_release(battery->setup.data_store, item->data);
    item->data = NULL;
}

static void acquire_ahead(struct battery *battery)
{
    double bytes = 0;
    for (size_t i = battery->next; i < battery->cases.count && bytes < bytes_ahead; i++) {
        struct battery_case *item = battery->cases.items[i];
        if (i >= battery->acquired) {
            acquire(battery, item);
            battery->acquired = i + 1;
        }
        bytes += (double)test_data_bytes(item->data);
    }
}

/* The reference keeps the executor that is open already. The finalists get the standby's, or else a
 * fresh one. */
static void open_executors(struct battery *battery)
{
    struct battery_setup *setup = &battery->setup;
    enum backend own = setup->task->backend;
    bool uses_standby =
        setup->standby->finalists && standby_fits(battery_device(battery), setup->data);
    battery->owns_references = !uses_standby;
    battery->references =
        uses_standby ? setup->supervisor : supervisor_create(setup->placement, setup->children);
    if (setup->reference) {
        enum backend backend = setup->reference->backend;
        const struct device_info *device = &setup->placement->devices[backend];
        battery->takes_turns = backend == own && device->is_exclusive;
        if (!uses_standby)
            supervisor_hand_over(setup->supervisor, battery->references, backend);
        /* A GPU's kernels cannot have damaged their process, but a CPU's may have. */
        if (!device->is_gpu && setup->task->count)
            supervisor_renew(battery->references, backend);
    }
    if (uses_standby) {
        supervisor_drop_buffers(setup->supervisor, own);
        setup->supervisor = setup->standby->finalists;
        return;
    }
    if (battery->takes_turns)
        supervisor_lend(setup->supervisor, own);
    else if (setup->task->count)
        supervisor_renew(setup->supervisor, own);
}

struct battery *battery_create(struct battery_setup setup)
{
    struct battery *battery = memory_new(1, sizeof *battery);
    battery->setup = setup;
    battery->records = arena_new(&battery->arena, setup.task->count, sizeof *battery->records);
    for (size_t i = 0; i < setup.task->count; i++)
        ARRAY_PUSH(battery->records[i].sizes.passed, setup.data->variation.size);
    setup.data->is_rehearsed = true;
    battery_set_origin(battery);
    if (setup.is_rehearsal)
        battery->references = setup.supervisor;
    else
        open_executors(battery);
    struct audit audit = audit_outputs(&battery->arena, setup.data);
    battery->doubts = audit.doubts;
    battery->limits = audit.limits;
    if (setup.task->count == 0) {
        battery->step = STEP_STYLES;
        battery_add_audit(battery);
        return battery;
    }
    battery_add_sizes(battery);
    acquire_ahead(battery);
    battery->timed = battery_case_of(battery, KIND_TIMED, battery_timed_variation(battery));
    battery->timed.wants_sensitivity = setup.data->needs_sensitivity;
    acquire(battery, &battery->timed);
    return battery;
}

void battery_free(struct battery *battery)
{
    if (!battery)
        return;
    battery_close_sanitizers(battery);
    if (battery->executing)
        supervisor_abort(battery->setup.supervisor);
    if (battery->owns_references)
        supervisor_free(battery->references);
    else if (battery->reference_run)
        supervisor_abort(battery->references);
    reference_run_free(battery->reference_run);
    output_checker_free(battery->checker);
    for (size_t i = 0; i < battery->cases.count; i++)
        release(battery, battery->cases.items[i]);
    release(battery, &battery->timed);
    free(battery->cases.items);
    for (size_t i = 0; i < battery->guests.count; i++)
        compiled_config_release(battery->guests.items[i]);
    free(battery->guests.items);
    for (size_t i = 0; i < battery->setup.task->count; i++)
        tried_sizes_free(&battery->records[i].sizes);
    text_free(&battery->remarks);
    text_free(&battery->tools_passed);
    arena_free(&battery->arena);
    free(battery);
}

/* More cases could change nothing once only a baseline with a known fault is left. */
static bool is_decided(const struct battery *battery)
{
    for (size_t i = 0; i < battery->setup.task->count; i++)
        if (finalist_is_in(battery, i) &&
            !((int64_t)i == battery->setup.task->baseline && battery->records[i].shared_fault))
            return false;
    return battery->setup.task->count > 0;
}

/* After several hangs or lost contexts at awkward sizes, the rest of those are left out. */
static bool is_skipped(const struct battery *battery, const struct battery_case *item)
{
    return is_decided(battery) || (item->awkward && battery->slow_failures >= MOST_SLOW_FAILURES);
}

static bool needs_reference(struct battery_case *item)
{
    if (!item->data || item->data->state != TEST_DATA_READY)
        return item->data && item->data->state == TEST_DATA_AWAITS_REFERENCE;
    item->wants_sensitivity &= sensitivity_is_measurable(item->data);
    return item->wants_sensitivity;
}

static bool start_reference(struct battery *battery)
{
    const struct battery_setup *setup = &battery->setup;
    bool is_device_taken =
        battery->executing || (battery->step == STEP_SANITIZERS && battery->tools_assigned);
    if (battery->reference_run || (battery->takes_turns && is_device_taken))
        return false;
    struct battery_case *item = NULL;
    bool filling = false;
    for (size_t i = battery->next; i < battery->acquired && !item; i++) {
        struct battery_case *next = battery->cases.items[i];
        filling |= next->data->state == TEST_DATA_FILLING;
        item = !is_skipped(battery, next) && needs_reference(next) ? next : NULL;
    }
    /* The timed case is the longest, so it fills a wait unless a shorter one is about to come. */
    if (!item && !filling && battery_any_finalist(battery) && needs_reference(&battery->timed))
        item = &battery->timed;
    if (!item)
        return false;
    if (battery->takes_turns)
        supervisor_lend(setup->supervisor, setup->task->backend);
    struct reference_setup reference = {setup->settings, setup->data_store, battery->references,
                                        setup->task, setup->reference};
    /* Other values may send it into a loop, and a larger size may be far more work than it seems.
     */
    double tuned_s = setup->data->reference_s;
    double timeout_s =
        item->kind == KIND_SIZE && item->variation.larger ? 2 + 3 * tuned_s : 5 + 20 * tuned_s;
    battery->referenced = item;
    battery->reference_run = item->data->state == TEST_DATA_READY
                                 ? reference_run_sensitivity(reference, item->data)
                                 : reference_run_expected(reference, item->data, timeout_s);
    return true;
}

bool battery_make_run(struct battery *battery, struct battery_case *item, enum execution_kind kind,
                      const bool *wanted, struct validation_run *validation)
{
    const struct battery_setup *setup = &battery->setup;
    const struct task *task = setup->task;
    struct executable executable;
    for (size_t i = 0; i < task->count; i++)
        if (wanted[i] &&
            executable_for_data(&setup->finalists[i], item->data, &executable) == FIT_PENDING)
            return false;
    *validation = (struct validation_run){
        .item = item,
        .execution = {.kind = kind,
                      .workload = item->data->workload,
                      .cache_policy = task->cache_policy,
                      .objective = task->objective,
                      .timeout_s = setup->settings->timeout_s,
                      .allowance_s = task->allowance_s,
                      .seed = task->id,
                      .bare = kind == EXECUTE_EXPOSED,
                      .misaligned = item->kind == KIND_MISALIGNED,
                      .keeps_code = item->kind == KIND_SEQUEL,
                      .shift = kind == EXECUTE_PROBE ? (uint32_t)battery->next + 1 : 0,
                      .candidates = arena_new(&battery->arena, task->count + 1, sizeof executable)},
        .finalists = arena_new(&battery->arena, task->count, sizeof(size_t)),
        .results = arena_new(&battery->arena, task->count + 1, sizeof(struct outcome))};
    for (size_t i = 0; i < task->count; i++) {
        if (!wanted[i])
            continue;
        if (kind == EXECUTE_CONFIRM) {
            executable = compiled_config_executable(&setup->finalists[i]);
        } else if (executable_for_data(&setup->finalists[i], item->data, &executable) !=
                   FIT_READY) {
            item->results[i].ruled_out = true;
            continue;
        }
        validation->finalists[validation->execution.count] = i;
        validation->execution.candidates[validation->execution.count++] = executable;
    }
    return true;
}

/* Marks the finalists that are still in, and have run so many times on the case without failing. */
static bool mark_due(const struct battery *battery, const struct battery_case *item, int runs,
                     bool *wanted)
{
    bool any = false;
    for (size_t i = 0; i < battery->setup.task->count; i++) {
        const struct case_result *result = &item->results[i];
        wanted[i] = finalist_is_in(battery, i) && result->runs == runs && !result->ruled_out &&
                    result->failure.status == STATUS_OK &&
                    !(item->kind == KIND_SEQUEL && battery->records[i].keeps_state);
        any |= wanted[i];
    }
    return any;
}

static void start_run(struct battery *battery)
{
    const struct battery_setup *setup = &battery->setup;
    struct validation_run *validation = &battery->validation;
    const struct test_data *data = validation->item->data;
    bool is_timed = validation->execution.kind == EXECUTE_CONFIRM;
    if (battery->takes_turns)
        supervisor_lend(battery->references, setup->task->backend);
    output_checker_free(battery->checker);
    battery->checker = output_checker_create(data, setup->task->count + 1);
    if (is_timed) {
        compilers_pause(setup->compilers, !battery_device(battery)->is_gpu);
        battery_enter_vendor(battery);
    }
    const struct test_data *decoy = is_timed ? setup->data : data;
    supervisor_start(setup->supervisor,
                     (struct commission){.backend = setup->task->backend,
                                         .execution = &validation->execution,
                                         .files = {data->files[0], decoy->files[0]},
                                         .take_output = output_checker_take,
                                         .context = battery->checker});
    battery->executing = true;
}

enum progress { WAITS, GOES_ON, IS_COMPLETE };

/* Where the domain may end, the baseline goes first, and the others run only if it is right. A CPU
 * has no sanitizer, so there each size runs a second time, with fences for guard bands. */
static enum progress run_finalists(struct battery *battery, struct battery_case *item)
{
    const struct task *task = battery->setup.task;
    if (battery->setup.is_rehearsal) {
        item->results->runs = 1;
        return IS_COMPLETE;
    }
    bool *wanted = arena_new(&battery->arena, task->count, sizeof *wanted);
    bool fenced = !mark_due(battery, item, 0, wanted), scouts = false;
    if (fenced && !(item->kind == KIND_SIZE && task->backend == BACKEND_CPU && !item->is_longest &&
                    mark_due(battery, item, 1, wanted)))
        return IS_COMPLETE;
    if (item->kind == KIND_SIZE && battery_has_baseline(battery) &&
        battery_is_uncharted(battery, item->variation.size)) {
        if (item->results[task->baseline].failure.status != STATUS_OK)
            return IS_COMPLETE;
        scouts = !fenced && wanted[task->baseline];
    }
    for (size_t i = 0; i < task->count && scouts; i++)
        wanted[i] = (int64_t)i == task->baseline;
    if (!battery_make_run(battery, item, item->kind == KIND_TIMED ? EXECUTE_CONFIRM : EXECUTE_PROBE,
                          wanted, &battery->validation))
        return WAITS;
    struct execution *execution = &battery->validation.execution;
    execution->bare = fenced;
    if (scouts)
        execution->timeout_s =
            fmin(execution->timeout_s, 5 + 20 * battery->setup.data->reference_s);
    if (execution->count)
        start_run(battery);
    return GOES_ON;
}

/* An exclusive device is dear to switch, so the references of all known cases run first. */
static bool references_come_first(const struct battery *battery)
{
    bool due = battery->reference_run != NULL;
    for (size_t i = battery->next; i < battery->acquired; i++)
        due |= battery->cases.items[i]->data->state < TEST_DATA_READY &&
               !is_skipped(battery, battery->cases.items[i]);
    return battery->takes_turns && due;
}

static void audit_case(struct battery *battery, const struct battery_case *item)
{
    const struct test_data *base = battery->audit_base->data;
    if (item != battery->audit_base && base->state == TEST_DATA_READY &&
        item->data->state == TEST_DATA_READY && audit_is_ignored(base, item->data))
        coverage_add_line(
            &battery->arena, &battery->limits,
            arena_printf(&battery->arena,
                         "the reference ignores %s: other values there give the same output",
                         base->workload.operands[item->variation.altered - 1].name));
}

static enum progress run_case(struct battery *battery, struct battery_case *item)
{
    if (battery->referenced == item)
        return WAITS;
    if (is_skipped(battery, item))
        return IS_COMPLETE;
    if (item->data->state < TEST_DATA_READY || needs_reference(item) ||
        references_come_first(battery))
        return WAITS;
    if (item->kind == KIND_AUDIT) {
        audit_case(battery, item);
        return IS_COMPLETE;
    }
    if (item->variation.style == STYLE_HUGE &&
        !audit_only_scales(battery->audit_base->data, item->data))
        return IS_COMPLETE;
    if (!battery_weigh_reference(battery, item)) {
        battery_add_retry(battery, item);
        return IS_COMPLETE;
    }
    /* A sequel has to run for the sake of those after it. */
    bool shares =
        !battery->setup.is_rehearsal && battery_shares(battery) && item->kind != KIND_SEQUEL;
    if (shares)
        battery_recall_passes(battery, item);
    enum progress progress = run_finalists(battery, item);
    if (progress == IS_COMPLETE) {
        if (shares)
            battery_keep_passes(battery, item);
        battery_weigh_case(battery, item);
        battery_offer_to_sanitizers(battery, item);
    }
    return progress;
}

/* No reference runs meanwhile, since it would disturb the timing. */
static enum progress time_finalists(struct battery *battery)
{
    struct battery_case *item = &battery->timed;
    if (battery->reference_run)
        return WAITS;
    if (!battery_any_finalist(battery))
        return IS_COMPLETE;
    if (item->data->state < TEST_DATA_READY || needs_reference(item))
        return WAITS;
    if (item->variation.seed && !battery_weigh_reference(battery, item)) {
        release(battery, item);
        *item = battery_case_of(battery, KIND_TIMED, battery->setup.data->variation);
        acquire(battery, item);
    }
    enum progress progress = run_finalists(battery, item);
    if (progress == IS_COMPLETE)
        battery_weigh_case(battery, item);
    return progress;
}

static void add_remarks(struct battery *battery, const char *lines)
{
    if (lines && *lines)
        text_printf(&battery->remarks, "%s\n", lines);
}

static void begin_next_step(struct battery *battery)
{
    battery->step = battery->setup.task->count ? battery->step + 1 : STEP_OVER;
    if (battery->step == STEP_MORE_SIZES && !is_decided(battery)) {
        battery_add_more_sizes(battery);
    } else if (battery->step == STEP_STYLES && !is_decided(battery)) {
        battery_add_styles(battery);
        battery_add_audit(battery);
    } else if (battery->step == STEP_HABITS && !is_decided(battery)) {
        compilers_pause(battery->setup.compilers, false);
        battery_add_habits(battery);
    } else if (battery->step == STEP_OVER && !battery->setup.is_rehearsal) {
        add_remarks(battery, battery->doubts);
        add_remarks(battery, battery->limits);
        battery_conclude(battery);
        battery_note_gaps(battery);
    }
}

/* Starts the finalists' next execution, or moves on. Returns false if it has to wait. */
static bool take_step(struct battery *battery)
{
    enum progress progress = IS_COMPLETE;
    if (battery->executing)
        return false;
    acquire_ahead(battery);
    if (battery->next < battery->cases.count) {
        struct battery_case *item = battery->cases.items[battery->next];
        progress = run_case(battery, item);
        if (progress == IS_COMPLETE && !item->is_kept)
            release(battery, item);
        battery->next += progress == IS_COMPLETE;
        return progress != WAITS;
    }
    if (battery->step == STEP_SANITIZERS)
        progress = battery_finish_sanitizers(battery) ? IS_COMPLETE : WAITS;
    else if (battery->step == STEP_TIMING)
        progress = time_finalists(battery);
    if (progress == IS_COMPLETE)
        begin_next_step(battery);
    return progress != WAITS;
}

static enum execution_state lose_device(struct battery *battery, const char *cause)
{
    text_resize(&battery->remarks, 0);
    text_add(&battery->remarks, cause);
    return EXECUTION_DEVICE_LOST;
}

static enum execution_state collect_reference(struct battery *battery)
{
    struct battery_case *item = battery->referenced;
    enum execution_state state = reference_run_advance(battery->reference_run);
    if (state == EXECUTION_DEVICE_LOST)
        return lose_device(battery, reference_run_trouble(battery->reference_run));
    if (state == EXECUTION_DONE) {
        reference_run_free(battery->reference_run);
        battery->reference_run = NULL;
        battery->referenced = NULL;
        if (item->data->has_sensitivity)
            battery_weigh_sensitivity(battery, item);
        else if (item->data->state == TEST_DATA_BROKEN)
            battery_note_slow_failure(battery, item, &item->data->failure,
                                      battery->setup.reference->backend);
    }
    return state;
}

static enum execution_state collect_finalists(struct battery *battery)
{
    struct outcome *results = battery->validation.results;
    enum execution_state state =
        supervisor_advance(battery->setup.supervisor, &battery->arena, results);
    if (state == EXECUTION_DEVICE_LOST)
        return lose_device(battery, results[0].message);
    if (state == EXECUTION_DONE) {
        battery->executing = false;
        battery_weigh_run(battery);
    }
    return state;
}

enum execution_state battery_advance(struct battery *battery)
{
    while (battery->step != STEP_OVER) {
        battery_advance_sanitizers(battery);
        enum execution_state reference =
            battery->reference_run ? collect_reference(battery) : EXECUTION_PENDING;
        enum execution_state finalists = battery->executing && reference != EXECUTION_DEVICE_LOST
                                             ? collect_finalists(battery)
                                             : EXECUTION_PENDING;
        if (reference == EXECUTION_DEVICE_LOST || finalists == EXECUTION_DEVICE_LOST)
            return EXECUTION_DEVICE_LOST;
        if (battery->is_held)
            return EXECUTION_PENDING;
        bool stepped = take_step(battery);
        if (battery->step != STEP_OVER && !start_reference(battery) && !stepped &&
            reference != EXECUTION_DONE)
            return EXECUTION_PENDING;
    }
    return EXECUTION_DONE;
}

void battery_watch(const struct battery *battery, struct waiter *waiter)
{
    supervisor_watch(battery->references, waiter);
    supervisor_watch(battery->setup.supervisor, waiter);
    for (size_t i = 0; i < battery->tools_assigned; i++)
        if (battery->sanitizers[i])
            sanitizer_watch(battery->sanitizers[i], waiter);
}

const char *battery_remarks(const struct battery *battery)
{
    return text_string(&battery->remarks);
}
