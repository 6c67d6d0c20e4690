/* A header's run-time part: a problem's types, and the function that holds its data. Each array
 * ends with a spare item, since C has no empty ones. */
#include "analysis/export/header_problem.h"

static void write_types(const struct header_problem *job)
{
    static const char *const types[VALUE_KIND_COUNT] = {
        [VALUE_INTEGER] = "int64_t ", [VALUE_REAL] = "double ", [VALUE_STRING] = "const char *"};
    const struct shipped_problem *problem = job->problem;
    text_printf(job->out, "struct %s_config {\n    const char *variant, *language;\n", job->name);
    for (size_t i = 0; i < job->fields.count; i++) {
        const struct header_field *field = &job->fields.items[i];
        text_printf(job->out, "    %s%s;", types[field->kind], field->member);
        if (strcmp(field->member + 2, field->name) != 0)
            text_printf(job->out, " /* %s */", header_string(job->arena, field->name));
        text_add(job->out, "\n");
    }
    size_t launches = 1;
    for (size_t i = 0; i < problem->essential_count; i++)
        if (problem->candidates[i].launch_count > launches)
            launches = problem->candidates[i].launch_count;
    text_printf(job->out,
                "};\n\nstruct %s_choice {\n"
                "    const struct %s_config *config; /* NULL if none is valid and has passed */\n"
                "    struct lode_pick pick;\n    struct lode_shape launches[%zu];\n};\n\n",
                job->name, job->name, launches);
}

static void write_candidates(const struct header_problem *job)
{
    struct text *out = job->out;
    const struct shipped_candidate *first = job->problem->candidates, *at;
    const struct shipped_candidate *end = first + job->problem->essential_count;
    text_printf(out, "    static const struct %s_config configs[] = {\n", job->name);
    for (at = first; at < end; at++) {
        text_printf(out, "        {%s, \"%s\"", header_string(job->arena, at->variant),
                    at->language);
        for (size_t i = 0; i < job->fields.count; i++)
            text_printf(out, ", %s", header_value(job->arena, &job->fields.items[i], at->config));
        text_add(out, "},\n");
    }
    text_add(out, "    };\n    static const char *const entries[] = {");
    for (at = first; at < end; at++)
        for (size_t i = 0; i < at->launch_count; i++)
            text_printf(out, "\n        %s,", header_string(job->arena, at->entries[i]));
    text_add(out, " \"\"};\n    static const int64_t code[] = {");
    for (at = first; at < end; at++)
        header_write_integers(job->out, at->code, at->code_length);
    text_add(out, " 0};\n    static const struct lode_pick_rules rules[] = {\n");
    size_t entry = 0, word = 0;
    for (at = first; at < end; entry += at->launch_count, word += at->code_length, at++)
        text_printf(out, "        {{%d, %s}, %d, %zu, entries + %zu, code + %zu, code + %zu},\n",
                    (int)at->scope.vendors, header_string(job->arena, at->scope.architectures),
                    at->suspect, at->launch_count, entry, word, word + at->code_length);
    text_add(out, "    };\n");
}

static void write_places(const struct header_problem *job)
{
    const struct shipped_problem *problem = job->problem;
    text_add(job->out, "    static const int64_t tuned_sizes[] = {");
    for (size_t i = 0; i < problem->case_count; i++)
        header_write_integers(job->out, problem->places[i].sizes, problem->size_count);
    text_add(job->out, " 0};\n    static const struct lode_place places[] = {\n");
    for (size_t i = 0; i < problem->case_count; i++) {
        const struct lode_place *place = &problem->places[i];
        text_printf(job->out, "        {%s, %s, {", header_string(job->arena, place->device),
                    header_string(job->arena, place->architecture));
        for (int j = 0; j < LODE_LIMITS; j++)
            text_printf(job->out, j ? ", %s" : "%s", header_integer(job->arena, place->limits[j]));
        text_printf(job->out, "}, %s, tuned_sizes + %zu},\n",
                    header_integer(job->arena, place->slice), i * problem->size_count);
    }
    text_add(job->out, "    };\n");
}

static void write_cases(const struct header_problem *job)
{
    const struct shipped_problem *problem = job->problem;
    struct text cases = {0};
    text_add(job->out, "    static const int orders[] = {");
    for (size_t i = 0, start = 0; i < problem->case_count; i++) {
        const struct shipped_case *known = &problem->cases[i];
        size_t count = 0, timed = 0;
        for (size_t j = 0; j < known->order_count; j++) {
            if (known->order[j] >= problem->essential_count)
                continue;
            text_printf(job->out, "%s%zu,", count++ % 24 ? " " : "\n        ", known->order[j]);
            timed += known->shares[known->order[j]] > 0;
        }
        text_printf(&cases, "        {\"%s\", %d, %zu, %zu, orders + %zu},\n", known->origin,
                    known->verified, timed, count, start);
        start += count;
    }
    text_printf(job->out, " 0};\n    static const struct lode_pick_case cases[] = {\n%s    };\n",
                text_string(&cases));
    text_free(&cases);
}

void header_write_select(const struct header_problem *job)
{
    const struct shipped_problem *problem = job->problem;
    struct text *out = job->out;
    write_types(job);
    text_printf(out, "static inline struct %s_choice\n%s_select(const struct lode_target *target",
                job->name, job->name);
    for (size_t i = 0; i < problem->size_count; i++)
        text_printf(out, ", int64_t %s", job->arguments[i]);
    text_add(out, ")\n{\n");
    write_candidates(job);
    write_places(job);
    write_cases(job);
    text_printf(out,
                "    static const struct lode_pick_problem problem = {%zu, %zu, places, cases, "
                "rules};\n    const int64_t sizes[] = {",
                problem->size_count, problem->case_count);
    for (size_t i = 0; i < problem->size_count; i++)
        text_printf(out, "%s, ", job->arguments[i]);
    text_printf(out,
                "0};\n    struct %s_choice choice;\n    memset(&choice, 0, sizeof choice);\n"
                "    choice.pick = lode_pick_config(&problem, target, sizes, choice.launches);\n"
                "    choice.config = choice.pick.index < 0 ? NULL : &configs[choice.pick.index];\n"
                "    return choice;\n}\n\n",
                job->name);
}
