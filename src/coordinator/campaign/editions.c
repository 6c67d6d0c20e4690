#include "coordinator/campaign/editions.h"

#include <string.h>

#include "base/log.h"
#include "coordinator/campaign/campaign.h"
#include "store/edition_key.h"

static bool has_key(const struct map *map, struct edition_key key)
{
    return map_find(map, &key, sizeof key) != NULL;
}

static void add_key(struct map *map, struct edition_key key, size_t value)
{
    map_entry(map, &key, sizeof key, NULL)->value = value;
}

/* Identifies the file with its content, whichever edition read it. */
static struct digest identify_file(const struct input_row *input)
{
    struct hasher hasher = hasher_begin("input");
    hasher_string(&hasher, "path", input->path);
    hasher_digest(&hasher, "content", input->digest);
    return hasher_end(&hasher);
}

/* Returns true if the run lacks the input, and notes that it has it from now on. */
static bool claim(struct editions *editions, const struct input_row *input)
{
    struct {
        struct edition_key edition;
        struct digest file;
    } key = {EDITION_KEY(input), identify_file(input)};
    bool added;
    map_entry(&editions->recorded, &key, sizeof key, &added);
    return added;
}

/* Maps each stored edition that this job can judge to a study of the same problem and device. Any
 * other may be from a machine that has its own system headers and compilers under the same paths.
 */
static struct map find_judges(const struct campaign *campaign, const struct run *run)
{
    struct map judges = {0};
    for (size_t row = 0; row < run->studies.count; row++) {
        const struct study_row *stored = &run->studies.items[row];
        const char *name = run->problems.items[stored->problem].name;
        bool is_judged = has_key(&judges, EDITION_KEY(stored));
        for (size_t i = 0; i < campaign->studies.count && !is_judged; i++) {
            const struct study *study = campaign->studies.items[i];
            is_judged = strcmp(study->tuning_case->problem->name, name) == 0 &&
                        (digest_equal(study->description.device_class, stored->device_class) ||
                         strcmp(study->description.device, stored->device) == 0);
            if (is_judged)
                add_key(&judges, EDITION_KEY(stored), i);
        }
    }
    return judges;
}

/* Fills in `changed`. `paths` gets one changed file for each of its values. An edit also counts for
 * the devices that this job lacks, if their compilers read the very same file. */
static void find_changes(struct campaign *campaign, const struct run *run, const char **paths)
{
    struct editions *editions = &campaign->editions;
    struct map judges = find_judges(campaign, run), edited = {0};
    for (size_t i = 0; i < run->inputs.count; i++) {
        const struct input_row *input = &run->inputs.items[i];
        const struct map_entry *judge =
            map_find(&judges, &EDITION_KEY(input), sizeof(struct edition_key));
        claim(editions, input);
        if (!judge)
            continue;
        const struct study *study = campaign->studies.items[judge->value];
        paths[i] = input_files_find_change(&editions->files, campaign->problems[study->problem],
                                           study->tuning_case->backend, input);
        if (!paths[i])
            continue;
        struct digest file = identify_file(input);
        map_entry(&edited, &file, sizeof file, NULL);
        add_key(&editions->changed, EDITION_KEY(input), i);
    }
    for (size_t i = 0; i < run->inputs.count && edited.count; i++) {
        const struct input_row *input = &run->inputs.items[i];
        struct digest file = identify_file(input);
        if (!has_key(&judges, EDITION_KEY(input)) && map_find(&edited, &file, sizeof file)) {
            paths[i] = input->path;
            add_key(&editions->changed, EDITION_KEY(input), i);
        }
    }
    map_free(&judges);
    map_free(&edited);
}

bool editions_rule_out(const struct editions *editions, const struct study_row *study)
{
    return has_key(&editions->changed, EDITION_KEY(study));
}

static void mark_outdated(struct campaign *campaign, struct run *run, const char **paths,
                          double started)
{
    const bool *was_outdated = run_outdated_studies(&campaign->arena, run);
    struct map noted = {0};
    for (size_t row = 0; row < run->studies.count; row++) {
        struct study_row *study = &run->studies.items[row];
        const struct map_entry *change =
            map_find(&campaign->editions.changed, &EDITION_KEY(study), sizeof(struct edition_key));
        if (!change)
            continue;
        study->outdated = started;
        const char *path = paths[change->value];
        bool is_news = false;
        if (!was_outdated[row])
            map_entry(&noted, path, strlen(path), &is_news);
        if (is_news)
            log_note("%s has changed, so the results that were built with it are stale", path);
    }
    map_free(&noted);
}

void editions_choose(struct campaign *campaign, struct run *run, double started)
{
    const char **paths = memory_new(run->inputs.count + 1, sizeof *paths);
    find_changes(campaign, run, paths);
    mark_outdated(campaign, run, paths, started);
    free(paths);
    for (size_t i = 0; i < campaign->studies.count; i++)
        editions_assign(campaign, i);
}

void editions_assign(struct campaign *campaign, size_t index)
{
    struct editions *editions = &campaign->editions;
    struct study *study = campaign->studies.items[index];
    struct study_row *row = &study->description;
    const struct problem *problem = campaign->problems[study->problem];
    for (row->edition = 0; editions_rule_out(editions, row);)
        row->edition++;
    row->identity =
        study_identity(problem->variants->ancestor ? study->tuning_case->problem : problem,
                       &problem->variants[study->variant], row);
    map_entry(&editions->studies, &row->compilation, sizeof row->compilation, NULL)->value = index;
}

void editions_record(struct campaign *campaign, const struct task_result *result)
{
    struct editions *editions = &campaign->editions;
    for (size_t i = 0; i < result->input_count; i++) {
        const struct reported_input *input = &result->inputs[i];
        const struct map_entry *known =
            map_find(&editions->studies, &input->compilation, sizeof input->compilation);
        if (!known)
            continue;
        const struct study *study = campaign->studies.items[known->value];
        struct input_row row = input_files_describe(
            &editions->files, campaign->problems[study->problem], study->tuning_case->backend,
            input, campaign->run->jobs.items[campaign->job].started);
        row.compilation = input->compilation;
        row.edition = study->description.edition;
        if (claim(editions, &row))
            run_add_input(campaign->run, &row);
    }
}

void editions_free(struct editions *editions)
{
    input_files_free(&editions->files);
    map_free(&editions->changed);
    map_free(&editions->studies);
    map_free(&editions->recorded);
}
