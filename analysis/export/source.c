/* One trial's source with its parameters fixed, from the run's snapshot, under a comment that says
 * how to build and launch it. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "analysis/export/headers.h"
#include "analysis/export/python_module.h"
#include "analysis/export/trial.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/secret/secret.h"
#include "core/problem/program.h"

/* Adds a line to a block comment. Nothing in it can end the comment or the line, or splice it. */
static void add_comment_line(struct text *out, const char *label, const char *content)
{
    text_printf(out, " * %-10s", label);
    for (char last = ' '; *content; content++) {
        char next = *content;
        if ((unsigned char)next < ' ')
            next = ' ';
        bool delimiter = (last == '*' && next == '/') || (last == '/' && next == '*');
        if (delimiter || (last == '?' && next == '?'))
            text_add(out, " ");
        text_append(out, &next, 1);
        last = next;
    }
    while (out->data[out->size - 1] == ' ')
        text_resize(out, out->size - 1);
    text_add(out, out->data[out->size - 1] == '\\' ? ".\n" : "\n");
}

static void add_tensor_map(struct text *out, struct arena *arena, const char *buffer,
                           const struct tensor_map *map)
{
    const char *extents = "", *strides = "", *box = "";
    for (size_t axis = 0; axis < map->rank; axis++) {
        const char *comma = axis ? ", " : "";
        extents = arena_printf(arena, "%s%s%" PRIu64, extents, comma, map->extents[axis]);
        box = arena_printf(arena, "%s%s%u", box, comma, map->box[axis]);
        if (axis > 0)
            strides = arena_printf(arena, "%s%s%" PRIu64, strides, axis > 1 ? ", " : "",
                                   map->strides[axis] * dtype_size(map->type));
    }
    add_comment_line(
        out, "map",
        arena_printf(arena, "%s, by cuTensorMapEncodeTiled: %s, extents {%s}, strides {%s} bytes,",
                     buffer, dtype_names[map->type], extents, strides));
    add_comment_line(out, "",
                     arena_printf(arena,
                                  "box {%s}, swizzle %u, L2 promotion %u, zeros out of range", box,
                                  map->swizzle, map->l2_promotion));
}

static void add_launch(struct text *out, struct arena *arena, const struct problem *problem,
                       const struct variant *variant, const struct launch *launch)
{
    enum language language = variant->language;
    const char *arguments = "";
    for (size_t i = 0; i < launch->argument_count; i++)
        arguments = arena_printf(arena, "%s%s%s%s", arguments, i ? ", " : "",
                                 launch_tensor_map(launch, i) ? "map of " : "",
                                 variant_argument(problem, variant, launch->arguments[i])->name);
    add_comment_line(out, "entry", arena_printf(arena, "%s(%s)", launch->entry, arguments));
    for (size_t i = 0; i < launch->argument_count; i++)
        if (launch_tensor_map(launch, i))
            add_tensor_map(out, arena, problem->arguments[launch->arguments[i]].name,
                           launch_tensor_map(launch, i));
    if (!languages[language].has_grid)
        return;
    const uint32_t *grid = launch->grid, *block = launch->block;
    bool opencl = language == LANGUAGE_OPENCL;
    add_comment_line(out, "grid",
                     arena_printf(arena, "%u, %u, %u %s", grid[0], grid[1], grid[2],
                                  opencl ? "work-groups" : "blocks"));
    add_comment_line(out, "block",
                     arena_printf(arena, "%u, %u, %u %s", block[0], block[1], block[2],
                                  opencl ? "work-items" : "threads"));
    if (launch->cooperative)
        add_comment_line(out, "launch", "cooperative");
    if (launch->shared_bytes)
        add_comment_line(out, "shared",
                         arena_printf(arena, "%u bytes, dynamic", launch->shared_bytes));
}

static const char *list_options(struct arena *arena, const struct variant *variant,
                                const struct program *program, bool with_folders)
{
    const char *list = "", *source = variant->source->path;
    for (size_t i = 0; i < program->option_count; i++)
        list = arena_printf(arena, "%s %s", list, secret_redact(arena, program->options[i]));
    if (with_folders)
        list = arena_printf(arena, "%s -I%.*s", list, (int)path_folder_length(source), source);
    for (size_t i = 0; with_folders && i < variant->folder_count; i++)
        list = arena_printf(arena, "%s -I%s", list, variant->folders[i]);
    return *list ? list + 1 : "none";
}

