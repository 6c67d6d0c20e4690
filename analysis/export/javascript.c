/* Writes a JavaScript module with which a web application chooses a WGSL configuration. It holds
 * each candidate's source and rule, and how the candidates ranked on each adapter and overall.
 * choose.js does the choosing. */
#include <math.h>
#include <string.h>

#include "analysis/best/known_variants.h"
#include "analysis/deploy/deployment.h"
#include "analysis/export/export.h"
#include "base/log.h"
#include "core/expr/value_json.h"
#include "core/problem/admission.h"
#include "core/problem/wgsl.h"
#include "store/import/browser.h"

enum { MOST_WARNINGS = 5 };

static const unsigned char chooser[] = {
#include "choose.js.inc"
};

struct module {
    struct arena arena;
    struct known_variants variants;
    bool unverified;
    struct text text;
    struct json_writer json;
    size_t candidates, warnings;
};

/* A browser's file may name any values, and those must not reach a source. */
static const struct variant *variant_of(const struct module *module,
                                        const struct shipped_candidate *candidate)
{
    for (size_t i = 0; i < module->variants.list.count; i++) {
        const struct known_variant *known = &module->variants.list.items[i];
        if (strcmp(known->source, candidate->source) == 0 &&
            strcmp(known->variant->name, candidate->variant) == 0 &&
            (candidate->passes || (candidate->config.count == known->variant->parameter_count &&
                                   variant_lists(known->variant, candidate->config))))
            return known->variant;
    }
    return NULL;
}

static void put_candidate(struct module *module, const struct shipped_candidate *candidate,
                          const struct variant *variant)
{
    struct json_writer *json = &module->json;
    struct text code = {0};
    wgsl_print_program(&code, variant, candidate->config);
    json_begin_object(json, NULL);
    json_put_string(json, "variant", candidate->variant);
    json_put_config(json, "config", candidate->config);
    json_begin_array(json, "battery");
    int32_t shared_bytes = 0;
    for (const struct pass *pass = candidate->passes; pass; pass = pass->next) {
        json_put_string(json, NULL, pass->study->device);
        if (pass->outcome->shared_bytes > shared_bytes)
            shared_bytes = pass->outcome->shared_bytes;
    }
    json_end_array(json);
    json_put_integer(json, "sharedBytes", shared_bytes);
    json_put_boolean(json, "suspect", candidate->suspect);
    json_begin_array(json, "entries");
    for (size_t i = 0; i < candidate->launch_count; i++)
        json_put_string(json, NULL, candidate->entries[i]);
    json_end_array(json);
    json_put_formula(json, "rule", candidate->code, candidate->code_length);
    json_put_string(json, "code", text_string(&code));
    json_end_object(json);
    text_free(&code);
    module->candidates++;
}

static void warn_of_gap(struct module *module, const struct shipped_problem *problem,
                        const struct lode_place *place, double share)
{
    if (share >= 1 || module->unverified || ++module->warnings > MOST_WARNINGS)
        return;
    log_warning("the best of %s on %s has not passed the battery, so %s; `lode tune` on this run "
                "checks what browsers did best with",
                problem->name, place->device,
                share > 0 ? arena_printf(&module->arena, "it gets one with %.0f%% of that speed",
                                         floor(100 * share))
                          : "it gets nothing that it has timed");
}

/* A place with an adapter has shares of its peak, and the portable one has an order. */
static void put_place(struct module *module, const struct shipped_problem *problem, size_t index,
                      const bool *given)
{
    struct json_writer *json = &module->json;
    const struct lode_place *place = &problem->places[index];
    const struct shipped_case *known = &problem->cases[index];
    json_begin_object(json, NULL);
    json_begin_array(json, "sizes");
    for (size_t i = 0; i < problem->size_count; i++)
        json_put_integer(json, NULL, place->sizes[i]);
    json_end_array(json);
    if (*place->device) {
        json_put_string(json, "adapter", place->architecture + strlen(BROWSER_ARCHITECTURE));
        json_begin_array(json, "shares");
        double best = 0;
        for (size_t i = 0; i < problem->candidate_count; i++) {
            json_put_real(json, NULL, ceil(1e4 * known->shares[i]) / 1e4);
            best = given[i] ? fmax(best, known->shares[i]) : best;
        }
        warn_of_gap(module, problem, place, best);
    } else {
        json_begin_array(json, "order");
        for (size_t i = 0; i < known->order_count; i++)
            json_put_integer(json, NULL, (int64_t)known->order[i]);
    }
    json_end_array(json);
    json_end_object(json);
}

