#include "coordinator/campaign/limits.h"

#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/random.h"

/* Messages round their figures, and like nodes differ a little in memory. */
static const double more_time = 1.05, more_memory = 1.25;

/* The message is as in "the compiler outgrew its 512 MiB of memory (LODE_MEMORY_MIB)". */
bool limits_give_more_memory(const struct placement *placement, const struct outcome *outcome)
{
    static const char words[] = "outgrew its ";
    const char *figure =
        outcome->status == STATUS_RESOURCE_LIMIT ? strstr(outcome->message, words) : NULL;
    int64_t bytes = strstr(outcome->message, "the compiler outgrew") ? placement->compiler_bytes
                                                                     : placement->executor_bytes;
    return figure && (double)(bytes >> 20) > more_memory * strtod(figure + strlen(words), NULL);
}

/* The message is as in "still running after 2.00 s (--timeout)". */
static bool gives_more_time(const char *message, const char *option, double limit_s)
{
    const char *end = strstr(message, option), *start = end;
    while (start && start > message && !string_starts_with(start, "after "))
        start--;
    char duration[32] = "";
    for (size_t length = 0; end && start < end && length + 1 < sizeof duration; start++)
        if (*start != ' ')
            duration[length++] = *start;
    double seconds;
    return string_starts_with(duration, "after") &&
           duration_parse(duration + strlen("after"), &seconds) && limit_s > more_time * seconds;
}

static bool was_raised(const struct campaign *campaign, const struct outcome *outcome)
{
    bool raised = gives_more_time(outcome->message, "(--timeout)", campaign->options.timeout_s) ||
                  gives_more_time(outcome->message, "(--compile-timeout)",
                                  campaign->options.compile_timeout_s);
    for (size_t rank = 0; rank < campaign->worker_count && !raised; rank++)
        raised = campaign->worker_plans[rank].slots.count &&
                 limits_give_more_memory(campaign->worker_plans[rank].placement, outcome);
    return raised;
}

static bool is_curable(const struct trial_row *trial)
{
    return outcome_hit_a_limit(&trial->outcome) || trial_lacked_a_file(trial);
}

static void queue(struct study *study, struct config config)
{
    uint32_t *point = memory_new(space_dimensions(study->space), sizeof *point);
    if (space_locate(study->space, config, point) && study_claim(study, point))
        study_retry(study, (struct retry){.point = point});
    else
        free(point);
}

static struct map_entry *entry_of(struct map *latest, const struct trial_row *trial)
{
    uint64_t key[] = {trial->study, trial->phase, digest_prefix(config_identity(trial->config))};
    return map_entry(latest, key, sizeof key, NULL);
}

bool *limits_reopen(struct campaign *campaign)
{
    const struct run *run = campaign->run;
    bool *forgotten = memory_new(run->trials.count, sizeof *forgotten);
    struct map latest = {
        0}; /* from a configuration in a phase to 1 + the row of its last failure */
    for (size_t row = 0; row < run->trials.count; row++) {
        const struct trial_row *trial = &run->trials.items[row];
        const struct study *study = campaign->study_of_row[trial->study];
        if (!study || study->replay.run || trial->phase == PHASE_PROFILE ||
            trial->outcome.status == STATUS_INFRASTRUCTURE ||
            (latest.count == 0 && !is_curable(trial)))
            continue;
        struct map_entry *earlier = entry_of(&latest, trial);
        if (earlier->value)
            forgotten[earlier->value - 1] = true;
        earlier->value = is_curable(trial) ? row + 1 : 0;
    }
    size_t reopened = 0;
    bool any_lacked = false;
    for (size_t row = 0; row < run->trials.count && latest.count; row++) {
        const struct trial_row *trial = &run->trials.items[row];
        struct study *study = campaign->study_of_row[trial->study];
        /* A model's variant that failed has had its fate recorded, and stays as it is. */
        if (is_curable(trial) && entry_of(&latest, trial)->value == row + 1 &&
            study->problem < campaign->given_problems &&
            (was_raised(campaign, &trial->outcome) || trial_lacked_a_file(trial))) {
            forgotten[row] = true;
            reopened++;
            any_lacked |= trial_lacked_a_file(trial);
            if (trial->phase == PHASE_SEARCH)
                queue(study, trial->config);
        }
        if (forgotten[row])
            map_entry(&campaign->forgotten_ids, &trial->id, sizeof trial->id, NULL);
    }
    if (reopened)
        log_note("trying %zu configuration%s again, %s", reopened, reopened == 1 ? "" : "s",
                 any_lacked ? "in case what was missing is there now" : "under a higher limit");
    map_free(&latest);
    return forgotten;
}

void limits_distinguish(const struct campaign *campaign, struct trial_row *trial)
{
    while (map_find(&campaign->forgotten_ids, &trial->id, sizeof trial->id))
        trial->id = random_mix(trial->id + 1);
}
