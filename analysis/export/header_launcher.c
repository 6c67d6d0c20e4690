/* The header, with each configuration's source and a function for each problem that runs its
 * choice. header_launch.h is the part that every launcher has. */
#include <string.h>

#include "analysis/best/known_variants.h"
#include "analysis/export/header.h"
#include "analysis/export/headers.h"
#include "base/map.h"
#include "core/device/rtc_input.h"
#include "core/problem/program.h"

/* The sizes of header_launch.h's arrays. */
enum { MOST_OPTIONS = 64, MOST_ARGUMENTS = 64, MOST_LAUNCHES = 16 };

static const unsigned char launch_text[] = {
#include "header_launch.h.inc"
};

struct launcher_job {
    struct arena arena;
    struct known_variants variants;
    bool has_begun;
};

/* One literal for each line. */
static void write_text(struct text *out, const char *text)
{
    struct arena arena = {0};
    text_add(out, *text ? "" : " \"\"");
    while (*text) {
        size_t length = strcspn(text, "\n");
        const char *line = header_string(&arena, arena_substring(&arena, text, length));
        text_printf(out, "\n        %.*s\\n\"", (int)strlen(line) - 1, line);
        text += length + (text[length] == '\n');
    }
    arena_free(&arena);
}

static void write_common_part(struct text *out)
{
    size_t count = 0;
    text_add(out, "#ifndef LODE_LAUNCH_1\n/* What NVRTC lacks of the C library: the texts, or "
                  "their names. */\n"
                  "static inline const char *const *lode_standard_headers(int names)\n{\n"
                  "    static const char *const texts[] = {");
    for (; rtc_common_headers[count].name; count++) {
        write_text(out, rtc_common_headers[count].text);
        text_add(out, ",");
    }
    text_add(out, "};\n    static const char *const files[] = {");
    for (size_t i = 0; i < count; i++)
        text_printf(out, "\n        \"%s\",", rtc_common_headers[i].name);
    text_printf(out,
                "};\n    return names ? files : texts;\n}\nenum { LODE_STANDARD_HEADERS = %zu "
                "};\n#endif\n\n",
                count);
    text_append(out, launch_text, sizeof launch_text);
    text_add(out, "\n");
}

static const struct known_variant *variant_of(const struct launcher_job *job,
                                              const struct shipped_candidate *candidate)
{
    for (size_t i = 0; i < job->variants.list.count; i++) {
        const struct known_variant *known = &job->variants.list.items[i];
        if (strcmp(known->source, candidate->source) == 0 &&
            strcmp(known->variant->name, candidate->variant) == 0)
            return known;
    }
    return NULL;
}

/* NULL if the launcher can run it. */
static const char *obstacle_of(const struct known_variant *known)
{
    if (!known)
        return "the run does not hold its source";
    const struct variant *variant = known->variant;
    const struct problem *problem = known->problem;
    if (variant->language != LANGUAGE_CUDA || variant->toolchain == TOOLCHAIN_OFFLINE)
        return "it is not CUDA for NVRTC";
    if (variant_has_secret_option(variant))
        return "one of its options holds what looks like a secret";
    if (problem->capture || variant->kernel_tuner_dialect || variant->symbol_count ||
        variant->value_count)
        return "it is captured or in Kernel Tuner's dialect, or has symbols or values that depend "
               "on a parameter";
    for (size_t slot = 0; slot < problem->sizes[0].count + LIMIT_NAME_COUNT; slot++)
        if (expr_uses_slot(variant->launch_bounds[0], slot) ||
            expr_uses_slot(variant->launch_bounds[1], slot))
            return "its launch_bounds depend on the size or the device";
    bool fits = variant->step_count <= MOST_LAUNCHES && variant->option_count <= MOST_OPTIONS &&
                variant->scratch_count <= MOST_ARGUMENTS;
    for (size_t i = 0; i < variant->step_count; i++) {
        const struct step *step = &variant->steps[i];
        fits = fits && step->argument_count <= MOST_ARGUMENTS;
        for (size_t j = 0; j < step->argument_count; j++)
            if (variant_argument(problem, variant, step->arguments[j])->is_member)
                return "it passes a structure's members one by one";
    }
    return fits ? NULL
                : "it has over 16 launches, or over 64 options, arguments or scratch buffers";
}

/* Configurations of a variant mostly differ only in the macros before its first line, so `sources`
 * numbers what follows them, and each is written once. */
