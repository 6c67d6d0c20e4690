#include "analysis/best/revision.h"

#include <string.h>

#include "base/file.h"
#include "base/map.h"
#include "core/load/load.h"
#include "core/load/rebase.h"
#include "core/problem/admission.h"
#include "core/problem/workload.h"
#include "store/merge.h"

#define NO_OPENING SIZE_MAX

/* What is known of a row of the run's problems. */
struct copy {
    size_t family;   /* the first row with its name and path; the next three are kept there */
    size_t opening;  /* the first of the family's latest job */
    size_t heir;     /* the family that this one has been moved to; else itself */
    bool was_edited; /* the family's problem file has had more than one content */
    bool loaded;
    const struct problem *base;        /* to which it has been carried over */
    struct problem *problem, *carried; /* NULL if it cannot be read, or carried over */
};

struct shelf {
    const struct run *run;
    struct copy *copies;
    bool has_merge;
    ARRAY(struct problem *) made; /* all that have been carried over */
};

static void form_families(struct shelf *shelf)
{
    const struct problem_row *rows = shelf->run->problems.items;
    struct map families = {0};
    for (size_t i = 0; i < shelf->run->problems.count; i++) {
        shelf->copies[i] = (struct copy){.family = i, .heir = i, .opening = NO_OPENING};
        if (rows[i].snapshot.count == 0)
            continue;
        struct hasher hasher = hasher_begin("family");
        hasher_string(&hasher, "problem", rows[i].name);
        hasher_string(&hasher, "file", rows[i].snapshot.files[0].path);
        struct digest key = hasher_end(&hasher);
        bool added;
        struct map_entry *entry = map_entry(&families, &key, sizeof key, &added);
        size_t family = shelf->copies[i].family = entry->value = added ? i : entry->value;
        shelf->copies[family].was_edited |=
            !digest_equal(rows[i].snapshot.files[0].digest, rows[family].snapshot.files[0].digest);
    }
    map_free(&families);
}

static double started(const struct run *run, size_t opening)
{
    return run->jobs.items[run->openings.items[opening].job].started;
}

static const struct problem *load(struct shelf *shelf, size_t row)
{
    struct copy *copy = &shelf->copies[row];
    struct error unreadable; /* such a problem outdates nothing, and an export says why */
    if (!copy->loaded)
        copy->problem =
            problem_from_snapshot(shelf->run->problems.items[row].snapshot, &unreadable);
    copy->loaded = true;
    return copy->problem;
}

static size_t latest_row_of(const struct shelf *shelf, size_t family)
{
    const struct run *run = shelf->run;
    return run->studies.items[run->openings.items[shelf->copies[family].opening].study].problem;
}

static bool was_rewritten(const struct variant *before, const struct variant *after)
{
    return before && after && strcmp(before->source->path, after->source->path) == 0 &&
           !digest_equal(before->source->digest, after->source->digest);
}

/* Whether two problems of one name are the same, although their files have different paths. They
 * share a variant, and either the folder was moved, or the file was renamed and a source edited. */
static bool is_moved(const struct problem *before, const struct problem *after)
{
    bool same_file =
        before && after && strcmp(path_basename(before->path), path_basename(after->path)) == 0;
    for (size_t i = 0; before && after && i < before->variant_count; i++) {
        const struct variant *old = &before->variants[i], *now = problem_variant(after, old->name);
        now = now ? now : problem_find_code(after, old);
        if (now && now->language == old->language &&
            (same_file || (!old->repository && was_rewritten(old, now)) ||
             was_rewritten(before->reference, after->reference)))
            return true;
    }
    return false;
}

static void find_heirs(struct shelf *shelf)
{
    const struct run *run = shelf->run;
    struct copy *copies = shelf->copies;
    for (size_t i = 0; i < run->problems.count; i++) {
        for (size_t j = 0; copies[i].opening != NO_OPENING && j < run->problems.count; j++) {
            if (copies[j].opening != NO_OPENING &&
                started(run, copies[j].opening) > started(run, copies[copies[i].heir].opening) &&
                strcmp(run->problems.items[i].name, run->problems.items[j].name) == 0 &&
                is_moved(load(shelf, latest_row_of(shelf, i)),
                         load(shelf, latest_row_of(shelf, j))))
                copies[i].heir = j;
        }
        copies[copies[i].heir].was_edited |=
            copies[i].heir != i &&
            (copies[i].was_edited ||
             !digest_equal(run->problems.items[i].snapshot.files[0].digest,
                           run->problems.items[copies[i].heir].snapshot.files[0].digest));
    }
}

