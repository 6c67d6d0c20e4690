/* One trial of a captured problem, as a patch to the application's sources. The patch only adds: a
 * tuned copy of the kernel, and a function that launches it for the verified kind of launch. */
#include <string.h>
#include <unistd.h>

#include "analysis/deploy/launch_kind.h"
#include "analysis/export/guarded_launch.h"
#include "analysis/export/patch.h"
#include "analysis/export/tuned_copy.h"
#include "base/diff.h"
#include "base/file.h"
#include "base/secret/secret.h"
#include "core/problem/device_code.h"
#include "core/problem/edits.h"

/* So many digits of the trial's id tell one patch's names from another's. */
enum { SUFFIX_DIGITS = 4 };

struct captured_patch {
    struct arena *arena;
    struct text *out;
    const struct problem *problem;
    const struct variant *variant;
    size_t launch; /* among the saved ones */
    struct program original, tuned;
    struct tuned_copy copy;
};

static const char *launch_text(struct arena *arena, const char *entry, const struct launch *launch)
{
    return arena_printf(arena, "%s<<<dim3(%u, %u, %u), dim3(%u, %u, %u), %u>>>", entry,
                        launch->grid[0], launch->grid[1], launch->grid[2], launch->block[0],
                        launch->block[1], launch->block[2], launch->shared_bytes);
}

static void describe_launch(const struct captured_patch *patch,
                            const struct guarded_launch *launcher)
{
    struct arena *arena = patch->arena;
    const char *entry = launcher->original;
    patch_add_preface(patch->out, "launch",
                      arena_printf(arena, "the host's %s",
                                   launch_text(arena, entry, patch->original.plan.launches)));
    patch_add_preface(patch->out, "",
                      arena_printf(arena, "must become %s",
                                   launch_text(arena, launcher->tuned, launcher->launch)));
    patch_add_preface(patch->out, "use",
                      "the patch changes no launch by itself. Before the host's, write");
    patch_add_preface(patch->out, "",
                      arena_printf(arena, "if (!%s(%s, grid, block, shared, stream, arguments...))",
                                   launcher->name, entry));
    patch_add_preface(patch->out, "",
                      "so that only launches of the verified kind get the tuned kernel");
}

static void describe_options(const struct captured_patch *patch)
{
    const struct program *tuned = &patch->tuned;
    for (size_t i = 0; i < tuned->option_count; i++) {
        bool is_new = strcmp(tuned->options[i], "-maxrregcount=0") != 0; /* which caps nothing */
        for (size_t k = 0; k < patch->original.option_count; k++)
            is_new &= strcmp(tuned->options[i], patch->original.options[k]) != 0;
        if (is_new)
            patch_add_preface(patch->out, "option",
                              arena_printf(patch->arena,
                                           "it was compiled with %s, which would hold for the "
                                           "file's other kernels too",
                                           secret_redact(patch->arena, tuned->options[i])));
    }
}

/* The host cannot read a constant without waiting for the GPU, so the launcher does not. */
static void describe_constants(const struct captured_patch *patch)
{
    const struct captured_launch *launch = &patch->problem->capture->launches[patch->launch];
    struct device_code code = device_code_of(patch->arena, patch->variant);
    for (size_t i = 0; i < launch->variable_count; i++) {
        const char *name = launch_kind_variable_name(patch->arena, launch->variables[i].name);
        if (device_code_uses(code, name) && !device_code_declares_constant(code, name))
            patch_add_preface(patch->out, "assumes",
                              arena_printf(patch->arena, "%s is as it was captured", name));
    }
}

/* Returns the application's version of one of the variant's files. */
static const struct snapshot_file *original_file(const struct variant *variant, size_t index)
{
    const struct variant *original = variant->ancestor ? variant->ancestor : variant;
    const struct snapshot_file *file =
        index ? variant_header_at(original, variant_file(variant, index)->path) : original->source;
    return file ? file : variant_file(variant, index);
}

/* A parameter that replaces no definition is a macro, which each file that uses it must define. */
static const char *tuned_text(const struct captured_patch *patch, size_t index,
                              const struct edit_values *values, struct config config)
{
    const struct variant *variant = patch->variant;
    const struct snapshot_file *file = variant_file(variant, index);
    struct text out = {0};
    for (size_t i = 0; i < variant->parameter_count; i++) {
        const char *name = variant->parameters[i].name;
        if (variant_redefines(variant, i) || !c_mentions(file->content.data, name))
            continue;
        text_printf(&out, "#define %s ", name);
        source_print_value(&out, *config_find(config, name));
        text_add(&out, "\n");
    }
    variant_print_file(&out, variant, file, values);
    const char *text = arena_string(patch->arena, text_string(&out));
    text_free(&out);
    return text;
}

