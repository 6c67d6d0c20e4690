#include "store/merge.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/map.h"
#include "base/random.h"
#include "store/merge_inputs.h"

enum { UNPLACED = -1 };

/* The arrays give each of the source's rows its row in the run. A row is copied only when another
 * needs it. */
struct merger {
    struct run *run;
    const struct run *source;
    const char *label;
    struct arena arena;
    int64_t *jobs, *problems, *devices, *studies;
    bool *grown;         /* by the source's study: it is new, or has brought a trial */
    struct map trials;   /* the keys of the run's trials */
    struct map rounds;   /* the source's numbers to the run's */
    uint32_t last_round; /* of the run */
    struct merge_summary summary;
};

static int64_t *unplaced_rows(struct arena *arena, size_t count)
{
    int64_t *rows = arena_new(arena, count, sizeof *rows);
    for (size_t i = 0; i < count; i++)
        rows[i] = UNPLACED;
    return rows;
}

static uint32_t place_job(struct merger *merger, uint32_t index)
{
    const struct job_row *job = &merger->source->jobs.items[index];
    int64_t *place = &merger->jobs[index];
    for (size_t i = 0; *place == UNPLACED && i < merger->run->jobs.count; i++) {
        const struct job_row *other = &merger->run->jobs.items[i];
        if (other->started == job->started && strcmp(other->command, job->command) == 0)
            *place = (int64_t)i;
    }
    if (*place == UNPLACED)
        *place = run_add_job(merger->run, job);
    return (uint32_t)*place;
}

static uint32_t place_problem(struct merger *merger, uint32_t index)
{
    if (merger->problems[index] == UNPLACED)
        merger->problems[index] =
            run_keep_problem(merger->run, &merger->source->problems.items[index]);
    return (uint32_t)merger->problems[index];
}

static uint32_t place_device(struct merger *merger, uint32_t index)
{
    if (merger->devices[index] == UNPLACED) {
        struct device_row device = merger->source->devices.items[index];
        device.job = place_job(merger, device.job);
        merger->devices[index] = run_add_device(merger->run, &device);
    }
    return (uint32_t)merger->devices[index];
}

static bool has_namesake(const struct run *run, const struct study_row *study)
{
    for (size_t i = 0; i < run->studies.count; i++) {
        const struct study_row *other = &run->studies.items[i];
        if (other->origin == study->origin && digest_equal(other->workload, study->workload) &&
            strcmp(other->device, study->device) == 0 &&
            strcmp(other->variant, study->variant) == 0)
            return true;
    }
    return false;
}

/* A later measured study replaces an earlier one, as its source is newer. Two recordings have no
 * such order, so the second gets a device name of its own. */
static void set_apart(struct merger *merger, struct study_row *study)
{
    const char *name = study->device;
    for (int copy = 1; has_namesake(merger->run, study); copy++)
        study->device = copy == 1
                            ? arena_printf(&merger->arena, "%s [%s]", name, merger->label)
                            : arena_printf(&merger->arena, "%s [%s %d]", name, merger->label, copy);
    if (study->device == name)
        return;
    struct hasher hasher = hasher_begin("namesake/1");
    hasher_digest(&hasher, "device class", study->device_class);
    hasher_string(&hasher, "device", study->device);
    study->device_class = hasher_end(&hasher);
    log_warning("the run has other results of %s at this size on %s, so these are kept as '%s'",
                merger->run->problems.items[study->problem].name, name, study->device);
}

static const struct trial_row *next_of_study(const struct run *run, size_t study, size_t *row)
{
    while (*row < run->trials.count && run->trials.items[*row].study != study)
        ++*row;
    return *row < run->trials.count ? &run->trials.items[(*row)++] : NULL;
}

static bool begin_alike(const struct merger *merger, size_t ours, size_t theirs)
{
    bool any_timed = false;
    for (size_t row = 0, source_row = 0;;) {
        const struct trial_row *a = next_of_study(merger->run, ours, &row);
        const struct trial_row *b = next_of_study(merger->source, theirs, &source_row);
        if (!a || !b)
            return any_timed;
        bool timed = a->outcome.status == STATUS_OK;
        if (a->phase != PHASE_SEARCH || a->outcome.status != b->outcome.status ||
            (timed && a->outcome.time_ms != b->outcome.time_ms) ||
            !config_equal(a->config, b->config))
            return false;
        any_timed |= timed;
    }
}

/* A tuner appends to its cache, so a later copy is the same table, grown. Gives its study in the
 * run, which may have been set apart; else UNPLACED. */
