#include "core/load/derived_problem.h"

#include <string.h>

#include "base/file.h"
#include "core/expr/value_json.h"
#include "core/load/private.h"
#include "core/problem/c_function.h"
#include "core/problem/edits.h"
#include "core/problem/includes.h"
#include "core/problem/python.h"

#define DESCRIPTION_ENDING ".lode-variant.json"

/* The first STEP_KEYS belong to one launch. */
static const char *const keys[] = {
    "entry",      "block",       "grid",     "shared_bytes", "arguments", "cooperative", "launches",
    "parameters", "constraints", "defaults", "symbols",      "scratch",   "language"};
enum { STEP_KEYS = 6 };

static bool is_derived_problem(struct snapshot snapshot)
{
    return snapshot.count > 2 &&
           string_ends_with(snapshot.files[snapshot.count - 1].path, DESCRIPTION_ENDING);
}

int derived_problem_read(struct loader *loader)
{
    struct problem *problem = loader->problem;
    if (!is_derived_problem(problem->snapshot))
        return 0;
    const struct snapshot_file *file = &problem->snapshot.files[problem->snapshot.count - 1];
    const char *path = problem->path;
    problem->path = "the variant";
    const struct json *root =
        json_parse(&loader->scratch, file->content, problem->path, loader->error);
    if (loader_kind(loader, root, JSON_OBJECT) < 0)
        return -1;
    const char *ancestor = loader_string(loader, loader_required(loader, root, "ancestor"));
    const struct json *node = ancestor ? loader_required(loader, root, "variant") : NULL;
    if (!node)
        return -1;
    struct variant *variant = arena_new(loader->arena, 1, sizeof *variant);
    variant->ancestor = problem_variant(problem, ancestor);
    if (!variant->ancestor)
        return loader_fail(loader, root, "the problem has no variant '%s'", ancestor);
    loader->derived_gets_openmp = json_member(root, "openmp") != NULL;
    if (native_read_variant(loader, node, false, variant) < 0)
        return -1;
    problem->path = path;
    problem->variants = variant;
    problem->variant_count = 1;
    return 0;
}

static bool has_key(const struct json *changes, size_t first, size_t end)
{
    bool found = false;
    for (size_t i = first; i < end; i++)
        found |= json_member(changes, keys[i]) != NULL;
    return found;
}

static int check_changes(const struct variant *parent, bool is_translation,
                         const struct json *changes, struct error *error)
{
    for (size_t i = 0; changes && i < changes->count; i++) {
        const struct json *member = &changes->items[i];
        bool known = false;
        for (size_t key = 0; key < COUNT_OF(keys); key++)
            known |= strcmp(keys[key], member->key) == 0;
        if (!known)
            return error_set(error, ERROR_INPUT,
                             "'%.40s' cannot be changed; only parameters, constraints, defaults, "
                             "entry, block, grid, shared_bytes, arguments, cooperative, launches, "
                             "scratch and symbols can",
                             member->key);
        if ((strcmp(member->key, "parameters") == 0 || strcmp(member->key, "defaults") == 0) &&
            member->kind != JSON_OBJECT)
            return error_set(error, ERROR_INPUT, "'%s' must be an object", member->key);
    }
    if (has_key(changes, 0, STEP_KEYS) &&
        ((parent->step_count > 1 && !is_translation) || json_member(changes, "launches")))
        return error_set(error, ERROR_INPUT,
                         "with 'launches', entry, block, grid, shared_bytes and arguments belong "
                         "in each launch");
    return 0;
}

struct draft {
    const struct problem *problem;
    const struct variant *parent;
    const struct revision *revision;
    const char *source;
    enum language language;
    bool is_translation; /* between CUDA and Triton, so that the parent's launch does not carry over
                          */
    struct text launch;  /* its members, as JSON */
    bool *kept;          /* for each of the parent's parameters, whether it stays as it is */
    struct json_writer json;
};

/* A new source that states its own bounds keeps them. A captured kernel's bounds are for the
 * application's block, and so end with it. */
static void describe_launch_bounds(struct json_writer *json, const struct draft *draft)
{
    const struct expr *const *bounds = draft->parent->launch_bounds;
    const struct json *changes = draft->revision->changes;
    if (draft->problem->capture &&
        (json_member(changes, "block") || json_member(changes, "entry") ||
         json_member(changes, "launches")))
        return;
    if (!bounds[0] || draft->is_translation ||
        (strstr(draft->source, "__launch_bounds__") &&
         !strstr(draft->parent->source->content.data, "__launch_bounds__")))
        return;
    json_begin_array(json, "launch_bounds");
    for (size_t i = 0; i < 2 && bounds[i]; i++)
        json_put_string(json, NULL, expr_text(bounds[i]));
    json_end_array(json);
}

