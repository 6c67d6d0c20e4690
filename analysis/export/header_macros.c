/* A header's compile-time part: macros with the winner for the architecture being compiled for. */
#include <stdio.h>

#include "analysis/export/header_problem.h"

/* No macro holds an AMD target as a number, so a pattern stands for those of these that it has. */
static const char *const amd_targets[] = {
    "gfx900",  "gfx902",  "gfx904",  "gfx906",  "gfx908",  "gfx909",  "gfx90a",
    "gfx90c",  "gfx940",  "gfx941",  "gfx942",  "gfx950",  "gfx1010", "gfx1011",
    "gfx1012", "gfx1013", "gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034",
    "gfx1035", "gfx1036", "gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx1150",
    "gfx1151", "gfx1152", "gfx1153", "gfx1200", "gfx1201"};

enum { FIRST_SM = 30, LAST_SM = 199 };

static bool has_sm(const struct lode_scope *scope, int number)
{
    char name[16];
    snprintf(name, sizeof name, "sm_%d", number);
    return lode_scope_has(scope, name);
}

/* Greater for a scope with more architectures. */
static size_t scope_breadth(const struct lode_scope *scope)
{
    size_t count = 0;
    if (!*scope->architectures)
        return SIZE_MAX;
    for (int number = FIRST_SM; number <= LAST_SM; number++)
        count += has_sm(scope, number);
    for (size_t i = 0; i < COUNT_OF(amd_targets); i++)
        count += lode_scope_has(scope, amd_targets[i]);
    return count;
}

static void begin_term(struct text *out)
{
    text_add(out, out->size ? " || \\\n    " : "");
}

static void add_nvidia(struct text *out, const char *prefix, const struct lode_scope *scope)
{
    for (int first = FIRST_SM; first <= LAST_SM; first++) {
        if (!has_sm(scope, first))
            continue;
        int last = first;
        while (last < LAST_SM && has_sm(scope, last + 1))
            last++;
        begin_term(out);
        if (first == last)
            text_printf(out, "%s_CUDA_ARCH == %d0", prefix, first);
        else
            text_printf(out, "(%s_CUDA_ARCH >= %d0 && %s_CUDA_ARCH <= %d0)", prefix, first, prefix,
                        last);
        first = last;
    }
}

/* Holds in device code for the scope's GPUs; empty if it has none. */
static const char *scope_condition(const struct header_problem *job, const struct lode_scope *scope)
{
    struct text out = {0};
    add_nvidia(&out, job->prefix, scope);
    if (lode_scope_has(scope, "gfx")) {
        begin_term(&out);
        text_add(&out, "defined(__AMDGCN__)");
    } else {
        for (size_t i = 0; i < COUNT_OF(amd_targets); i++) {
            if (!lode_scope_has(scope, amd_targets[i]))
                continue;
            begin_term(&out);
            text_printf(&out, "defined(__%s__)", amd_targets[i]);
        }
    }
    const char *condition = arena_string(job->arena, text_string(&out));
    text_free(&out);
    return condition;
}

/* Only the place where a suspect configuration won may have it. */
static bool may_travel(const struct shipped_problem *problem, size_t candidate)
{
    return candidate < problem->essential_count && !problem->candidates[candidate].suspect;
}

bool header_has_leader(const struct shipped_problem *problem, size_t index)
{
    const struct shipped_case *known = &problem->cases[index];
    return known->order_count && known->shares[known->order[0]] > 0;
}

size_t header_leader_of(const struct shipped_problem *problem, size_t index)
{
    const struct shipped_case *known = &problem->cases[index];
    size_t leader = known->order[0], widest = 0;
    for (size_t i = 0; !*problem->places[index].device && i < known->order_count; i++) {
        if (!may_travel(problem, known->order[i]))
            continue;
        size_t breadth = scope_breadth(&problem->candidates[known->order[i]].scope);
        if (breadth > widest) {
            leader = known->order[i];
            widest = breadth;
        }
    }
    return leader;
}

/* NULL for an architecture that no macro tells of; empty for a portable case. */
static const char *condition_of(const struct header_problem *job, const struct lode_place *place)
{
    const char *name =
        arena_substring(job->arena, place->architecture, strcspn(place->architecture, ":"));
    if (!*place->device)
        return "";
    if (string_starts_with(name, "sm_") && name[3] > '0' && !name[3 + strspn(name + 3, DIGITS)])
        return arena_printf(job->arena, "%s_CUDA_ARCH == %s0", job->prefix, name + 3);
    if (string_starts_with(name, "gfx") && !name[strspn(name, LETTERS DIGITS)])
        return arena_printf(job->arena, "defined(__%s__)", name);
    return NULL;
}

static double volume_of(const struct shipped_problem *problem, size_t index)
{
    double volume = 1;
    for (size_t i = 0; i < problem->size_count; i++)
        volume *= (double)problem->places[index].sizes[i];
    return volume;
}

static bool is_largest(const struct shipped_problem *problem, const char *const *conditions,
                       size_t index)
{
    for (size_t i = 0; conditions[index] && i < problem->case_count; i++)
        if (conditions[i] && strcmp(conditions[i], conditions[index]) == 0 &&
            (volume_of(problem, i) > volume_of(problem, index) ||
             (volume_of(problem, i) == volume_of(problem, index) && i < index)))
            return false;
    return conditions[index] != NULL;
}