static void put_problem(struct module *module, const struct shipped_problem *problem)
{
    struct json_writer *json = &module->json;
    json_begin_object(json, NULL);
    json_put_string(json, "name", problem->name);
    json_begin_array(json, "sizeNames");
    for (size_t i = 0; i < problem->size_count; i++)
        json_put_string(json, NULL, problem->size_names[i]);
    json_end_array(json);
    bool *given = arena_new(&module->arena, problem->candidate_count, sizeof *given);
    json_begin_array(json, "candidates");
    for (size_t i = 0; i < problem->candidate_count; i++) {
        const struct variant *variant = variant_of(module, &problem->candidates[i]);
        given[i] = variant && (i < problem->essential_count || problem->candidates[i].passes);
        if (given[i])
            put_candidate(module, &problem->candidates[i], variant);
        else
            json_put_null(json, NULL);
    }
    json_end_array(json);
    json_begin_array(json, "places");
    for (size_t i = 0; i < problem->case_count; i++)
        if (!*problem->places[i].device ||
            string_starts_with(problem->places[i].architecture, BROWSER_ARCHITECTURE))
            put_place(module, problem, i, given);
    json_end_array(json);
    json_end_object(json);
}

/* The view shares all but its trials with the run. */
static struct run with_only_wgsl(struct arena *arena, const struct run *run)
{
    struct run view = *run;
    view.trials.items = arena_new(arena, run->trials.count, sizeof *view.trials.items);
    view.trials.count = 0;
    for (size_t i = 0; i < run->trials.count; i++) {
        const struct trial_row *trial = &run->trials.items[i];
        if (run->devices.items[trial->device].info.backend == BACKEND_WEBGPU ||
            browser_source(&run->studies.items[trial->study]))
            view.trials.items[view.trials.count++] = *trial;
    }
    return view;
}

static void print_module(struct text *out, const struct module *module)
{
    text_printf(
        out,
        "// Written by lode " LODE_VERSION ". Call choose(problem, device, size).\n//\n%s"
        "// None is verified in a browser, whose compiler and GPU the battery has not seen.\n"
        "const problems = ",
        module->unverified ? "// NOT VERIFIED: a configuration whose `battery` is empty has had "
                             "only a quick check.\n"
                           : "// Each configuration passed lode's battery on the devices that its "
                             "`battery` lists.\n"
                             "// Browsers' results only rank the configurations, and rule out "
                             "those that failed.\n");
    /* A bundler may put the module inside a page, where these two could end its element. */
    for (const char *at = text_string(&module->text); *at; at++)
        if (*at == '<' && (at[1] == '/' || at[1] == '!'))
            text_add(out, "\\u003c");
        else
            text_append(out, at, 1);
    text_add(out, ";\n\n");
    text_append(out, formula_script().data, formula_script().size);
    text_add(out, "\n");
    text_append(out, chooser, sizeof chooser);
}

static int write_module(struct export_job *job, struct module *module, struct error *error)
{
    struct run view = with_only_wgsl(&module->arena, job->run);
    if (view.trials.count == 0)
        return error_set(error, ERROR_INPUT, "a JavaScript module ships WGSL, and there is none");
    if (known_variants_load(&module->arena, &view, job->stale, &module->variants, error) != 0)
        return -1;
    if (module->variants.list.count == 0)
        return error_set(error, ERROR_NO_CONFIGURATION,
                         "nothing was exported, as a browser's file holds no source; `lode tune "
                         "PROBLEM -o` this run adds it, and checks what browsers did best with");
    struct deployment deployment;
    if (deployment_create_for_browsers(&module->arena, &view, job->whole, job->unverified,
                                       &deployment, error) != 0)
        return -1;
    module->json.out = &module->text;
    json_begin_array(&module->json, NULL);
    for (size_t i = 0; i < deployment.count; i++)
        put_problem(module, &deployment.problems[i]);
    json_end_array(&module->json);
    if (module->candidates == 0)
        return error_set(error, ERROR_NO_CONFIGURATION,
                         "nothing was exported, as the run has the source of no winner");
    print_module(&job->out, module);
    return 0;
}

int export_javascript(struct export_job *job, struct error *error)
{
    struct module module = {.unverified = job->unverified};
    int result = write_module(job, &module, error);
    known_variants_free(&module.variants);
    text_free(&module.text);
    arena_free(&module.arena);
    return result;
}