static int64_t find_other_copy(struct merger *merger, size_t index)
{
    const struct study_row *study = &merger->source->studies.items[index];
    const char *set_apart_name = arena_printf(&merger->arena, "%s [", study->device);
    for (size_t i = 0; study->origin == ORIGIN_IMPORTED && i < merger->run->studies.count; i++) {
        const struct study_row *other = &merger->run->studies.items[i];
        if (other->origin == study->origin && digest_equal(other->workload, study->workload) &&
            strcmp(other->variant, study->variant) == 0 &&
            strcmp(other->protocol, study->protocol) == 0 &&
            (strcmp(other->device, study->device) == 0 ||
             string_starts_with(other->device, set_apart_name)) &&
            begin_alike(merger, i, index))
            return (int64_t)i;
    }
    return UNPLACED;
}

static double last_opened(const struct run *run, size_t study)
{
    double latest = 0;
    for (size_t i = 0; i < run->openings.count; i++) {
        const struct opening_row *opening = &run->openings.items[i];
        if (opening->study == study && strcmp(opening->strategy, MERGE_STRATEGY) != 0)
            latest = fmax(latest, run->jobs.items[opening->job].started);
    }
    return latest;
}

static void merge_studies(struct merger *merger)
{
    struct run *run = merger->run;
    struct map known = {0}, editions = merge_inputs(run, merger->source);
    for (size_t i = 0; i < run->studies.count; i++)
        map_entry(&known, &run->studies.items[i].identity, sizeof(struct digest), NULL)->value = i;
    for (size_t i = 0; i < merger->source->studies.count; i++) {
        struct study_row study = merger->source->studies.items[i];
        merge_renumber_edition(&editions, merger->source, &study);
        size_t *row =
            &map_entry(&known, &study.identity, sizeof study.identity, &merger->grown[i])->value;
        int64_t copy = merger->grown[i] ? find_other_copy(merger, i) : UNPLACED;
        if (copy != UNPLACED) {
            *row = (size_t)copy;
            merger->grown[i] = false;
        } else if (merger->grown[i]) {
            study.problem = place_problem(merger, study.problem);
            if (study.origin != ORIGIN_MEASURED)
                set_apart(merger, &study);
            *row = run_add_study(run, &study);
            merger->summary.studies++;
        } else if (study.origin == ORIGIN_MEASURED &&
                   last_opened(merger->source, i) > last_opened(run, *row)) {
            study.problem = place_problem(merger, study.problem);
            run_renew_study(run, (uint32_t)*row, &study);
            merger->grown[i] = true;
            merger->summary.renewed++;
        }
        merger->studies[i] = (int64_t)*row;
        struct study_row *ours = &run->studies.items[*row];
        ours->outdated = fmax(ours->outdated, study.outdated);
        if (!digest_equal(study.compilation, (struct digest){0}))
            ours->compilation = study.compilation;
    }
    map_free(&editions);
    map_free(&known);
}

/* Returns true if the run lacks the trial, and notes that it has it from now on. A configuration
 * has one search trial and one crossing trial. Other trials repeat, and are told apart by when they
 * finished, since their ids and rounds may change. */
static bool claim_trial(struct merger *merger, const struct trial_row *trial)
{
    struct hasher hasher = hasher_begin("merge");
    hasher_integer(&hasher, "study", trial->study);
    hasher_digest(&hasher, "configuration", config_identity(trial->config));
    hasher_integer(&hasher, "phase", trial->phase);
    if (!trial_is_single(trial) || trial->outcome.status == STATUS_INFRASTRUCTURE)
        hasher_real(&hasher, "finished", trial->finished);
    else if (merger->run->studies.items[trial->study].origin == ORIGIN_MEASURED)
        hasher_integer(&hasher, "id",
                       (int64_t)trial->id); /* A retry under a higher limit has its own. */
    struct digest key = hasher_end(&hasher);
    bool added;
    map_entry(&merger->trials, &key, sizeof key, &added);
    return added;
}

static bool is_single_fault(const struct merger *merger, const struct trial_row *trial)
{
    return trial_is_single(trial) && outcome_is_fault(&trial->outcome) &&
           merger->run->studies.items[trial->study].origin == ORIGIN_MEASURED;
}

/* A wrong result or a crash is kept even beside another search trial of its configuration. Returns
 * true if the run lacks such a fault, and notes that it has it from now on. */
static bool claim_fault(struct merger *merger, const struct trial_row *trial)
{
    uint64_t key[] = {trial->study, trial->phase, digest_prefix(config_identity(trial->config))};
    bool added;
    map_entry(&merger->trials, key, sizeof key, &added);
    return added;
}