static void describe_launch(struct draft *draft)
{
    const struct json *changes = draft->revision->changes;
    struct json_writer json = {.out = &draft->launch};
    bool inherits = !draft->is_translation && !json_member(changes, "launches");
    if (inherits && draft->parent->step_count > 1)
        launches_describe(&json, draft->problem, draft->parent);
    else if (inherits)
        step_describe(&json, draft->problem, draft->parent, draft->parent->steps, changes);
    for (size_t i = 0; i <= STEP_KEYS; i++)
        if (json_member(changes, keys[i]))
            json_put_tree(&json, keys[i], json_member(changes, keys[i]));
    describe_launch_bounds(&json, draft);
    if (json_member(changes, "symbols"))
        json_put_tree(&json, "symbols", json_member(changes, "symbols"));
    else if (!draft->is_translation)
        symbols_describe(&json, draft->problem, draft->parent);
    if (json_member(changes, "scratch"))
        json_put_tree(&json, "scratch", json_member(changes, "scratch"));
    else if (!draft->is_translation)
        scratch_describe(&json, draft->parent);
}

/* A model may write a new kernel beside a captured one, whose constants must then stay as the
 * application has them. */
static bool belongs_to_old_kernel(const struct draft *draft, const char *name)
{
    const struct variant *parent = draft->parent;
    const char *entry = json_string_member(draft->revision->changes, "entry");
    return draft->problem->capture && *entry &&
           !c_mentions(entry, string_intern_bytes(c_entry_name(parent->steps[0].entry).text)) &&
           variant_redefines(parent,
                             (size_t)(variant_parameter(parent, name) - parent->parameters));
}

/* A parameter that a rewrite has left behind would only multiply the space. */
static bool is_left_behind(const struct draft *draft, const char *name)
{
    const struct json *constraints = json_member(draft->revision->changes, "constraints");
    bool used = c_mentions(text_string(&draft->launch), name);
    struct nodes list = loader_list(constraints);
    for (size_t i = 0; i < list.count; i++)
        used |= list.items[i].string && c_mentions(list.items[i].string, name);
    for (size_t i = 0; i < draft->parent->value_count; i++)
        used |= c_mentions(expr_text(draft->parent->values[i].expr), name);
    if (belongs_to_old_kernel(draft, name))
        return !used;
    used |= c_mentions(draft->source, name);
    if (draft->is_translation)
        return !used;
    for (size_t i = 0; i < draft->parent->header_count; i++)
        used |= c_mentions(draft->parent->headers[i]->content.data, name);
    for (size_t i = 0; i < draft->parent->option_count; i++)
        used |= strstr(draft->parent->options[i], name) != NULL;
    used |= triton_option_of(draft->parent, name) != NULL;
    /* Pasting can build a name that appears nowhere, though not one that lode has made up. */
    return !used && draft->revision->changes &&
           (!strstr(draft->source, "##") || string_starts_with(name, "LODE_"));
}

static void put_parameters(struct draft *draft)
{
    const struct json *given = json_member(draft->revision->changes, "parameters");
    json_begin_object(&draft->json, "parameters");
    for (size_t i = 0; i < draft->parent->parameter_count; i++) {
        const struct parameter *parameter = &draft->parent->parameters[i];
        draft->kept[i] =
            !json_member(given, parameter->name) && !is_left_behind(draft, parameter->name);
        if (draft->kept[i])
            parameter_describe(&draft->json, parameter);
    }
    /* The ancestor's options come back with its language, and need their parameters. */
    const struct variant *ancestor = draft->parent->ancestor;
    for (size_t i = 0; draft->is_translation && ancestor && !languages[draft->language].is_python &&
                       i < ancestor->parameter_count;
         i++) {
        const char *name = ancestor->parameters[i].name;
        const struct parameter *own = variant_parameter(draft->parent, name);
        if (variant_options_use(ancestor, name) && !json_member(given, name) &&
            !(own && draft->kept[own - draft->parent->parameters]))
            parameter_describe(&draft->json, &ancestor->parameters[i]);
    }
    for (size_t i = 0; given && i < given->count; i++)
        if (given->items[i].kind != JSON_NULL)
            json_put_tree(&draft->json, given->items[i].key, &given->items[i]);
    json_end_object(&draft->json);
}

