/* One C and C++ header with every winner: a summary, a function and macros for each problem. */
#include "analysis/export/header.h"

#include <math.h>

#include "analysis/export/header_problem.h"

static const unsigned char formula_text[] = {
#include "formula.h.inc"
};
static const unsigned char pick_text[] = {
#include "header_pick.h.inc"
};

static void note_setting(struct header_problem *job, struct setting setting)
{
    struct value value = setting.value;
    enum value_kind kind = value.kind == VALUE_BOOLEAN ? VALUE_INTEGER : value.kind;
    for (size_t i = 0; i < job->fields.count; i++) {
        struct header_field *field = &job->fields.items[i];
        if (strcmp(field->name, setting.name) == 0) {
            field->kind = kind > field->kind ? kind : field->kind; /* integer, real, string */
            return;
        }
    }
    ARRAY_PUSH(job->fields, (struct header_field){.name = setting.name, .kind = kind});
}

/* Members start with p_, since an application may well have macros of the parameters' names. */
static void choose_names(struct header_problem *job, const char *prefix, struct map *problems,
                         struct map *macros)
{
    const struct shipped_problem *problem = job->problem;
    struct arena *arena = job->arena;
    job->name = header_identifier(arena, problems, prefix, problem->name);
    job->macro = header_capitals(arena, job->name);
    for (size_t i = 0; i < problem->essential_count; i++)
        for (size_t j = 0; j < problem->candidates[i].config.count; j++)
            note_setting(job, problem->candidates[i].config.settings[j]);
    struct map locals = {0};
    for (size_t i = 0; i < job->fields.count; i++) {
        struct header_field *field = &job->fields.items[i];
        field->member = header_identifier(arena, &locals, "p", field->name);
        field->macro = header_identifier(arena, macros, job->macro, field->member);
    }
    job->arguments = arena_new(arena, problem->size_count, sizeof *job->arguments);
    job->size_macros = arena_new(arena, problem->size_count, sizeof *job->size_macros);
    for (size_t i = 0; i < problem->size_count; i++) {
        job->arguments[i] = header_identifier(arena, &locals, "s", problem->size_names[i]);
        job->size_macros[i] = header_identifier(arena, macros, job->macro, job->arguments[i]);
    }
    map_free(&locals);
}

static void write_summary(const struct header_problem *job)
{
    const struct shipped_problem *problem = job->problem;
    text_printf(job->out, "/* %s\n *\n", header_string(job->arena, problem->name));
    for (size_t i = 0; i < problem->case_count; i++) {
        const struct lode_place *place = &problem->places[i];
        const struct shipped_case *known = &problem->cases[i];
        text_printf(job->out, " * %s",
                    *place->device    ? header_string(job->arena, place->device)
                    : job->unverified ? "Any other device"
                                      : "Other devices of its kind");
        for (size_t j = 0; j < problem->size_count; j++)
            text_printf(job->out, ", %s=%s", job->arguments[j] + 2,
                        header_integer(job->arena, place->sizes[j]));
        if (!header_has_leader(problem, i)) {
            text_add(job->out, ": none has passed the battery\n");
            continue;
        }
        text_printf(job->out, ": configuration %zu", header_leader_of(problem, i));
        struct cost_text cost = cost_format(problem->measure, known->cost);
        bool has_users_unit = problem->measure.objective == OBJECTIVE_METRIC;
        if (!isnan(known->cost))
            text_printf(job->out, ", %s",
                        has_users_unit ? header_string(job->arena, cost.text) : cost.text);
        text_printf(job->out, "; %s, %s\n", known->origin,
                    known->verified                     ? "verified"
                    : *place->device || job->unverified ? "NOT VERIFIED"
                                                        : "not run there");
        for (size_t j = 0; j < known->verdict.limit_count; j++)
            text_printf(job->out, " *     %s\n",
                        header_string(job->arena, known->verdict.limits[j]));
    }
    text_add(job->out,
             job->unverified
                 ? " *\n * Exported with --unverified: any choice may be unchecked.\n"
                 : " *\n * Each configuration is given only to the kind of device on which "
                   "it passed the\n * battery, and only at the sizes that the battery "
                   "covered.\n");
    text_add(job->out, " */\n");
}

static void write_opening(struct text *out, const char *prefix, const char *capitals)
{
    text_printf(
        out,
        "/* Tuned by lode " LODE_VERSION ". The configurations are at the end of this file.\n"
        " *\n"
        " *     struct lode_target target = {device_name, architecture, 0, 0, 0, 0};\n"
        " *     struct %s_PROBLEM_choice choice = %s_PROBLEM_select(&target, SIZES...);\n"
        " */\n"
        "#ifndef %s_LODE_H\n#define %s_LODE_H\n\n#include <math.h>\n\n"
        "/* Define this, as 900 for sm_90, to give host code the macros of device code. */\n"
        "#ifndef %s_CUDA_ARCH\n#ifdef __CUDA_ARCH__\n#define %s_CUDA_ARCH __CUDA_ARCH__\n"
        "#else\n#define %s_CUDA_ARCH 0\n#endif\n#endif\n\n",
        prefix, prefix, capitals, capitals, capitals, capitals, capitals);
    text_append(out, formula_text, sizeof formula_text);
    text_add(out, "\n");
    text_append(out, pick_text, sizeof pick_text);
    text_add(out, "\n");
}

int export_header_with(struct export_job *job, header_addition *add, void *context,
                       struct error *error)
{
    const char *prefix = job->prefix ? job->prefix : "tuned";
    if (!strspn(prefix, LETTERS) || prefix[strspn(prefix, LETTERS DIGITS "_")])
        return error_set(error, ERROR_INPUT,
                         "--prefix takes a letter, then letters, digits or underscores, not '%s'",
                         prefix);
    struct arena arena = {0};
    struct map problems = {0}, macros = {0};
    struct deployment deployment;
    int result =
        deployment_create(&arena, job->run, job->whole, job->unverified, &deployment, error);
    const char *capitals = header_capitals(&arena, prefix);
    header_identifier(&arena, &macros, capitals, "CUDA_ARCH");
    write_opening(&job->out, prefix, capitals);
    for (size_t i = 0; i < deployment.count && result == 0; i++) {
        struct header_problem part = {.arena = &arena,
                                      .out = &job->out,
                                      .problem = &deployment.problems[i],
                                      .unverified = job->unverified,
                                      .prefix = capitals};
        choose_names(&part, prefix, &problems, &macros);
        write_summary(&part);
        header_write_select(&part);
        header_write_macros(&part, &macros);
        free(part.fields.items);
        if (add)
            result = add(job, context,
                         (struct header_names){part.problem, part.name, part.arguments}, error);
    }
    text_add(&job->out, "#endif\n");
    map_free(&problems);
    map_free(&macros);
    arena_free(&arena);
    return result;
}

int export_header(struct export_job *job, struct error *error)
{
    return export_header_with(job, NULL, NULL, error);
}