/* Revisions are ordered by when their jobs began, since a merge may add an older job. */
static struct shelf shelf_open(const struct run *run)
{
    struct shelf shelf = {.run = run,
                          .copies = memory_new(run->problems.count + 1, sizeof(struct copy))};
    form_families(&shelf);
    for (size_t i = 0; i < run->openings.count; i++) {
        const struct study_row *study = &run->studies.items[run->openings.items[i].study];
        size_t *latest = &shelf.copies[shelf.copies[study->problem].family].opening;
        if (study->origin == ORIGIN_MEASURED &&
            run->problems.items[study->problem].snapshot.count &&
            strcmp(run->openings.items[i].strategy, MERGE_STRATEGY) != 0 &&
            (*latest == NO_OPENING || started(run, i) > started(run, *latest)))
            *latest = i;
        shelf.has_merge |= strcmp(run->openings.items[i].strategy, MERGE_STRATEGY) == 0;
    }
    find_heirs(&shelf);
    return shelf;
}

static void shelf_close(struct shelf *shelf)
{
    for (size_t i = 0; i < shelf->run->problems.count; i++)
        problem_free(shelf->copies[i].problem);
    for (size_t i = 0; i < shelf->made.count; i++)
        problem_free(shelf->made.items[i]);
    free(shelf->made.items);
    free(shelf->copies);
}

/* This pairs the problem that a study was opened with and the latest revision of it. */
struct revisions {
    const struct problem *own, *latest; /* both NULL if there is nothing to go by */
    const struct variant *variant;      /* by the latest; NULL if it is gone */
    struct config size;                 /* in the latest's order */
};

static bool has_run_on(const struct shelf *shelf, size_t family, const char *device)
{
    const struct study_row *studies = shelf->run->studies.items;
    for (size_t i = 0; i < shelf->run->studies.count; i++)
        if (shelf->copies[studies[i].problem].family == family &&
            strcmp(studies[i].device, device) == 0)
            return true;
    return false;
}

static bool find_latest_row(const struct shelf *shelf, const struct study_row *study, size_t *row)
{
    size_t family = shelf->copies[study->problem].family, heir = shelf->copies[family].heir;
    if (study->origin != ORIGIN_MEASURED || shelf->copies[family].opening == NO_OPENING)
        return false;
    /* Runs from two machines, each with its own copy of the sources, are merged to be compared. */
    bool is_apart = heir != family && shelf->has_merge && !has_run_on(shelf, heir, study->device);
    *row = latest_row_of(shelf, is_apart ? family : heir);
    return true;
}

static struct revisions revisions_of(struct arena *arena, struct shelf *shelf,
                                     const struct study_row *study, size_t latest_row)
{
    struct revisions found = {.own = load(shelf, study->problem),
                              .latest = load(shelf, latest_row)};
    if (!found.own || !found.latest || found.latest->variants->ancestor)
        return (struct revisions){0};
    struct copy *copy = &shelf->copies[study->problem];
    bool descends = found.own->variants->ancestor != NULL;
    if (descends && copy->base != found.latest) {
        ARRAY_PUSH(shelf->made, copy->carried = derived_problem_rebase(found.own, found.latest));
        copy->base = found.latest;
    }
    const struct problem *holder = descends ? copy->carried : found.latest;
    if (holder && config_reorder(arena, study->size, found.latest->sizes[0], &found.size))
        found.variant = problem_variant(holder, study->variant);
    return found;
}

static bool would_recur(struct arena *arena, struct revisions revisions, struct study_row study)
{
    struct workload workload = {.identity = revisions.variant->build_identity};
    struct error unfit;
    if (!revisions.latest->repository &&
        workload_resolve(arena, revisions.latest, revisions.size, &workload, &unfit) != 0)
        return false;
    study.workload = workload.identity;
    return digest_equal(study.identity,
                        study_identity(revisions.latest, revisions.variant, &study));
}

