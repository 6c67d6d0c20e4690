/* The parts of a variant that do not depend on the problem file's form. */
#include <string.h>

#include "base/secret/secret.h"
#include "core/load/private.h"
#include "core/problem/edits.h"
#include "core/problem/openmp.h"

/* What follows an option that names an include folder; NULL for other options. */
static const char *include_folder(const char *option)
{
    static const char *const prefixes[] = {"-I", "--include-path", "-isystem", "-iquote"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (string_starts_with(option, prefixes[i])) {
            const char *rest = option + strlen(prefixes[i]);
            return rest + strspn(rest, "= ");
        }
    }
    return NULL;
}

static void add_folder(struct loader *loader, struct variant *variant, const char *name)
{
    variant->folders[variant->folder_count++] =
        arena_string(loader->arena, loader_resolve(loader, name).path);
}

int loader_options(struct loader *loader, struct variant *variant, const struct json *options,
                   const struct json *folders)
{
    struct nodes given = loader_list(options), named = loader_list(folders);
    if (loader_limit(loader, options, LIST_LIMIT, "options") < 0 ||
        loader_limit(loader, folders, LIST_LIMIT, "folders") < 0)
        return -1;
    variant->options = arena_new(loader->arena, given.count, sizeof *variant->options);
    variant->folders =
        arena_new(loader->arena, given.count + named.count, sizeof *variant->folders);
    for (size_t i = 0; i < named.count; i++) {
        const char *name = loader_string(loader, &named.items[i]);
        if (!name)
            return -1;
        add_folder(loader, variant, name);
    }
    for (size_t i = 0; i < given.count; i++) {
        const struct json *node = &given.items[i];
        if (node->kind == JSON_STRING && !node->string[strspn(node->string, " ")])
            continue;
        const char *option = loader_string(loader, node);
        if (!option)
            return -1;
        if (options->kind == JSON_STRING && strstr(option, " -"))
            return loader_fail(loader, node,
                               "this is several options; give them as a list of strings");
        const char *folder = include_folder(option);
        if (!folder) {
            variant->options[variant->option_count++] = option;
            continue;
        }
        if (!*folder && i + 1 == given.count)
            return loader_fail(loader, node, "a folder must follow '%s'", option);
        if (!*folder && !(folder = loader_string(loader, &given.items[++i])))
            return -1;
        add_folder(loader, variant, folder);
    }
    return 0;
}

/* Whether the preprocessor could meet the name. In an option it may follow -D with no gap. */
static bool is_mentioned(const struct variant *variant, const char *name)
{
    bool found = c_mentions(variant->source->content.data, name);
    for (size_t i = 0; i < variant->header_count && !found; i++)
        found = c_mentions(variant->headers[i]->content.data, name);
    for (size_t i = 0; i < variant->option_count && !found; i++)
        for (const char *at = variant->options[i]; !found && (at = strstr(at, name)); at++)
            found = at < variant->options[i] + 2 || at[-1] != '{' || at[-2] != '$';
    for (size_t i = 0; i < variant->parameter_count; i++) {
        const struct parameter *parameter = &variant->parameters[i];
        for (size_t v = 0; v < parameter->count && !found; v++)
            found = parameter->values[v].kind == VALUE_STRING &&
                    c_mentions(parameter->values[v].string, name);
    }
    return found;
}

/* Pasting can build a name that appears nowhere. */
static bool pastes_tokens(const struct variant *variant)
{
    bool found = strstr(variant->source->content.data, "##");
    for (size_t i = 0; i < variant->header_count && !found; i++)
        found = strstr(variant->headers[i]->content.data, "##");
    for (size_t i = 0; i < variant->option_count && !found; i++)
        found = strstr(variant->options[i], "##");
    return found;
}

static bool shapes_launch(const struct variant *variant, size_t slot)
{
    bool used = variant_values_use(variant, slot);
    for (size_t i = 0; i < variant->step_count; i++) {
        const struct step *step = &variant->steps[i];
        used = used || expr_uses_slot(step->shared_bytes, slot);
        for (int axis = 0; axis < 3; axis++)
            used = used || expr_uses_slot(step->block[axis], slot) ||
                   expr_uses_slot(step->grid[axis], slot);
        for (size_t a = 0; step->tensor_maps && a < step->argument_count; a++)
            used = used || tensor_map_uses_slot(&step->tensor_maps[a], slot);
    }
    return used;
}

static bool shapes_build(const struct variant *variant, size_t slot, const char *name)
{
    return expr_uses_slot(variant->launch_bounds[0], slot) ||
           expr_uses_slot(variant->launch_bounds[1], slot) || variant_options_use(variant, name);
}

/* A header that lode has not read may test a macro that no source mentions, such as NDEBUG. The
 * system's and the toolkits' switches are in capitals, or begin with an underscore. */
