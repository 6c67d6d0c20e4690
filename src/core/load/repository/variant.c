/* What a repository's snapshot holds, and the identities that follow from it. */
#include <string.h>

#include "core/expr/value_json.h"
#include "core/load/repository/private.h"

static const char *const file_names[REPOSITORY_FILE_COUNT] = {
    [REPOSITORY_FILE_TREE] = ".lode/tree.json",
    [REPOSITORY_FILE_UNCOMMITTED] = ".lode/uncommitted.patch",
    [REPOSITORY_FILE_PATCH] = ".lode/variant.patch",
    [REPOSITORY_FILE_VARIANT] = ".lode/variant.json"};

static struct snapshot_file make_file(struct arena *arena, const struct repository_tree *tree,
                                      size_t index, struct bytes content)
{
    content.data = arena_substring(arena, content.size ? content.data : "", content.size);
    return snapshot_text_file(arena_printf(arena, "%s/%s", tree->root, file_names[index]), content);
}

static void keep_tree(struct loader *loader, const struct repository_tree *tree)
{
    struct text text = {0};
    struct json_writer json = {.out = &text};
    json_begin_object(&json, NULL);
    json_put_string(&json, "root", tree->root);
    json_put_string(&json, "git_folder", tree->git_folder);
    json_put_string(&json, "folder", tree->folder);
    json_put_string(&json, "commit", tree->commit);
    json_put_string(&json, "content", tree->content);
    if (*tree->untracked)
        json_put_string(&json, "untracked", tree->untracked);
    if (*tree->variables)
        json_put_string(&json, "variables", tree->variables);
    json_end_object(&json);
    struct snapshot *snapshot = &loader->problem->snapshot;
    snapshot->files[snapshot->count++] =
        make_file(loader->arena, tree, REPOSITORY_FILE_TREE, text_bytes(&text));
    snapshot->files[snapshot->count++] =
        make_file(loader->arena, tree, REPOSITORY_FILE_UNCOMMITTED, tree->uncommitted);
    text_free(&text);
}

static const struct json *parse_file(struct loader *loader, size_t index)
{
    return json_parse(&loader->scratch, loader->problem->snapshot.files[index].content,
                      file_names[index], loader->error);
}

static bool recall(struct loader *loader, const struct json *root, const char *key,
                   const char **string)
{
    const struct json *node = root ? loader_required(loader, root, key) : NULL;
    if (!node || loader_kind(loader, node, JSON_STRING) < 0)
        return false;
    *string = arena_string(loader->arena, node->string);
    return true;
}

int repository_read_tree(struct loader *loader, const struct json *node,
                         struct repository_tree *tree)
{
    const char *name = loader_string(loader, node);
    if (!name)
        return -1;
    if (!loader->frozen) {
        if (repository_capture(loader, loader_resolve(loader, name).origin, tree) < 0)
            return loader_context(loader, node);
        tree->variables = loader_named_variables(loader);
        keep_tree(loader, tree);
        return 0;
    }
    struct snapshot snapshot = loader->problem->snapshot;
    if (snapshot.count <= REPOSITORY_FILE_UNCOMMITTED)
        return loader_fail(loader, node, "not in the snapshot");
    tree->uncommitted = snapshot.files[REPOSITORY_FILE_UNCOMMITTED].content;
    const struct json *root = parse_file(loader, REPOSITORY_FILE_TREE);
    bool whole = recall(loader, root, "root", &tree->root) &&
                 recall(loader, root, "git_folder", &tree->git_folder) &&
                 recall(loader, root, "folder", &tree->folder) &&
                 recall(loader, root, "commit", &tree->commit) &&
                 recall(loader, root, "content", &tree->content);
    tree->untracked = tree->variables = "";
    if (whole && json_member(root, "untracked"))
        whole = recall(loader, root, "untracked", &tree->untracked);
    if (whole && json_member(root, "variables"))
        whole = recall(loader, root, "variables", &tree->variables);
    return whole ? 0 : -1;
}

/* Returns the first line of the text that is `line`, which ends with its newline; else NULL. */
static const char *find_line(const char *text, size_t size, const char *line)
{
    for (const char *at = text; (at = memmem(at, size - (at - text), line, strlen(line))); at++)
        if (at == text || at[-1] == '\n')
            return at;
    return NULL;
}

struct snapshot repository_snapshot_to_store(struct arena *arena, struct snapshot snapshot)
{
    enum { PLACE = REPOSITORY_FILE_UNCOMMITTED };
    if (snapshot.count <= PLACE || !string_ends_with(snapshot.files[PLACE].path, file_names[PLACE]))
        return snapshot;
    struct bytes patch = snapshot.files[PLACE].content;
    const char *cut = patch.size ? find_line(patch.data, patch.size, REPOSITORY_NOT_STORED) : NULL;
    if (cut) {
        size_t size = (size_t)(cut - patch.data);
        snapshot.files = arena_copy(arena, snapshot.files, snapshot.count, sizeof *snapshot.files);
        snapshot.files[PLACE].content =
            (struct bytes){arena_substring(arena, patch.data, size), size};
    }
    return snapshot;
}

bool repository_is_untracked(const struct repository_tree *tree, const char *path)
{
    struct text line = {0};
    text_printf(&line, "%s\n", path);
    bool found = find_line(tree->untracked, strlen(tree->untracked), line.data) != NULL;
    text_free(&line);
    return found;
}

struct bytes repository_patch(const struct variant *variant)
{
    return variant->ancestor ? variant->source->content : (struct bytes){"", 0};
}