static bool names_lost_parameter(const struct draft *draft, const char *text)
{
    const struct json *given = json_member(draft->revision->changes, "parameters");
    bool found = false;
    for (size_t i = 0; i < draft->parent->parameter_count; i++) {
        const char *name = draft->parent->parameters[i].name;
        found |= !draft->kept[i] && !loader_optional(given, name) && c_mentions(text, name);
    }
    return found;
}

static void put_constraints(struct draft *draft)
{
    const struct json *given = json_member(draft->revision->changes, "constraints");
    if (given) {
        json_put_tree(&draft->json, "constraints", given);
        return;
    }
    json_begin_array(&draft->json, "constraints");
    for (size_t i = 0; i < draft->parent->constraint_count; i++)
        if (!names_lost_parameter(draft, expr_text(draft->parent->constraints[i])))
            json_put_string(&draft->json, NULL, expr_text(draft->parent->constraints[i]));
    json_end_array(&draft->json);
}

/* The loader passes over those that are no longer among the parameters' values. */
static void put_defaults(struct draft *draft)
{
    const struct json *given = json_member(draft->revision->changes, "defaults");
    struct config start = draft->revision->start;
    json_begin_object(&draft->json, "defaults");
    for (size_t i = 0; i < start.count; i++)
        if (!json_member(given, start.settings[i].name))
            json_put_value(&draft->json, start.settings[i].name, start.settings[i].value);
    for (size_t i = 0; given && i < given->count; i++)
        json_put_tree(&draft->json, given->items[i].key, &given->items[i]);
    json_end_object(&draft->json);
}

static void put_description(struct draft *draft, const struct variant *ancestor,
                            const char *source_path)
{
    struct json_writer *json = &draft->json;
    describe_launch(draft);
    json_begin_object(json, NULL);
    json_put_string(json, "ancestor", ancestor->name);
    if (draft->language == LANGUAGE_C)
        json_put_string(json, "openmp", "if used");
    json_begin_object(json, "variant");
    json_put_string(json, "name", draft->revision->name);
    json_put_string(json, "language", language_names[draft->language]);
    json_put_string(json, "source", source_path);
    json_put_literal(json, NULL, text_string(&draft->launch));
    put_parameters(draft);
    put_constraints(draft);
    put_defaults(draft);
    json_end_object(json);
    json_end_object(json);
}

bool language_may_become(const struct problem *problem, enum language from, enum language to)
{
    bool is_for_gpus = languages[to].is_cuda_like || to == LANGUAGE_TRITON;
    if (languages[from].is_interpreted)
        return is_for_gpus || to == LANGUAGE_C || to == LANGUAGE_CPP;
    return !problem->capture &&
           (from == LANGUAGE_TRITON ? languages[to].is_cuda_like
                                    : languages[from].is_cuda_like && to == LANGUAGE_TRITON);
}

/* Returns the language that the revision names or is plainly written in, or else LANGUAGE_COUNT. */
static enum language choose_language(const struct problem *problem, const struct variant *parent,
                                     const struct revision *revision, struct error *error)
{
    const struct language_info *old = &languages[parent->language];
    const struct json *named = json_member(revision->changes, "language");
    const char *source = revision->source ? revision->source : "";
    bool has_jit = strstr(source, "triton.jit"), has_global = strstr(source, "__global__");
    const char *name =
        named && named->string                                                   ? named->string
        : has_jit && (old->is_interpreted || (old->is_cuda_like && !has_global)) ? "triton"
        : has_global && old->is_python && !has_jit                               ? "cuda"
                                                   : language_names[parent->language];
    enum language language = 0;
    while (language < LANGUAGE_COUNT && strcasecmp(name, language_names[language]) != 0)
        language++;
    if (language == parent->language && !old->is_interpreted)
        return language;
    bool is_allowed =
        language < LANGUAGE_COUNT && language_may_become(problem, parent->language, language);
    if (is_allowed && *source &&
        (json_member(revision->changes, "entry") || json_member(revision->changes, "launches")))
        return language;
    if (old->is_interpreted)
        error_format(
            error, ERROR_INPUT,
            "Python can only be replaced: give a whole source, and a json block with its "
            "\"language\" (triton, cuda, hip, c or cpp) and its \"entry\" or \"launches\"");
    else if (is_allowed)
        error_format(
            error, ERROR_INPUT,
            "a change to %s needs a whole source, and a json block with its parameters and "
            "its whole launch, \"entry\" included",
            language_names[language]);
    else
        error_format(error, ERROR_INPUT, "'language' cannot be changed from %s to '%.40s'",
                     language_names[parent->language], name);
    return LANGUAGE_COUNT;
}