static bool may_steer_headers(const struct variant *variant, const char *name)
{
    bool is_plain = *name != '_' && !strpbrk(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    bool reads_outside =
        variant->outside && !string_starts_with(variant->outside->content.data, OUTSIDE_COMPILER);
    return reads_outside || *name == '_' || (!is_plain && is_mentioned(variant, "include"));
}

static bool needs_size_macro(struct loader *loader, const struct variant *variant, const char *what,
                             int axis)
{
    const char *name = arena_printf(&loader->scratch, "%s_size_%c", what, "xyz"[axis]);
    return !variant_parameter(variant, name) && is_mentioned(variant, name);
}

static void choose_macros(struct loader *loader, struct variant *variant)
{
    size_t first = loader_variant_scope(loader, variant).count - variant->parameter_count;
    bool *launch_only = arena_new(loader->arena, variant->parameter_count, sizeof *launch_only);
    bool pastes = pastes_tokens(variant);
    for (size_t i = 0; i < variant->parameter_count; i++)
        launch_only[i] = variant_redefines(variant, i) ||
                         (!pastes &&
                          (shapes_launch(variant, first + i) ||
                           shapes_build(variant, first + i, variant->parameters[i].name) ||
                           (variant->parameters[i].count > 1 &&
                            !may_steer_headers(variant, variant->parameters[i].name))) &&
                          !is_mentioned(variant, variant->parameters[i].name));
    variant->launch_only = launch_only;
    for (int axis = 0; variant->kernel_tuner_dialect && axis < 3; axis++) {
        variant->defines_block[axis] = needs_size_macro(loader, variant, "block", axis);
        variant->defines_grid[axis] = needs_size_macro(loader, variant, "grid", axis);
    }
}

static void hash_tensor_map(struct hasher *hasher, const struct tensor_map_form *form)
{
    for (size_t axis = 0; axis < form->rank; axis++) {
        hasher_string(hasher, "extent", expr_text(form->extents[axis]));
        hasher_string(hasher, "box", expr_text(form->box[axis]));
        if (form->strides[axis])
            hasher_string(hasher, "stride", expr_text(form->strides[axis]));
    }
    if (form->swizzle)
        hasher_string(hasher, "swizzle", expr_text(form->swizzle));
    if (form->l2_promotion)
        hasher_string(hasher, "promotion", expr_text(form->l2_promotion));
}

static void hash_step(struct hasher *hasher, const struct step *step)
{
    hasher_string(hasher, "entry", step->entry);
    if (step->cooperative)
        hasher_integer(hasher, "cooperative", true);
    for (int axis = 0; axis < 3; axis++) {
        hasher_string(hasher, "block", step->block[axis] ? expr_text(step->block[axis]) : "1");
        hasher_string(hasher, "grid", step->grid[axis] ? expr_text(step->grid[axis]) : "1");
    }
    hasher_string(hasher, "shared", step->shared_bytes ? expr_text(step->shared_bytes) : "0");
    for (size_t i = 0; i < step->argument_count; i++) {
        hasher_integer(hasher, "argument", step->arguments[i]);
        if (step_tensor_map(step, i))
            hash_tensor_map(hasher, step_tensor_map(step, i));
    }
}

static struct digest identify(const struct variant *variant)
{
    struct hasher hasher = hasher_begin("variant/1");
    hasher_digest(&hasher, "source", variant->source->digest);
    hasher_digest(&hasher, "build", variant->build_identity);
    hasher_integer(&hasher, "kernel-tuner", variant->kernel_tuner_dialect);
    for (size_t i = 0; i < variant->symbol_count; i++) {
        hasher_string(&hasher, "symbol", variant->symbols[i].name);
        hasher_integer(&hasher, "argument", variant->symbols[i].argument);
    }
    for (size_t i = 0; i < variant->scratch_count; i++) {
        hasher_string(&hasher, "scratch", expr_text(variant->scratch[i].count));
        hasher_string(&hasher, "type", dtype_names[variant->scratch[i].type]);
    }
    for (size_t i = 0; i < variant->step_count; i++)
        hash_step(&hasher, &variant->steps[i]);
    return hasher_end(&hasher);
}

/* Release 0.1.0 left C without OpenMP, and its runs must load as they were measured. So a snapshot
 * notes where C gets it. */
static bool may_add_openmp(struct loader *loader, const struct variant *variant)
{
    if (variant->language != LANGUAGE_C)
        return true;
    if (variant->ancestor)
        return loader->derived_gets_openmp;
    const char *path = arena_printf(&loader->scratch, "%s.lode-openmp", variant->source->path);
    return loader_remember(loader, path, "\n") != NULL;
}

/* Without the option, a compiler ignores OpenMP's directives in silence. If the application's own
 * command does that, so does lode. Tells whether it added an option. */
static bool add_openmp(struct loader *loader, struct variant *variant)
{
    if (openmp_is_chosen(variant) || !openmp_is_in(variant) || !may_add_openmp(loader, variant))
        return false;
    const char **options = arena_new(loader->arena, variant->option_count + 1, sizeof *options);
    for (size_t i = 0; i < variant->option_count; i++)
        options[i] = variant->options[i];
    options[variant->option_count++] = variant->has_own_command ? "-fno-openmp" : "-fopenmp";
    variant->options = options;
    return true;
}

static int begin_build(struct loader *loader, struct variant *variant, struct hasher *hasher)
{
    *hasher = hasher_begin("build/1");
    hasher_string(hasher, "language", language_names[variant->language]);
    for (size_t i = 0; i < variant->option_count; i++)
        hasher_string(hasher, "option", variant->options[i]);
    return loader_find_headers(loader, variant, hasher);
}

int loader_finish_variant(struct loader *loader, struct variant *variant, const struct json *source)
{
    variant->source = loader_file(loader, source, false);
    if (!variant->source)
        return -1;
    for (size_t i = 0; !loader->frozen && i < variant->option_count; i++)
        secret_remember_text(variant->options[i]);
    struct hasher hasher;
    int result = begin_build(loader, variant, &hasher);
    if (result == 0 && add_openmp(loader, variant)) {
        hasher_end(&hasher);
        result = begin_build(loader, variant, &hasher);
    }
    if (variant->toolchain != TOOLCHAIN_AUTO)
        hasher_integer(&hasher, "toolchain", variant->toolchain);
    bool edited = result < 0 || loader_find_edits(loader, variant, source->parent, &hasher) == 0;
    variant->build_identity = hasher_end(&hasher);
    if (!edited)
        return -1;
    if (result < 0 || loader_cover_outside(loader, variant) < 0)
        return loader_context(loader, source);
    choose_macros(loader, variant);
    variant->identity = identify(variant);
    return 0;
}