/* A trial's id covers its round, and its row if the fault was not its own. */
static void renumber(struct merger *merger, struct trial_row *trial)
{
    uint32_t round = trial->round;
    if (round) {
        bool added;
        size_t *number = &map_entry(&merger->rounds, &round, sizeof round, &added)->value;
        if (added)
            *number = ++merger->last_round;
        trial->round = (uint32_t)*number;
    }
    if (trial->round != round || trial->outcome.status == STATUS_INFRASTRUCTURE)
        trial->id = trial_identity(merger->run, trial);
}

static void merge_trials(struct merger *merger)
{
    struct run *run = merger->run;
    bool *shared = arena_new(&merger->arena, run->studies.count, sizeof *shared);
    for (size_t i = 0; i < merger->source->studies.count; i++)
        shared[merger->studies[i]] = true;
    for (size_t i = 0; i < run->trials.count; i++) {
        const struct trial_row *trial = &run->trials.items[i];
        merger->last_round = trial->round > merger->last_round ? trial->round : merger->last_round;
        if (shared[trial->study])
            claim_trial(merger, trial);
        if (shared[trial->study] && is_single_fault(merger, trial))
            claim_fault(merger, trial);
    }
    for (size_t i = 0; i < merger->source->trials.count; i++) {
        struct trial_row trial = merger->source->trials.items[i];
        uint32_t study = trial.study;
        trial.study = (uint32_t)merger->studies[study];
        /* An id covers its study's edition. This keeps what else sets it apart, such as a limit. */
        if (run->studies.items[trial.study].edition != merger->source->studies.items[study].edition)
            trial.id ^= trial_identity(merger->source, &merger->source->trials.items[i]) ^
                        trial_identity(run, &trial);
        bool is_new = claim_trial(merger, &trial);
        if (is_single_fault(merger, &trial) ? !claim_fault(merger, &trial) : !is_new) {
            merger->summary.known_trials++;
            continue;
        }
        if (!is_new) /* the other trial has its id */
            trial.id = random_mix(~trial.id);
        trial.device = place_device(merger, trial.device);
        renumber(merger, &trial);
        run_add_trial(run, &trial);
        merger->grown[study] = true;
        merger->summary.trials++;
    }
}

/* Openings decide which studies are current, so a study that brings nothing is not reopened. */
static void merge_history(struct merger *merger)
{
    const struct run *source = merger->source;
    for (size_t i = 0; i < source->openings.count; i++) {
        struct opening_row opening = source->openings.items[i];
        if (!merger->grown[opening.study])
            continue;
        opening.job = place_job(merger, opening.job);
        opening.study = (uint32_t)merger->studies[opening.study];
        run_add_opening(merger->run, &opening);
    }
    for (size_t i = 0; i < source->endings.count; i++) {
        struct ending_row ending = source->endings.items[i];
        if (!merger->grown[ending.study])
            continue;
        ending.job = place_job(merger, ending.job);
        ending.study = (uint32_t)merger->studies[ending.study];
        run_add_ending(merger->run, &ending);
    }
    for (size_t i = 0; i < source->checks.count; i++) {
        struct check_row check = source->checks.items[i];
        if (!merger->grown[check.study])
            continue;
        check.device = place_device(merger, check.device);
        check.study = (uint32_t)merger->studies[check.study];
        run_add_check(merger->run, &check);
    }
}

/* Copies the devices of a run that has no study, since no trial will bring them along. */
static void merge_lone_devices(struct merger *merger)
{
    for (uint32_t i = 0; i < merger->source->devices.count; i++) {
        const struct device_row *device = &merger->source->devices.items[i];
        bool known = false;
        for (size_t k = 0; k < merger->run->devices.count; k++) {
            const struct device_row *other = &merger->run->devices.items[k];
            known |= strcmp(other->info.name, device->info.name) == 0 &&
                     strcmp(other->host, device->host) == 0;
        }
        if (!known) {
            place_device(merger, i);
            merger->summary.lone_devices++;
        }
    }
}

/* Looks for an equal proposal among the run's first `count`. */
static int64_t find_proposal(const struct run *run, size_t count,
                             const struct proposal_row *proposal)
{
    for (size_t i = 0; i < count; i++) {
        const struct proposal_row *other = &run->proposals.items[i];
        if (other->lineage == proposal->lineage && strcmp(other->variant, proposal->variant) == 0 &&
            other->asked == proposal->asked)
            return (int64_t)i;
    }
    return UNPLACED;
}

static bool has_reply(const struct run *run, size_t count, const struct reply_row *reply)
{
    for (size_t i = 0; i < count; i++)
        if (run->replies.items[i].proposal == reply->proposal &&
            run->replies.items[i].received == reply->received)
            return true;
    return false;
}