void revision_mark_outdated(const struct run *run, bool *outdated)
{
    struct shelf shelf = shelf_open(run);
    struct arena arena = {0};
    for (size_t i = 0, latest; i < run->studies.count; i++) {
        const struct study_row *study = &run->studies.items[i];
        if (!find_latest_row(&shelf, study, &latest) ||
            snapshot_builds_on(run->problems.items[study->problem].snapshot,
                               run->problems.items[latest].snapshot))
            continue;
        struct revisions revisions = revisions_of(&arena, &shelf, study, latest);
        outdated[i] =
            revisions.own && !(revisions.variant && would_recur(&arena, revisions, *study));
    }
    const bool *has_changed_input = run_outdated_studies(&arena, run);
    for (size_t i = 0; i < run->studies.count; i++)
        outdated[i] |= has_changed_input[i];
    arena_free(&arena);
    shelf_close(&shelf);
}

/* Runs that split a range between them are merged for the best of both. */
static const bool *find_merged(struct arena *arena, const struct run *run)
{
    bool *merged = arena_new(arena, run->studies.count, sizeof *merged);
    for (size_t i = 0; i < run->openings.count; i++)
        merged[run->openings.items[i].study] =
            strcmp(run->openings.items[i].strategy, MERGE_STRATEGY) == 0;
    return merged;
}

static bool lists_all_of(const struct variant *wide, const struct variant *narrow)
{
    bool all = wide->parameter_count == narrow->parameter_count;
    for (size_t i = 0; i < narrow->parameter_count && all; i++) {
        const struct parameter *own = &narrow->parameters[i];
        const struct parameter *other = variant_parameter(wide, own->name);
        for (size_t j = 0; j < own->count && all; j++)
            all = other && parameter_lists(other, own->values[j]);
    }
    return all;
}

/* Returns the widest revision of the variant whose ranges hold those of `own`. What it has beyond
 * them, the user has taken out; runs that split a range each have values of their own. */
static const struct variant *find_wider(struct shelf *shelf, const struct study_row *study,
                                        const struct variant *own)
{
    const struct problem_row *rows = shelf->run->problems.items;
    const struct variant *widest = own;
    for (size_t i = 0; i < shelf->run->problems.count; i++) {
        const struct problem *problem =
            strcmp(rows[i].name, rows[study->problem].name) == 0 ? load(shelf, i) : NULL;
        const struct variant *other = problem ? problem_variant(problem, own->name) : NULL;
        if (other && digest_equal(other->identity, own->identity) && lists_all_of(other, widest))
            widest = other;
    }
    return widest;
}

const bool *revision_ruled_out(struct arena *arena, const struct run *run)
{
    bool *ruled_out = arena_new(arena, run->trials.count, sizeof *ruled_out);
    struct shelf shelf = shelf_open(run);
    struct arena scratch = {0};
    struct revisions *revisions = arena_new(&scratch, run->studies.count, sizeof *revisions);
    for (size_t i = 0, latest; i < run->studies.count; i++) {
        const struct study_row *study = &run->studies.items[i];
        if (find_latest_row(&shelf, study, &latest) &&
            shelf.copies[shelf.copies[latest].family].was_edited)
            revisions[i] = revisions_of(&scratch, &shelf, study, latest);
    }
    const bool *merged = find_merged(&scratch, run);
    const struct variant **widest = arena_new(&scratch, run->studies.count, sizeof *widest);
    for (size_t i = 0; i < run->trials.count; i++) {
        const struct trial_row *trial = &run->trials.items[i];
        const struct revisions *of = &revisions[trial->study];
        const struct variant *own =
            of->variant ? problem_variant(of->own, of->variant->name) : NULL;
        if (own && merged[trial->study] && !widest[trial->study])
            widest[trial->study] = find_wider(&shelf, &run->studies.items[trial->study], own);
        ruled_out[i] =
            own &&
            !((variant_lists(own, trial->config) ||
               (merged[trial->study] && !variant_lists(widest[trial->study], trial->config))) &&
              variant_admits(of->variant, of->size, &run->devices.items[trial->device].info.limits,
                             trial->config));
    }
    arena_free(&scratch);
    shelf_close(&shelf);
    return ruled_out;
}
