#include "store/run.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/secret/secret.h"
#include "core/load/rebase.h"
#include "core/load/repository/repository.h"
#include "core/problem/admission.h"
#include "store/merge.h"
#include "store/schema.h"

const char *const origin_names[ORIGIN_REPLAYED + 1] = {"measured", "imported", "replayed"};

struct run *run_create(void)
{
    return memory_new(1, sizeof(struct run));
}

void run_free(struct run *run)
{
    if (!run)
        return;
    for (size_t i = 0; i < TABLE_COUNT; i++)
        free(table_rows(run, &run_tables[i]).items);
    arena_free(&run->arena);
    free(run);
}

static uint32_t add_row(struct run *run, enum table_id id, const void *row)
{
    const struct table *table = &run_tables[id];
    /* The row may lie in the array that is about to move. */
    void *copy = memcpy(memory_new(1, table->row_size), row, table->row_size);
    row_own(&run->arena, table, memcpy(table_extend(run, table, 1), copy, table->row_size));
    free(copy);
    return (uint32_t)(table_rows(run, table).count - 1);
}

#define DEFINE_RUN_ADD(name, table)                                                                \
    uint32_t run_add_##name(struct run *run, const struct name##_row *row)                         \
    {                                                                                              \
        return add_row(run, table, row);                                                           \
    }

DEFINE_RUN_ADD(job, TABLE_JOBS)
DEFINE_RUN_ADD(problem, TABLE_PROBLEMS)
DEFINE_RUN_ADD(device, TABLE_DEVICES)
DEFINE_RUN_ADD(study, TABLE_STUDIES)
DEFINE_RUN_ADD(opening, TABLE_OPENINGS)
DEFINE_RUN_ADD(ending, TABLE_ENDINGS)
DEFINE_RUN_ADD(check, TABLE_CHECKS)
DEFINE_RUN_ADD(reply, TABLE_REPLIES)
DEFINE_RUN_ADD(attempt, TABLE_ATTEMPTS)
DEFINE_RUN_ADD(input, TABLE_INPUTS)

double attempt_row_cost(const struct attempt_row *row, struct measure measure)
{
    return outcome_cost(&(struct outcome){
        .time_ms = row->time_ms, .value = row->value, .maximised = measure.maximised});
}

uint32_t run_add_trial(struct run *run, const struct trial_row *row)
{
    struct arena arena = {0};
    struct trial_row clean = *row;
    clean.outcome.message = secret_redact_output(&arena, row->outcome.message);
    clean.outcome.log = secret_redact_output(&arena, row->outcome.log);
    uint32_t index = add_row(run, TABLE_TRIALS, &clean);
    arena_free(&arena);
    return index;
}

uint32_t run_add_proposal(struct run *run, const struct proposal_row *row)
{
    struct arena arena = {0};
    struct proposal_row clean = *row;
    clean.prompt = secret_redact(&arena, row->prompt);
    uint32_t index = add_row(run, TABLE_PROPOSALS, &clean);
    arena_free(&arena);
    return index;
}

uint32_t run_keep_problem(struct run *run, const struct problem_row *row)
{
    for (size_t i = run->problems.count; i-- > 0;) {
        const struct problem_row *other = &run->problems.items[i];
        if (other->snapshot.count == row->snapshot.count && strcmp(other->name, row->name) == 0 &&
            snapshot_builds_on(other->snapshot, row->snapshot))
            return (uint32_t)i;
    }
    struct arena arena = {0};
    struct problem_row stored = {row->name, repository_snapshot_to_store(&arena, row->snapshot)};
    uint32_t index = run_add_problem(run, &stored);
    arena_free(&arena);
    return index;
}

void run_renew_study(struct run *run, uint32_t study, const struct study_row *later)
{
    run->studies.items[study].problem = later->problem;
    if (!digest_equal(later->compilation, (struct digest){0}))
        run->studies.items[study].compilation = later->compilation;
    run->studies.items[study].flops = later->flops;
    run->studies.items[study].bytes = later->bytes;
}

bool *run_outdated_studies(struct arena *arena, const struct run *run)
{
    bool *outdated = arena_new(arena, run->studies.count, sizeof *outdated);
    for (size_t i = 0; i < run->studies.count; i++)
        outdated[i] = run->studies.items[i].outdated > 0;
    for (size_t i = 0; i < run->openings.count; i++) {
        const struct opening_row *opening = &run->openings.items[i];
        if (run->jobs.items[opening->job].started > run->studies.items[opening->study].outdated &&
            strcmp(opening->strategy, MERGE_STRATEGY) != 0)
            outdated[opening->study] = false;
    }
    return outdated;
}