/* Whether the source's exchange goes on from the run's. An end belongs to the reply that led to it,
 * so where the two were answered apart, the run keeps its own. */
static bool continues(struct exchange_record theirs, struct exchange_record ours)
{
    return !ours.attempt &&
           (!ours.reply || (theirs.reply && theirs.reply->received == ours.reply->received));
}

/* Gives each of the source's proposals its row in the run; UNPLACED if it has nothing to add. */
static const int64_t *place_proposals(struct merger *merger)
{
    const struct run *source = merger->source;
    struct run *run = merger->run;
    const struct exchange_record *ours = run_exchanges(&merger->arena, run);
    const struct exchange_record *theirs = run_exchanges(&merger->arena, source);
    int64_t *places = unplaced_rows(&merger->arena, source->proposals.count);
    for (size_t i = 0, known = run->proposals.count; i < source->proposals.count; i++) {
        struct proposal_row proposal = source->proposals.items[i];
        proposal.lineage = (uint32_t)merger->studies[proposal.lineage];
        int64_t place = find_proposal(run, known, &proposal);
        if (place == UNPLACED) {
            proposal.job = place_job(merger, proposal.job);
            places[i] = run_add_proposal(run, &proposal);
            merger->summary.exchange_rows++;
        } else if (continues(theirs[i], ours[place])) {
            places[i] = place;
        }
    }
    return places;
}

static void merge_exchanges(struct merger *merger)
{
    const struct run *source = merger->source;
    struct run *run = merger->run;
    const int64_t *places = place_proposals(merger);
    for (size_t i = 0, known = run->replies.count; i < source->replies.count; i++) {
        struct reply_row reply = source->replies.items[i];
        int64_t place = places[reply.proposal];
        reply.proposal = (uint32_t)place;
        if (place == UNPLACED || has_reply(run, known, &reply))
            continue;
        run_add_reply(run, &reply);
        merger->summary.exchange_rows++;
    }
    for (size_t i = 0; i < source->attempts.count; i++) {
        struct attempt_row attempt = source->attempts.items[i];
        int64_t place = places[attempt.proposal];
        attempt.proposal = (uint32_t)place;
        if (place == UNPLACED)
            continue;
        run_add_attempt(run, &attempt);
        merger->summary.exchange_rows++;
    }
}

/* Earlier confirmation rounds did not know of the other run's trials, so the place is marked: by
 * repeating each study's last opening, in order, which leaves the same studies current. */
static void mark_meeting(struct merger *merger, size_t first_opening)
{
    struct run *run = merger->run;
    size_t count = run->openings.count;
    size_t *last = arena_new(&merger->arena, run->studies.count, sizeof *last);
    for (size_t i = first_opening; i < count; i++)
        last[run->openings.items[i].study] = i;
    const char *command = arena_printf(&merger->arena, "lode import %s", merger->label);
    int64_t job = UNPLACED;
    for (size_t i = first_opening; i < count; i++) {
        struct opening_row opening = run->openings.items[i];
        if (last[opening.study] != i || run->studies.items[opening.study].origin != ORIGIN_MEASURED)
            continue;
        if (job == UNPLACED)
            job = run_add_job(run, &(struct job_row){command, LODE_VERSION, clock_unix(), 1});
        opening.job = (uint32_t)job;
        opening.strategy = MERGE_STRATEGY;
        run_add_opening(run, &opening);
    }
}

struct merge_summary run_merge(struct run *run, const struct run *source, const char *label)
{
    struct merger merger = {.run = run, .source = source, .label = label};
    merger.jobs = unplaced_rows(&merger.arena, source->jobs.count);
    merger.problems = unplaced_rows(&merger.arena, source->problems.count);
    merger.devices = unplaced_rows(&merger.arena, source->devices.count);
    merger.studies = unplaced_rows(&merger.arena, source->studies.count);
    merger.grown = arena_new(&merger.arena, source->studies.count, sizeof *merger.grown);
    size_t old_trials = run->trials.count, old_openings = run->openings.count;
    merge_studies(&merger);
    merge_trials(&merger);
    /* Trials may be from a revision of their problem that no study refers to any more. */
    for (uint32_t i = 0; i < source->problems.count && merger.summary.trials; i++)
        if (source->problems.items[i].snapshot.count)
            place_problem(&merger, i);
    merge_history(&merger);
    merge_exchanges(&merger);
    if (source->studies.count == 0)
        merge_lone_devices(&merger);
    if (old_trials)
        mark_meeting(&merger, old_openings);
    map_free(&merger.trials);
    map_free(&merger.rounds);
    arena_free(&merger.arena);
    return merger.summary;
}