static void add_provenance(struct text *out, struct arena *arena, const struct run *run,
                           const struct trial_row *trial)
{
    const struct study_row *study = &run->studies.items[trial->study];
    const struct outcome *outcome = &trial->outcome;
    struct duration_text time = duration_format(outcome->time_ms / 1e3);
    const char *result = outcome->status == STATUS_OK ? time.text : status_names[outcome->status];
    if (!isnan(outcome->value))
        result = arena_printf(arena, "%s, %s", result,
                              cost_format(study_measure(study), outcome->value).text);
    add_comment_line(out, "problem", export_describe_case(arena, run, study));
    add_comment_line(out, "variant", study->variant);
    if (trial->config.count)
        add_comment_line(out, "config", config_string(arena, trial->config));
    add_comment_line(out, "trial",
                     arena_printf(arena, "%s: %s", trial_id_format(trial->id).text, result));
}

/* Turns the lines of a block comment, from `start` on, into Python's comments. */
static void mark_for_python(struct text *out, size_t start)
{
    for (char *line = out->data + start; *line; line = strchr(line, '\n') + 1) {
        line[0] = '#';
        memmove(line + 1, line + 2, strlen(line + 1));
    }
    text_resize(out, start + strlen(out->data + start));
}

static int write_program(struct export_job *job, struct arena *arena,
                         const struct exported_trial *chosen, struct error *error)
{
    const struct trial_row *trial = chosen->trial;
    const struct problem *problem = chosen->problem;
    const struct variant *variant = chosen->variant;
    const struct study_row *study = &job->run->studies.items[trial->study];
    const struct device_info *device = &job->run->devices.items[trial->device].info;
    if (problem->repository)
        return error_set(error, ERROR_INPUT,
                         "'%s' is a repository, and has no single source; `lode best` gives the "
                         "winner's parameters, and --format patch what a model changed",
                         problem->name);
    struct program program;
    if (program_resolve(arena, variant, study->size, &device->limits, trial->config, &program,
                        error) < 0)
        return error_context(error, "trial %s", trial_id_format(trial->id).text);

    struct text body = {0}, *out = &job->out;
    size_t start = out->size;
    text_add(out, "/* Tuned by lode.\n *\n");
    add_provenance(out, arena, job->run, trial);
    if (chosen->limits)
        add_comment_line(out, "warning", chosen->limits);
    if (languages[variant->language].is_interpreted) {
        mark_for_python(out, start);
        text_add(out, program.text);
        return 0;
    }
    if (variant->language == LANGUAGE_TRITON) {
        mark_for_python(out, start);
        export_python_module(out, &(struct tuned_code){problem, variant, study->size, trial->config,
                                                       &device->limits, &program});
        return 0;
    }
    bool whole = export_inline_headers(&body, variant, program.text);
    if (*device->compiler)
        add_comment_line(out, "compiler",
                         arena_printf(arena, "%s%s%s",
                                      variant->toolchain == TOOLCHAIN_OFFLINE
                                          ? backends[device->backend].offline_compiler
                                          : device->compiler,
                                      *device->architecture ? ", for " : "", device->architecture));
    add_comment_line(out, "options", list_options(arena, variant, &program, !whole));
    for (size_t i = 0; i < program.plan.symbol_count; i++) {
        const struct symbol *symbol = &program.plan.symbols[i];
        add_comment_line(out, "constant",
                         arena_printf(arena, "%s, filled from the argument %s", symbol->name,
                                      problem->arguments[symbol->argument].name));
    }
    for (size_t i = 0; i < variant->value_count; i++) {
        const struct argument *argument = variant->values[i].argument;
        add_comment_line(out, argument->is_local ? "local" : "argument",
                         arena_printf(arena, argument->is_local ? "%s[%s]" : "%s = %s",
                                      argument->name, argument->formula));
    }
    for (size_t i = 0; i < variant->scratch_count; i++)
        add_comment_line(out, "scratch",
                         arena_printf(arena, "%s, %" PRIu64 " of %s", variant->scratch[i].name,
                                      program.plan.scratch[i].count,
                                      dtype_names[variant->scratch[i].type]));
    for (size_t i = 0; i < program.plan.launch_count; i++)
        add_launch(out, arena, problem, variant, &program.plan.launches[i]);
    text_add(out, " */\n");
    text_add(out, text_string(&body));
    text_add(out, string_ends_with(text_string(&body), "\n") ? "" : "\n");
    text_free(&body);
    return 0;
}

int export_source(struct export_job *job, struct error *error)
{
    return export_one_trial(job, write_program, job->unverified, error);
}