/* Hashes the names so that their order does not matter. */
static struct digest identify_names(const struct variant *variant)
{
    struct config names = {variant->parameter_count,
                           memory_new(variant->parameter_count + 1, sizeof(struct setting))};
    for (size_t i = 0; i < names.count; i++)
        names.settings[i] = (struct setting){variant->parameters[i].name, value_integer(0)};
    struct digest identity = config_identity(names);
    free(names.settings);
    return identity;
}

/* These decide the sizes that the battery tries, and so what a verdict vouches for. */
static void hash_domain(struct hasher *hasher, const struct problem *problem,
                        const struct variant *variant, size_t size_count)
{
    for (size_t i = 0; i < problem->size_constraint_count; i++)
        hasher_string(hasher, "size constraint", expr_text(problem->size_constraints[i]));
    for (size_t i = 0; i < variant->constraint_count && problem->size_constraint_count; i++)
        if (variant_constraint_names_size(variant, i, size_count))
            hasher_string(hasher, "constraint", expr_text(variant->constraints[i]));
}

struct digest study_identity(const struct problem *problem, const struct variant *variant,
                             const struct study_row *row)
{
    struct hasher hasher = hasher_begin("study/1");
    hasher_string(&hasher, "problem", problem->name);
    hasher_string(&hasher, "variant name", variant->name);
    hasher_digest(&hasher, "variant", variant->identity);
    hasher_digest(&hasher, "workload", row->workload);
    hasher_digest(&hasher, "device class", row->device_class);
    hasher_string(&hasher, "cache policy", cache_policy_names[row->cache_policy]);
    hasher_string(&hasher, "protocol", row->protocol);
    hasher_string(&hasher, "objective", objective_names[row->objective]);
    hasher_digest(&hasher, "parameters", identify_names(variant));
    hash_domain(&hasher, problem, variant, row->size.count);
    if (row->edition)
        hasher_integer(&hasher, "edition", row->edition);
    return hasher_end(&hasher);
}

uint64_t trial_identity(const struct run *run, const struct trial_row *trial)
{
    bool incidental = trial->outcome.status == STATUS_INFRASTRUCTURE;
    struct hasher hasher = hasher_begin("trial/1");
    hasher_digest(&hasher, "study", run->studies.items[trial->study].identity);
    hasher_digest(&hasher, "configuration", config_identity(trial->config));
    hasher_string(&hasher, "phase", phase_names[trial->phase]);
    hasher_integer(&hasher, "round", trial->round);
    hasher_integer(&hasher, "attempt", incidental ? (int64_t)run->trials.count + 1 : 0);
    return digest_prefix(hasher_end(&hasher));
}

struct trial_id_text trial_id_format(uint64_t id)
{
    struct trial_id_text out;
    snprintf(out.text, sizeof out.text, "%016" PRIx64, id);
    return out;
}

const struct trial_row *run_find_trial(const struct run *run, const char *id, struct error *error)
{
    size_t digits = strspn(id, "0123456789abcdefABCDEF");
    if (digits == 0 || digits > 16 || id[digits]) {
        error_format(error, ERROR_INPUT,
                     "'%s' is no trial id: give up to 16 hexadecimal digits, as `lode best` and "
                     "`lode export` print them",
                     id);
        return NULL;
    }
    uint64_t prefix = strtoull(id, NULL, 16);
    const struct trial_row *found = NULL;
    for (size_t i = 0; i < run->trials.count; i++) {
        const struct trial_row *trial = &run->trials.items[i];
        if (trial->id >> 4 * (16 - digits) != prefix)
            continue;
        if (found && found->id != trial->id) {
            error_format(error, ERROR_INPUT, "several trials begin with '%s', such as %s and %s",
                         id, trial_id_format(found->id).text, trial_id_format(trial->id).text);
            return NULL;
        }
        found = trial;
    }
    if (!found)
        error_format(error, ERROR_INPUT, "the run has no trial '%s'; `lode export` lists them", id);
    return found;
}

bool reply_leaves_open(const struct reply_row *reply)
{
    return strcmp(reply->status, REPLY_REFUSED) == 0 || strcmp(reply->status, REPLY_FAILED) == 0;
}

const struct exchange_record *run_exchanges(struct arena *arena, const struct run *run)
{
    struct exchange_record *records = arena_new(arena, run->proposals.count, sizeof *records);
    for (size_t i = 0; i < run->replies.count; i++)
        if (!reply_leaves_open(&run->replies.items[i]))
            records[run->replies.items[i].proposal].reply = &run->replies.items[i];
    for (size_t i = 0; i < run->attempts.count; i++)
        records[run->attempts.items[i].proposal].attempt = &run->attempts.items[i];
    return records;
}
