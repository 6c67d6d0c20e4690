#include "store/merge_inputs.h"

#include <string.h>

#include "base/file.h"
#include "core/load/load.h"
#include "store/edition_key.h"

/* Names the file in a way that holds in another copy of the project, with or without its content.
 */
static struct digest key_of(const struct input_row *input, uint32_t edition, bool with_content)
{
    struct hasher hasher = hasher_begin("input");
    hasher_digest(&hasher, "compilation", input->compilation);
    hasher_integer(&hasher, "edition", edition);
    size_t folder = path_folder_length(input->problem_file) + 1;
    if (strcmp(input->path, input->compiler_file) == 0)
        hasher_integer(&hasher, "compiler", input->language);
    else if (strncmp(input->path, input->problem_file, folder) == 0)
        hasher_string(&hasher, "own file", input->path + folder);
    else
        hasher_string(&hasher, "file", input->path);
    if (with_content)
        hasher_digest(&hasher, "content", input->digest);
    return hasher_end(&hasher);
}

static bool has(const struct map *known, struct digest key)
{
    return map_find(known, &key, sizeof key) != NULL;
}

/* Returns true if the file is new to `known`, with that content. */
static bool learn(struct map *known, const struct input_row *input)
{
    struct digest name = key_of(input, input->edition, false);
    struct digest content = key_of(input, input->edition, true);
    bool added;
    map_entry(known, &name, sizeof name, NULL);
    map_entry(known, &content, sizeof content, &added);
    return added;
}

/* Whether the run's `edition` has other content for a file of the source's edition `theirs`. */
static bool disagrees(const struct map *known, uint32_t edition, const struct run *source,
                      struct edition_key theirs)
{
    for (size_t i = 0; i < source->inputs.count; i++) {
        const struct input_row *input = &source->inputs.items[i];
        if (input->edition == theirs.edition &&
            digest_equal(input->compilation, theirs.compilation) &&
            has(known, key_of(input, edition, false)) && !has(known, key_of(input, edition, true)))
            return true;
    }
    return false;
}

/* Returns the first edition, from the source's own on, that agrees and that no other has taken. */
static uint32_t take_edition(const struct map *known, struct map *taken, const struct run *source,
                             struct edition_key theirs)
{
    struct edition_key ours = theirs;
    while (map_find(taken, &ours, sizeof ours) || disagrees(known, ours.edition, source, theirs))
        ours.edition++;
    map_entry(taken, &ours, sizeof ours, NULL);
    return ours.edition;
}

struct map merge_inputs(struct run *run, const struct run *source)
{
    struct map known = {0}, taken = {0}, editions = {0};
    for (size_t i = 0; i < run->inputs.count; i++)
        learn(&known, &run->inputs.items[i]);
    for (size_t i = 0; i < source->inputs.count; i++) {
        struct input_row input = source->inputs.items[i];
        struct edition_key key = EDITION_KEY(&input);
        bool added;
        size_t *edition = &map_entry(&editions, &key, sizeof key, &added)->value;
        if (added)
            *edition = take_edition(&known, &taken, source, key);
        input.edition = (uint32_t)*edition;
        if (learn(&known, &input))
            run_add_input(run, &input);
    }
    map_free(&known);
    map_free(&taken);
    return editions;
}

void merge_renumber_edition(const struct map *editions, const struct run *source,
                            struct study_row *study)
{
    const struct map_entry *entry =
        map_find(editions, &EDITION_KEY(study), sizeof(struct edition_key));
    if (!entry || entry->value == study->edition)
        return;
    struct error unreadable;
    struct problem *problem =
        problem_from_snapshot(source->problems.items[study->problem].snapshot, &unreadable);
    const struct variant *variant = problem ? problem_variant(problem, study->variant) : NULL;
    study->edition = (uint32_t)entry->value;
    if (variant) {
        study->identity = study_identity(problem, variant, study);
    } else { /* No job will take it up again, so it need only differ. */
        struct hasher hasher = hasher_begin("other-edition/1");
        hasher_digest(&hasher, "study", study->identity);
        hasher_integer(&hasher, "edition", study->edition);
        study->identity = hasher_end(&hasher);
    }
    problem_free(problem);
}