bool repository_builds_with(const struct repository *repository, const char *parameter)
{
    bool needed = repository->build != NULL;
    for (size_t i = 0; i < repository->run_time_count; i++)
        needed &= repository->run_time[i] != parameter;
    return needed;
}

struct digest repository_build_identity(const struct variant *variant, struct config config)
{
    struct arena arena = {0};
    struct config built = {0, arena_new(&arena, config.count, sizeof *built.settings)};
    for (size_t i = 0; i < config.count; i++)
        if (repository_builds_with(variant->repository, config.settings[i].name))
            built.settings[built.count++] = config.settings[i];
    struct hasher hasher = hasher_begin("repository-build/1");
    hasher_digest(&hasher, "variant", variant->identity);
    hasher_digest(&hasher, "config", config_identity(built));
    arena_free(&arena);
    return hasher_end(&hasher);
}

static struct digest identify_protocol(const struct repository *repository)
{
    const struct repository_metric *metric = &repository->metric;
    struct hasher hasher = hasher_begin("repository/1");
    hasher_string(&hasher, "content", repository->tree.content);
    if (*repository->tree.variables)
        hasher_string(&hasher, "variables", repository->tree.variables);
    hasher_string(&hasher, "folder", repository->tree.folder);
    hasher_string(&hasher, "build", repository->build ? repository->build : "");
    hasher_string(&hasher, "test", repository->test ? repository->test : "");
    hasher_string(&hasher, "benchmark", repository->benchmark);
    hasher_string(&hasher, "pattern", metric->pattern);
    hasher_string(&hasher, "match", metric_match_names[metric->match]);
    hasher_string(&hasher, "unit", metric->measure.unit);
    hasher_integer(&hasher, "maximised", metric->measure.maximised);
    hasher_integer(&hasher, "incremental", repository->incremental);
    hasher_integer(&hasher, "confined", repository->confined);
    hasher_integer(&hasher, "network", repository->has_network);
    for (size_t i = 0; i < repository->run_time_count; i++)
        hasher_string(&hasher, "run time", repository->run_time[i]);
    const struct repository_result *result = &repository->result;
    if (result_is_given(result)) {
        hasher_string(&hasher, "result pattern", result->pattern ? result->pattern : "");
        hasher_string(&hasher, "result file", result->file ? result->file : "");
        const double bounds[] = {(double)result->element_bytes, result->tolerance.given,
                                 result->tolerance.absolute, result->tolerance.relative};
        hasher_bytes(&hasher, "result bounds", bounds, sizeof bounds);
    }
    return hasher_end(&hasher);
}

static void identify(struct variant *variant)
{
    struct bytes patch = repository_patch(variant);
    variant->build_identity = identify_protocol(variant->repository);
    struct hasher hasher = hasher_begin("repository-variant/1");
    hasher_digest(&hasher, "repository", variant->build_identity);
    hasher_bytes(&hasher, "patch", patch.data, patch.size);
    variant->identity = hasher_end(&hasher);
}

int repository_finish_variant(struct loader *loader)
{
    struct problem *problem = loader->problem;
    identify(problem->variants);
    if (problem->snapshot.count < REPOSITORY_FILE_COUNT)
        return 0;
    struct variant *variant = arena_new(loader->arena, 1, sizeof *variant);
    *variant = (struct variant){.repository = problem->repository,
                                .ancestor = problem->variants,
                                .source = &problem->snapshot.files[REPOSITORY_FILE_PATCH]};
    const struct json *root = parse_file(loader, REPOSITORY_FILE_VARIANT);
    if (!recall(loader, root, "name", &variant->name) ||
        native_read_space(loader, root, variant) < 0)
        return -1;
    identify(variant);
    problem->variants = variant;
    return 0;
}

void repository_describe_space(struct json_writer *json, const struct variant *parent)
{
    json_begin_object(json, "parameters");
    for (size_t i = 0; i < parent->parameter_count; i++)
        parameter_describe(json, &parent->parameters[i]);
    json_end_object(json);
    json_begin_array(json, "constraints");
    for (size_t i = 0; i < parent->constraint_count; i++)
        json_put_string(json, NULL, expr_text(parent->constraints[i]));
    json_end_array(json);
}

static void describe(struct json_writer *json, const struct variant *parent, const char *name,
                     struct config start)
{
    json_begin_object(json, NULL);
    json_put_string(json, "name", name);
    repository_describe_space(json, parent);
    json_put_config(json, "defaults", start);
    json_end_object(json);
}

struct problem *repository_derived_problem_create(const struct problem *problem, const char *name,
                                                  struct bytes patch, struct config start,
                                                  struct error *error)
{
    struct arena arena = {0};
    struct text description = {0};
    describe(&(struct json_writer){.out = &description}, problem->variants, name, start);
    const struct repository_tree *tree = &problem->repository->tree;
    struct snapshot_file files[REPOSITORY_FILE_COUNT];
    memcpy(files, problem->snapshot.files, REPOSITORY_FILE_PATCH * sizeof *files);
    files[REPOSITORY_FILE_PATCH] = make_file(&arena, tree, REPOSITORY_FILE_PATCH, patch);
    files[REPOSITORY_FILE_VARIANT] =
        make_file(&arena, tree, REPOSITORY_FILE_VARIANT, text_bytes(&description));
    struct problem *derived =
        problem_from_snapshot((struct snapshot){REPOSITORY_FILE_COUNT, files}, error);
    text_free(&description);
    arena_free(&arena);
    return derived;
}