static void write_definitions(const struct header_problem *job, size_t index, size_t leader,
                              const char *const fixed[2])
{
    const struct shipped_problem *problem = job->problem;
    const struct shipped_candidate *candidate = &problem->candidates[leader];
    text_printf(job->out, "#define %s %zu\n#define %s %s\n", fixed[0], leader, fixed[1],
                header_string(job->arena, candidate->variant));
    for (size_t i = 0; i < problem->size_count; i++)
        text_printf(job->out, "#define %s %s\n", job->size_macros[i],
                    header_integer(job->arena, problem->places[index].sizes[i]));
    for (size_t i = 0; i < job->fields.count; i++)
        if (config_find(candidate->config, job->fields.items[i].name))
            text_printf(job->out, "#define %s %s\n", job->fields.items[i].macro,
                        header_value(job->arena, &job->fields.items[i], candidate->config));
}

/* Tells whether the candidate is valid at the place's size, within some tuned device's limits. */
static bool suits_size(const struct shipped_problem *problem, size_t candidate, size_t index)
{
    const struct shipped_candidate *own = &problem->candidates[candidate];
    for (size_t i = 0; i < problem->case_count; i++) {
        struct lode_formulas code = {own->code, own->code + own->code_length,
                                     problem->places[index].sizes, problem->size_count,
                                     problem->places[i].limits};
        if (lode_formula_holds(&code))
            return true;
    }
    return false;
}

/* A branch for the best of each scope, then one for host code, to end the conditional that has the
 * `written` conditions. An architecture that no variant suits gets no macros. */
static void write_fallbacks(const struct header_problem *job, size_t index, struct map *written,
                            const char *const fixed[2])
{
    const int gpus = LODE_VENDOR_NVIDIA | LODE_VENDOR_AMD;
    const struct shipped_problem *problem = job->problem;
    const struct shipped_case *known = &problem->cases[index];
    size_t leader = header_leader_of(problem, index);
    size_t branches = written->count;
    for (size_t i = 0; i < known->order_count; i++) {
        size_t candidate = known->order[i];
        const struct lode_scope *own = &problem->candidates[candidate].scope;
        if (candidate == leader && !*own->architectures && (own->vendors & gpus) == gpus)
            break;
        const char *condition =
            may_travel(problem, candidate) && suits_size(problem, candidate, index)
                ? scope_condition(job, own)
                : "";
        bool added = false;
        if (*condition)
            map_entry(written, condition, strlen(condition), &added);
        if (added) {
            text_printf(job->out, "#%s %s\n", branches++ ? "elif" : "if", condition);
            write_definitions(job, index, candidate, fixed);
        }
    }
    const struct lode_scope *scope = &problem->candidates[leader].scope;
    bool has_one_vendor = (scope->vendors & gpus) && (scope->vendors & gpus) != gpus;
    if (*scope->architectures || (has_one_vendor && !job->unverified))
        text_printf(job->out, "#%s %s_CUDA_ARCH == 0 && !defined(__AMDGCN__)\n",
                    branches++ ? "elif" : "if", job->prefix);
    else if (branches)
        text_add(job->out, "#else\n");
    write_definitions(job, index, leader, fixed);
    text_add(job->out, branches ? "#endif\n\n" : "\n");
}

void header_write_macros(const struct header_problem *job, struct map *macros)
{
    const struct shipped_problem *problem = job->problem;
    struct text *out = job->out;
    text_add(out, "/* X(index, variant");
    for (size_t i = 0; i < job->fields.count; i++)
        text_printf(out, ", %s", job->fields.items[i].member);
    text_printf(out, ") for each configuration. */\n#define %s(X)",
                header_identifier(job->arena, macros, job->macro, "EACH"));
    for (size_t i = 0; i < problem->essential_count; i++) {
        const struct shipped_candidate *candidate = &problem->candidates[i];
        text_printf(out, " \\\n    X(%zu, %s", i, header_string(job->arena, candidate->variant));
        for (size_t j = 0; j < job->fields.count; j++)
            text_printf(out, ", %s",
                        header_value(job->arena, &job->fields.items[j], candidate->config));
        text_add(out, ")");
    }
    text_add(out, "\n\n/* For the architecture being compiled for, at its largest tuned size. "
                  "Nothing checks\n * these against the constraints at another size. */\n");
    const char *fixed[] = {header_identifier(job->arena, macros, job->macro, "INDEX"),
                           header_identifier(job->arena, macros, job->macro, "VARIANT")};
    const char **conditions = arena_new(job->arena, problem->case_count, sizeof *conditions);
    for (size_t i = 0; i < problem->case_count; i++)
        conditions[i] =
            header_has_leader(problem, i) ? condition_of(job, &problem->places[i]) : NULL;
    struct map written = {0};
    size_t portable = SIZE_MAX;
    for (size_t i = 0; i < problem->case_count; i++) {
        if (!conditions[i] || !is_largest(problem, conditions, i))
            continue;
        if (*conditions[i]) {
            text_printf(out, "#%s %s\n", written.count ? "elif" : "if", conditions[i]);
            map_entry(&written, conditions[i], strlen(conditions[i]), NULL);
            write_definitions(job, i, header_leader_of(problem, i), fixed);
        } else {
            portable = i;
        }
    }
    if (portable != SIZE_MAX)
        write_fallbacks(job, portable, &written, fixed);
    else
        text_add(out, written.count ? "#endif\n\n" : "\n");
    map_free(&written);
}