static int plan_copy(struct captured_patch *patch, const struct edit_values *values,
                     const struct trial_row *trial, struct error *error)
{
    struct arena *arena = patch->arena;
    const struct variant *variant = patch->variant;
    struct tuned_copy *copy = &patch->copy;
    *copy = (struct tuned_copy){
        .arena = arena,
        .kernel = string_intern_bytes(c_entry_name(patch->tuned.plan.launches[0].entry).text),
        .suffix =
            arena_printf(arena, "_tuned_%.*s", SUFFIX_DIGITS, trial_id_format(trial->id).text),
        .file_count = variant->header_count + 1,
        .parameter_count = variant->parameter_count,
        .files = arena_new(arena, variant->header_count + 1, sizeof *copy->files),
        .parameters = arena_new(arena, variant->parameter_count, sizeof *copy->parameters)};
    for (size_t i = 0; i < copy->parameter_count; i++)
        copy->parameters[i] = variant->parameters[i].name;
    for (size_t i = 0; i < copy->file_count; i++)
        copy->files[i] = (struct copied_file){.original = original_file(variant, i)->content.data,
                                              .tuned = tuned_text(patch, i, values, trial->config)};
    if (tuned_copy_plan(copy, error) == 0)
        return 0;
    return error_context(error, "this winner cannot lie beside the application's kernel, so use "
                                "`lode run` or --format source");
}

/* Paths start at the working folder if the files lie under it, and else at their common one. */
static const char *base_folder(const struct captured_patch *patch)
{
    struct arena *arena = patch->arena;
    char *here = getcwd(NULL, 0);
    const char *folder = arena_printf(arena, "%s/", here ? here : "");
    free(here);
    for (size_t i = 0; i < patch->copy.file_count; i++) {
        if (i && strcmp(patch->copy.files[i].original, patch->copy.files[i].patched) == 0)
            continue;
        const char *path = original_file(patch->variant, i)->path;
        size_t shared = 0;
        while (folder[shared] && folder[shared] == path[shared])
            shared++;
        if (i == 0 && folder[shared])
            folder = arena_substring(arena, path, path_folder_length(path) + 1);
        else if (folder[shared])
            folder = arena_substring(
                arena, folder, path_folder_length(arena_substring(arena, folder, shared)) + 1);
    }
    return folder;
}

static void add_differences(const struct captured_patch *patch)
{
    struct arena *arena = patch->arena;
    const char *folder = base_folder(patch);
    patch_add_preface(patch->out, "apply", arena_printf(arena, "with `patch -p1` in %s", folder));
    for (size_t i = 0; i < patch->copy.file_count; i++) {
        const char *path = original_file(patch->variant, i)->path;
        if (string_starts_with(path, folder))
            diff_unified(patch->out, arena_printf(arena, "a/%s", path + strlen(folder)),
                         patch->copy.files[i].original,
                         arena_printf(arena, "b/%s", path + strlen(folder)),
                         patch->copy.files[i].patched);
    }
}

static void write_patch(struct captured_patch *patch)
{
    const struct launch *launch = patch->tuned.plan.launches;
    struct substitute verified = {0};
    launch_kind_describe(patch->arena, patch->problem, patch->variant, patch->launch, &verified);
    struct guarded_launch launcher = {
        .name = arena_printf(patch->arena, "launch_%s%s", patch->copy.kernel, patch->copy.suffix),
        .original = patch->original.plan.launches[0].entry,
        .tuned =
            tuned_copy_rename(&patch->copy, (struct bytes){launch->entry, strlen(launch->entry)}),
        .verified = &verified,
        .launch = launch,
        .is_hip = patch->problem->reference->language == LANGUAGE_HIP};
    tuned_copy_write(&patch->copy, guarded_launch_text(patch->arena, &launcher));
    describe_launch(patch, &launcher);
    describe_options(patch);
    describe_constants(patch);
    add_differences(patch);
}

int patch_add_captured(struct export_job *job, struct arena *arena,
                       const struct exported_trial *chosen, struct error *error)
{
    const struct variant *variant = chosen->variant;
    struct config size = job->run->studies.items[chosen->trial->study].size;
    struct config config = chosen->trial->config;
    const struct device_limits *limits =
        &job->run->devices.items[chosen->trial->device].info.limits;
    if (variant->step_count != 1 || !languages[variant->language].is_cuda_like)
        return error_set(error, ERROR_NO_CONFIGURATION,
                         "only one launch of a CUDA or HIP kernel can be a patch to the "
                         "application; --format source gives this code");
    struct captured_patch patch = {arena, &job->out, chosen->problem, variant,
                                   .launch = captured_launch_index(chosen->problem->capture, size)};
    struct edit_values values;
    if (program_resolve(arena, chosen->problem->reference, size, limits, (struct config){0},
                        &patch.original, error) != 0 ||
        program_resolve(arena, variant, size, limits, config, &patch.tuned, error) != 0 ||
        edit_values_resolve(arena, variant, size, limits, config, &values, error) != 0)
        return -1;
    int result = plan_copy(&patch, &values, chosen->trial, error);
    if (result == 0)
        write_patch(&patch);
    tuned_copy_free(&patch.copy);
    return result;
}