/* Returns the number of files that come from the problem's own file. */
static size_t count_inherited(struct snapshot snapshot)
{
    size_t count = snapshot.count - (is_derived_problem(snapshot) ? 2 : 0);
    while (count < snapshot.count &&
           string_ends_with(snapshot.files[count - 1].path, EDITED_HEADER_ENDING))
        count--;
    return count;
}

/* Adds each header that this revision or an earlier one has changed. */
static int add_edited_headers(struct arena *arena, struct snapshot *snapshot,
                              const struct variant *parent, const struct revision *revision,
                              struct error *error)
{
    for (size_t i = 0; i < parent->header_count; i++) {
        const struct snapshot_file *header = parent->headers[i];
        const struct snapshot_file *original =
            variant_header_at(parent->ancestor ? parent->ancestor : parent, header->path);
        const char *text =
            revision->headers && revision->headers[i] ? revision->headers[i] : header->content.data;
        if (!original || strcmp(text, original->content.data) == 0)
            continue;
        struct include_rules rules = {.before = original->content.data, .has_directives = true};
        if (includes_check(text, rules, error) != 0)
            return -1;
        snapshot->files[snapshot->count++] =
            snapshot_text_file(arena_printf(arena, "%s" EDITED_HEADER_ENDING, header->path),
                               (struct bytes){text, strlen(text)});
    }
    return 0;
}

struct problem *derived_problem_create(const struct problem *problem, const struct variant *parent,
                                       const struct revision *revision, struct error *error)
{
    const char *source = revision->source ? revision->source : parent->source->content.data;
    struct include_rules rules = {.before = parent->source->content.data, .has_directives = true};
    enum language language = choose_language(problem, parent, revision, error);
    bool is_translation =
        language != parent->language && !languages[parent->language].is_interpreted;
    if (language == LANGUAGE_COUNT ||
        check_changes(parent, is_translation, revision->changes, error) != 0 ||
        (!languages[language].is_python && includes_check(source, rules, error) != 0))
        return NULL;
    struct arena arena = {0};
    const struct variant *ancestor = parent->ancestor ? parent->ancestor : parent;
    /* Beside the ancestor's source, so that it finds the same headers. */
    const char *old_path = ancestor->source->path, *ending = strrchr(path_basename(old_path), '.');
    if (language != ancestor->language)
        ending = arena_substring(&arena, languages[language].endings,
                                 strcspn(languages[language].endings, " "));
    const char *stem = arena_printf(&arena, "%.*s/%s", (int)path_folder_length(old_path), old_path,
                                    revision->name);
    const char *source_path = arena_printf(&arena, "%s%s", stem, ending ? ending : "");
    struct text description = {0};
    struct draft draft = {.problem = problem,
                          .parent = parent,
                          .revision = revision,
                          .source = source,
                          .language = language,
                          .is_translation = is_translation,
                          .kept = arena_new(&arena, parent->parameter_count, sizeof(bool)),
                          .json = {.out = &description}};
    put_description(&draft, ancestor, source_path);

    size_t inherited = count_inherited(problem->snapshot);
    struct snapshot snapshot = {
        inherited, arena_new(&arena, inherited + parent->header_count + 2, sizeof *snapshot.files)};
    memcpy(snapshot.files, problem->snapshot.files, inherited * sizeof *snapshot.files);
    struct problem *derived = NULL;
    if (add_edited_headers(&arena, &snapshot, parent, revision, error) == 0) {
        snapshot.files[snapshot.count++] =
            snapshot_text_file(source_path, (struct bytes){source, strlen(source)});
        snapshot.files[snapshot.count++] = snapshot_text_file(
            arena_printf(&arena, "%s" DESCRIPTION_ENDING, stem), text_bytes(&description));
        derived = problem_from_snapshot(snapshot, error);
    }
    text_free(&draft.launch);
    text_free(&description);
    arena_free(&arena);
    return derived;
}