static int write_recipe(struct launcher_job *job, struct text *out, struct text *recipes,
                        struct map *sources, const struct shipped_candidate *candidate,
                        size_t index, struct error *error)
{
    const struct known_variant *known = variant_of(job, candidate);
    const char *obstacle = obstacle_of(known);
    struct program program = {0};
    struct text text = {0};
    if (!obstacle) {
        struct variant bare = *known->variant;
        bare.step_count = bare.scratch_count = 0;
        if (program_resolve(&job->arena, &bare, known->problem->sizes[0], &typical_device_limits,
                            candidate->config, &program, error) < 0)
            return -1;
        if (!export_inline_headers(&text, known->variant, program.text))
            obstacle = "a macro or an option names one of its headers";
    }
    const char *whole = arena_string(&job->arena, text_string(&text));
    text_free(&text);
    if (obstacle)
        return error_set(error, ERROR_INPUT,
                         "a launcher cannot run the variant '%s', as %s; choose others with "
                         "--problem or --variant, or use --format header",
                         candidate->variant, obstacle);
    const char *source = strstr(whole, "#line 1 ");
    source = source ? source : whole;
    bool added;
    size_t *first = &map_entry(sources, source, strlen(source), &added)->value;
    if (added) {
        *first = index;
        text_printf(out, "    static const char source_%zu[] =", index);
        write_text(out, source);
        text_add(out, ";\n");
    }
    text_printf(out, "    static const char *const options_%zu[] = {", index);
    bool names_architecture = false;
    for (size_t i = 0; i < program.option_count; i++) {
        const char *option = nvrtc_spelling(program.options[i]);
        names_architecture |= nvrtc_names_architecture(program.options[i]);
        if (option)
            text_printf(out, "%s, ", header_string(&job->arena, option));
    }
    text_printf(out, "NULL};\n    static const int64_t code_%zu[] = {", index);
    header_write_integers(out, candidate->plan, candidate->plan_length);
    text_add(out, "};\n");
    text_add(recipes, "\n       {");
    write_text(recipes, arena_substring(&job->arena, whole, (size_t)(source - whole)));
    text_printf(recipes, ",\n        source_%zu, options_%zu, %d, code_%zu, code_%zu + %zu},",
                *first, index, names_architecture, index, index, candidate->plan_length);
    return 0;
}

static void write_signature(struct launcher_job *job, struct text *out, struct header_names names)
{
    const struct known_variant *known = variant_of(job, names.problem->candidates);
    text_add(
        out,
        "/* Gives 0 once the work is on the stream, 1 if no configuration suits, and -1 on "
        "failure.\n"
        " * As for cuLaunchKernel, `arguments` holds the address of each value or device pointer:");
    for (size_t i = 0; known && i < problem_listed_count(known->problem); i++)
        text_printf(out, "\n *     %s",
                    header_string(&job->arena, known->problem->arguments[i].name));
    text_printf(out, " */\nstatic inline int %s_run(struct lode_launcher *launcher", names.name);
    for (size_t i = 0; i < names.problem->size_count; i++)
        text_printf(out, ", int64_t %s", names.sizes[i]);
    text_add(out, ", void *const *arguments)\n{\n");
}

static int write_problem(struct export_job *export, void *context, struct header_names names,
                         struct error *error)
{
    struct launcher_job *job = context;
    struct text *out = &export->out, recipes = {0};
    struct map sources = {0};
    if (!job->has_begun)
        write_common_part(out);
    job->has_begun = true;
    write_signature(job, out, names);
    int result = 0;
    for (size_t i = 0; i < names.problem->essential_count && result == 0; i++)
        result =
            write_recipe(job, out, &recipes, &sources, &names.problem->candidates[i], i, error);
    const char *sizes = "";
    for (size_t i = 0; i < names.problem->size_count; i++)
        sizes = arena_printf(&job->arena, "%s, %s", sizes, names.sizes[i]);
    text_printf(out,
                "    static const struct lode_recipe recipes[] = {%s};\n"
                "    const int64_t sizes[] = {0%s};\n"
                "    struct lode_target target = lode_launcher_target(launcher);\n"
                "    struct %s_choice choice = %s_select(&target%s);\n"
                "    return lode_launcher_run(launcher, recipes, choice.pick, choice.launches, "
                "sizes + 1, %zu,\n"
                "                             arguments);\n}\n\n",
                text_string(&recipes), sizes, names.name, names.name, sizes,
                names.problem->size_count);
    text_free(&recipes);
    map_free(&sources);
    return result;
}

int export_launcher(struct export_job *export, struct error *error)
{
    struct launcher_job job = {0};
    int result = known_variants_load(&job.arena, export->run, export->stale, &job.variants, error);
    if (result == 0)
        result = export_header_with(export, write_problem, &job, error);
    known_variants_free(&job.variants);
    arena_free(&job.arena);
    return result;
}
